powermeter_layer(analysis
  SOURCES averager.cpp calibration_work.cpp diagnosis.cpp probe.cpp sensor_fit.cpp signal_watch.cpp
          steady_reading.cpp sweep_plot.cpp
  USES powermeter_drivers powermeter_configuration)
