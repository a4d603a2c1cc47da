find_package(Boost 1.71 CONFIG REQUIRED)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS check/default.rules)
file(READ check/default.rules default_rules)
configure_file(check/default_rules.cpp.in default_rules.cpp @ONLY)
install(FILES check/default.rules DESTINATION ${CMAKE_INSTALL_DATADIR}/powermeter)

powermeter_layer(analysis UNITY
  SOURCES averager.cpp calibration_work.cpp diagnosis.cpp probe.cpp sensor_fit.cpp signal_watch.cpp steady_reading.cpp
          check/check.cpp check/inspection.cpp check/jobs.cpp check/machine.cpp check/pattern.cpp check/readings.cpp
          check/rules.cpp check/watcher.cpp ${CMAKE_CURRENT_BINARY_DIR}/default_rules.cpp fold.cpp
          energy/account.cpp energy/distribution.cpp energy/figures.cpp energy/line_choice.cpp energy/sections.cpp
          energy/lone_values.cpp energy/statistics.cpp
          live/live_meters.cpp live/meter_feed.cpp live/program_link.cpp
          logs/log_report.cpp logs/log_set.cpp logs/log_source.cpp logs/slices.cpp logs/time_spec.cpp
          pictures/html_report.cpp pictures/live_view.cpp pictures/power_plot.cpp pictures/svg.cpp
          pictures/sweep_plot.cpp pictures/timeline.cpp
          results/doubts.cpp results/flaws.cpp results/formats.cpp results/results.cpp results/tables.cpp
          results/verdict_formats.cpp
  USES powermeter_drivers powermeter_configuration Boost::headers)
