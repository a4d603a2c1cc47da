find_package(Boost 1.71 CONFIG REQUIRED)
find_package(date 3 REQUIRED)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS check/default.rules)
file(READ check/default.rules default_rules)
configure_file(check/default_rules.cpp.in default_rules.cpp @ONLY)
install(FILES check/default.rules DESTINATION ${CMAKE_INSTALL_DATADIR}/powermeter)

powermeter_layer(energy SOURCES energy/*.cpp USES powermeter_base nlohmann_json::nlohmann_json Boost::headers)
powermeter_layer(analysis UNITY
  SOURCES calibrate/*.cpp check/*.cpp crosscheck/*.cpp diagnose/*.cpp experiment/*.cpp logs/*.cpp logs/tables/*.cpp render/*.cpp
          render/pictures/*.cpp results/*.cpp
          ${CMAKE_CURRENT_BINARY_DIR}/default_rules.cpp
  USES powermeter_energy powermeter_drivers powermeter_configuration date::date-tz ${CMAKE_DL_LIBS})
