powermeter_layer(firmware_sim UNITY SOURCES *.cpp USES powermeter_transport)
