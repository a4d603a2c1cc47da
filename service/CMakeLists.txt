find_package(Boost 1.71 CONFIG REQUIRED)

powermeter_layer(client
  SOURCES client/daemon_client.cpp client/remote_columns.cpp client/remote_source.cpp http/client.cpp http/parser.cpp
          http/url.cpp layout.cpp net/channel.cpp
  USES powermeter_drivers Boost::headers)

set(type_of.html text/html)
set(type_of.css text/css)
set(type_of.js text/javascript)
file(GLOB page_files CONFIGURE_DEPENDS page/*.html page/*.css page/*.js)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_files})
foreach(path IN LISTS page_files)
  cmake_path(GET path FILENAME name)
  cmake_path(GET path EXTENSION extension)
  file(READ ${path} content)
  string(APPEND page_entries "PageFile{\"${name}\", \"${type_of${extension}}; charset=utf-8\", R\"page(${content})page\"},\n")
endforeach()
configure_file(page/files.cpp.in page_files.cpp @ONLY)

powermeter_layer(service UNITY
  SOURCES api/api.cpp api/health.cpp api/lasting_counters.cpp api/markers.cpp api/metrics.cpp api/stream.cpp
          api/windows.cpp client/remote_log.cpp daemon.cpp
          history/cursor.cpp history/history.cpp history/index.cpp history/integrator.cpp history/note.cpp
          history/segment.cpp history/segment_writer.cpp history/store.cpp history/summary.cpp
          http/server.cpp net/listener.cpp net/network.cpp pmlib/counter.cpp pmlib/server.cpp pmlib/spool.cpp
          push/graphite.cpp push/influx.cpp push/interval_sums.cpp push/pusher.cpp served_meter.cpp
          ${CMAKE_CURRENT_BINARY_DIR}/page_files.cpp
  USES powermeter_analysis powermeter_client)

install(FILES powermeter.service DESTINATION lib/systemd/system)
install(FILES grafana.json DESTINATION ${CMAKE_INSTALL_DATADIR}/powermeter)
