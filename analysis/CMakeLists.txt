powermeter_layer(analysis
  SOURCES averager.cpp probe.cpp signal_watch.cpp sweep_plot.cpp
  USES powermeter_drivers)
