file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/(shim|virtual_clock).cpp$")
add_library(test_support STATIC ${sources})
powermeter_use_precompiled(test_support)
target_link_libraries(test_support PUBLIC powermeter_drivers powermeter_firmware_sim nlohmann_json::nlohmann_json)
set_source_files_properties(child.cpp PROPERTIES COMPILE_DEFINITIONS
  "POWERMETER_PROGRAM=$<$<BOOL:${CMAKE_CROSSCOMPILING_EMULATOR}>:\"${CMAKE_CROSSCOMPILING_EMULATOR}\"$<COMMA>>\"${PROJECT_BINARY_DIR}/powermeter\"")
add_dependencies(test_support powermeter)
set_target_properties(test_support PROPERTIES UNITY_BUILD ON)
