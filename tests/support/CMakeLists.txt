find_package(nlohmann_json 3.10 REQUIRED)

add_library(test_support STATIC child.cpp fake_system.cpp files.cpp logs.cpp made_jobs.cpp made_links.cpp model_bench.cpp network.cpp
  running_daemon.cpp simulated_meter.cpp wire.cpp)
target_link_libraries(test_support PUBLIC powermeter_drivers powermeter_firmware_sim nlohmann_json::nlohmann_json)
set_source_files_properties(child.cpp PROPERTIES COMPILE_DEFINITIONS POWERMETER_PROGRAM="${PROJECT_BINARY_DIR}/powermeter")
add_dependencies(test_support powermeter)
set_target_properties(test_support PROPERTIES UNITY_BUILD ON)
