powermeter_layer(sources SOURCES resolved_source.cpp simulator_sign.cpp USES powermeter_client powermeter_firmware_sim)
powermeter_layer(windows UNITY SOURCES row_flow.cpp window_book.cpp USES powermeter_sources powermeter_analysis)

# One shared library holds the layers, so that its users need none of their dependencies' headers.
add_library(powermeter_library SHARED meter.cpp)
add_library(powermeter::powermeter ALIAS powermeter_library)
# It stays where the docs have always told users of a build tree to find it.
set_target_properties(powermeter_library PROPERTIES
  OUTPUT_NAME powermeter EXPORT_NAME powermeter LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/drivers
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_link_libraries(powermeter_library PRIVATE powermeter_windows PUBLIC powermeter::codec)
target_link_options(powermeter_library PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map,--as-needed,--gc-sections)
target_include_directories(powermeter_library INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/drivers/include>)

file(RELATIVE_PATH libdir_to_includedir ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(powermeter.pc.in powermeter.pc @ONLY)
install(TARGETS powermeter_library EXPORT powermeter INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT powermeter NAMESPACE powermeter:: DESTINATION ${package_dir} FILE powermeter-libraries.cmake)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/powermeter.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
