find_package(CLI11 2.1 REQUIRED)

powermeter_layer(cli UNITY
  SOURCES bench_command.cpp bench_report.cpp calibrate_command.cpp calibration_guide.cpp calibration_session.cpp
          check_command.cpp check_options.cpp fold_command.cpp learn_command.cpp
          command.cpp command_runner.cpp config_command.cpp console.cpp devices_command.cpp doctor_command.cpp
          experiment.cpp import_command.cpp list_command.cpp log_options.cpp mark_command.cpp plot_command.cpp
          report_command.cpp result_files.cpp run_command.cpp run_plan.cpp serve_command.cpp
          setters.cpp sim_command.cpp sim_specs.cpp source_options.cpp
          stop_signals.cpp stream_command.cpp stream_messages.cpp stream_session.cpp watch_command.cpp
  USES powermeter_service powermeter_firmware_sim CLI11::CLI11)

add_executable(powermeter main.cpp)
target_link_libraries(powermeter PRIVATE powermeter_cli)
set_target_properties(powermeter PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(write_manual manual_main.cpp)
target_link_libraries(write_manual PRIVATE powermeter_cli)
add_custom_command(OUTPUT powermeter.1 powermeter.bash COMMAND write_manual powermeter.1 powermeter.bash DEPENDS write_manual)
add_custom_target(manual ALL DEPENDS powermeter.1 powermeter.bash)

install(TARGETS powermeter)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/powermeter.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/powermeter.bash
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME powermeter)
install(FILES ${PROJECT_SOURCE_DIR}/udev/70-powermeter.rules DESTINATION lib/udev/rules.d)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ TYPE DOC)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
