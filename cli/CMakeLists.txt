find_package(CLI11 2.1 REQUIRED)

powermeter_layer(cli
  SOURCES bench_command.cpp bench_report.cpp command.cpp console.cpp setters.cpp sim_command.cpp sim_specs.cpp
          source_options.cpp stop_signals.cpp stream_command.cpp stream_messages.cpp stream_session.cpp
  USES powermeter_analysis powermeter_firmware_sim CLI11::CLI11)

add_executable(powermeter main.cpp)
target_link_libraries(powermeter PRIVATE powermeter_cli)
set_target_properties(powermeter PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
