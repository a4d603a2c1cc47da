find_package(Boost 1.71 CONFIG REQUIRED)

powermeter_layer(analysis UNITY
  SOURCES averager.cpp calibration_work.cpp diagnosis.cpp probe.cpp sensor_fit.cpp signal_watch.cpp steady_reading.cpp
          energy/account.cpp energy/distribution.cpp energy/figures.cpp energy/line_choice.cpp energy/sections.cpp
          energy/statistics.cpp
          live/live_meters.cpp live/meter_feed.cpp live/program_link.cpp
          logs/log_report.cpp logs/log_source.cpp logs/time_spec.cpp
          pictures/html_report.cpp pictures/live_view.cpp pictures/power_plot.cpp pictures/svg.cpp
          pictures/sweep_plot.cpp pictures/timeline.cpp
          results/doubts.cpp results/formats.cpp results/results.cpp results/tables.cpp
  USES powermeter_drivers powermeter_configuration Boost::headers)
