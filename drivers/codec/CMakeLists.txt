# Only headers, so one installation serves every compiler and chip.
add_library(powermeter_codec INTERFACE)
add_library(powermeter::codec ALIAS powermeter_codec)
set_target_properties(powermeter_codec PROPERTIES EXPORT_NAME codec)
target_include_directories(powermeter_codec INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_features(powermeter_codec INTERFACE cxx_std_20)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(powermeter-config-version.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(TARGETS powermeter_codec EXPORT powermeter-codec INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT powermeter-codec NAMESPACE powermeter:: DESTINATION ${package_dir})
install(FILES powermeter-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/powermeter-config-version.cmake DESTINATION ${package_dir})
