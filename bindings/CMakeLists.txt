# The public headers stay where the docs have always told users of a build tree to find them.
set(headers ${PROJECT_SOURCE_DIR}/service/include)

powermeter_layer(host_state SOURCES host_state_guard.cpp USES powermeter_base)
powermeter_layer(program_sections UNITY SOURCES sections/*.cpp EXCEPT sections/c_interface.cpp USES powermeter_client powermeter_host_state)
target_include_directories(powermeter_program_sections PUBLIC ${headers})
powermeter_layer(scorep UNITY SOURCES scorep/*.cpp EXCEPT scorep/plugin.cpp USES powermeter_client powermeter_host_state)

# These two are loaded into users' jobs, so they export only their interfaces, and need no library that they do not call.
function(powermeter_limit_exports target exports)
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/${exports},--as-needed,--gc-sections)
endfunction()

add_library(powermeter_sections SHARED sections/c_interface.cpp)
add_library(powermeter::sections ALIAS powermeter_sections)
target_link_libraries(powermeter_sections PRIVATE powermeter_program_sections)
powermeter_limit_exports(powermeter_sections sections/exports.map)
# Threads call it as they end, so it must stay loaded.
target_link_options(powermeter_sections PRIVATE LINKER:-z,nodelete)
target_include_directories(powermeter_sections INTERFACE $<BUILD_INTERFACE:${headers}>)

add_library(powermeter_plugin MODULE scorep/plugin.cpp)
target_link_libraries(powermeter_plugin PRIVATE powermeter_scorep)
powermeter_limit_exports(powermeter_plugin scorep/exports.map)

set(library_dir ${PROJECT_BINARY_DIR}/lib)
set_target_properties(powermeter_sections PROPERTIES EXPORT_NAME sections SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${library_dir})
set_target_properties(powermeter_plugin PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${library_dir})
file(MAKE_DIRECTORY ${library_dir})
file(CREATE_LINK libpowermeter_plugin.so ${library_dir}/libDiamond_plugin.so SYMBOLIC)

file(RELATIVE_PATH libdir_to_includedir ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(sections/powermeter-sections.pc.in powermeter-sections.pc @ONLY)
install(TARGETS powermeter_sections EXPORT powermeter INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS powermeter_plugin LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(FILES ${library_dir}/libDiamond_plugin.so DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(DIRECTORY ${headers}/ TYPE INCLUDE)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/powermeter-sections.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
