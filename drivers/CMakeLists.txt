pkg_check_modules(serialport REQUIRED IMPORTED_TARGET GLOBAL libserialport)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET GLOBAL libzstd)
pkg_check_modules(unpackers REQUIRED IMPORTED_TARGET GLOBAL liblzma liblz4)
find_package(ZLIB REQUIRED)
pkg_check_modules(xxhash REQUIRED libxxhash)
pkg_check_modules(icu REQUIRED IMPORTED_TARGET GLOBAL icu-uc icu-i18n)

powermeter_layer(base SOURCES base/*.cpp USES fmt::fmt PkgConfig::icu Threads::Threads)
powermeter_layer(transport SOURCES transport/*.cpp USES powermeter_base PkgConfig::serialport)
powermeter_layer(stream SOURCES stream/*.cpp timing/*.cpp calibration/*.cpp USES powermeter_transport)

powermeter_layer(meters SOURCES meters/*.cpp meters/*/*.cpp USES powermeter_stream ${CMAKE_DL_LIBS})
powermeter_layer(recording SOURCES recording/*.cpp
  USES powermeter_stream nlohmann_json::nlohmann_json PkgConfig::zstd PkgConfig::unpackers ZLIB::ZLIB)
powermeter_layer(drivers SOURCES *.cpp USES powermeter_meters powermeter_recording)

find_package(Boost 1.71 CONFIG REQUIRED COMPONENTS program_options)
powermeter_layer(configuration UNITY SOURCES configuration/*.cpp
  USES powermeter_meters nlohmann_json::nlohmann_json Boost::program_options)

install(DIRECTORY include/ TYPE INCLUDE)
