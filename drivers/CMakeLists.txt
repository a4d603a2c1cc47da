pkg_check_modules(serialport REQUIRED IMPORTED_TARGET GLOBAL libserialport)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET GLOBAL libzstd)
find_package(ZLIB REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)

powermeter_layer(transport
  SOURCES transport/directory.cpp transport/file.cpp transport/host_clock.cpp transport/port.cpp
          transport/port_holder.cpp transport/pseudo_terminal.cpp transport/tcp.cpp transport/temporary.cpp transport/terminal_port.cpp
          transport/usb_adapter.cpp transport/wait.cpp
  USES fmt::fmt PkgConfig::serialport Threads::Threads)

powermeter_layer(core
  SOURCES core/connection.cpp core/csv_record.cpp core/framer.cpp core/lines.cpp
          core/link.cpp core/live_source.cpp core/loss_ledger.cpp core/pipeline.cpp core/ring.cpp core/row_builder.cpp
          core/quantities.cpp core/row_queue.cpp core/text.cpp core/text_table.cpp core/value_screen.cpp
          timing/arrival_clock.cpp timing/envelope.cpp timing/fitted_clock.cpp timing/gap_placement.cpp
          timing/link_delays.cpp timing/timing_decision.cpp
  USES powermeter_transport)

file(GLOB decoders CONFIGURE_DEPENDS meters/*/decoder.cpp)
file(GLOB meter_drivers CONFIGURE_DEPENDS meters/*/driver.cpp)
powermeter_layer(decoders SOURCES ${decoders})
target_compile_options(powermeter_decoders PRIVATE -fno-exceptions -fno-rtti)

powermeter_layer(meters
  SOURCES meters/devices.cpp ${meter_drivers}
  USES powermeter_core powermeter_decoders)

powermeter_layer(recording
  SOURCES recording/capture.cpp recording/compression.cpp recording/csv_formatter.cpp recording/csv_log.cpp
          recording/decimal.cpp recording/description.cpp recording/disk_sync.cpp recording/event_format.cpp
          recording/event_log.cpp recording/file_watch.cpp
          recording/event_reader.cpp recording/file_source.cpp recording/folded.cpp
          recording/input_stream.cpp recording/log_paths.cpp
          recording/log_reader.cpp recording/log_tail.cpp recording/marker_channel.cpp recording/output_file.cpp
          recording/text_input.cpp
  USES powermeter_core nlohmann_json::nlohmann_json PkgConfig::zstd ZLIB::ZLIB)

powermeter_layer(drivers SOURCES make_setup.cpp open_stream.cpp USES powermeter_meters powermeter_recording)

if(POWERMETER_PROGRAM)
  find_package(Boost 1.71 CONFIG REQUIRED COMPONENTS program_options)
  powermeter_layer(configuration UNITY
    SOURCES configuration/configuration.cpp configuration/ini_row.cpp
            configuration/pmlib_settings.cpp configuration/port_survey.cpp
            configuration/python_statements.cpp configuration/selection.cpp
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
