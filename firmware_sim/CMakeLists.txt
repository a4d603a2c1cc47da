powermeter_layer(firmware_sim
  SOURCES ardupower_model.cpp endpoint.cpp lmg_model.cpp load.cpp model.cpp simulator.cpp truth.cpp
  USES powermeter_transport)
