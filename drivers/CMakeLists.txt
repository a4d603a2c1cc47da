pkg_check_modules(serialport REQUIRED IMPORTED_TARGET GLOBAL libserialport)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET GLOBAL libzstd)
pkg_check_modules(unpackers REQUIRED IMPORTED_TARGET GLOBAL liblzma liblz4)
find_package(ZLIB REQUIRED)
pkg_check_modules(xxhash REQUIRED libxxhash)
pkg_check_modules(icu REQUIRED IMPORTED_TARGET GLOBAL icu-uc icu-i18n)

powermeter_layer(base SOURCES base/*.cpp USES fmt::fmt PkgConfig::icu Threads::Threads)
powermeter_layer(transport SOURCES transport/*.cpp USES powermeter_base PkgConfig::serialport)
powermeter_layer(stream SOURCES stream/*.cpp timing/*.cpp calibration/*.cpp USES powermeter_transport)

powermeter_layer(decoders SOURCES meters/*/decoder.cpp)
target_compile_options(powermeter_decoders PRIVATE -fno-exceptions -fno-rtti)

powermeter_layer(meters SOURCES meters/*.cpp meters/*/driver.cpp USES powermeter_stream powermeter_decoders)
powermeter_layer(recording SOURCES recording/*.cpp
  USES powermeter_stream nlohmann_json::nlohmann_json PkgConfig::zstd PkgConfig::unpackers ZLIB::ZLIB)
powermeter_layer(drivers SOURCES *.cpp EXCEPT meter.cpp USES powermeter_meters powermeter_recording)

if(POWERMETER_PROGRAM)
  find_package(Boost 1.71 CONFIG REQUIRED COMPONENTS program_options)
  powermeter_layer(configuration UNITY SOURCES configuration/*.cpp
    USES powermeter_meters nlohmann_json::nlohmann_json Boost::program_options)
endif()

# One shared library holds the layers, so that its users need none of their dependencies' headers.
add_library(powermeter_library SHARED meter.cpp)
add_library(powermeter::powermeter ALIAS powermeter_library)
set_target_properties(powermeter_library PROPERTIES
  OUTPUT_NAME powermeter EXPORT_NAME powermeter
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_link_libraries(powermeter_library PRIVATE powermeter_drivers)
target_link_options(powermeter_library PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_include_directories(powermeter_library INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_features(powermeter_library PUBLIC cxx_std_20)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(powermeter-config-version.cmake COMPATIBILITY AnyNewerVersion)
file(RELATIVE_PATH libdir_to_includedir ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(powermeter.pc.in powermeter.pc @ONLY)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/powermeter)
install(TARGETS powermeter_library EXPORT powermeter INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT powermeter NAMESPACE powermeter:: DESTINATION ${package_dir} FILE powermeter-config.cmake)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/powermeter-config-version.cmake DESTINATION ${package_dir})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/powermeter.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
