file(GLOB models CONFIGURE_DEPENDS *_model.cpp)
powermeter_layer(firmware_sim UNITY
  SOURCES ${models} endpoint.cpp load.cpp model.cpp simulator.cpp truth.cpp
  USES powermeter_transport)
