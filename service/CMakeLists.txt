find_package(Boost 1.71 CONFIG REQUIRED)
# Only its header is used here. The program loads it when it needs it.
pkg_check_modules(curl REQUIRED libcurl>=7.66)

powermeter_layer(client
  SOURCES client/*.cpp protocols/http/*.cpp protocols/net/channel.cpp
  EXCEPT client/remote_log.cpp protocols/http/server.cpp protocols/http/web_client.cpp
  USES powermeter_drivers powermeter_energy)

if(NOT POWERMETER_PROGRAM)
  return()
endif()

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
  SOURCES daemon/*.cpp page/*.cpp store/*.cpp protocols/api/*.cpp protocols/net/*.cpp protocols/pmlib/*.cpp protocols/push/*.cpp
          protocols/prometheus/*.cpp protocols/http/server.cpp protocols/http/web_client.cpp client/remote_log.cpp
          ${CMAKE_CURRENT_BINARY_DIR}/page_files.cpp
  EXCEPT protocols/net/channel.cpp
  USES powermeter_analysis powermeter_client ${CMAKE_DL_LIBS})

# The prefix is known only at the installation, since a package and `cmake --install --prefix` have their own.
install(CODE "
  set(installed_programs \"${CMAKE_INSTALL_BINDIR}\")
  set(installed_docs \"${CMAKE_INSTALL_DOCDIR}\")
  cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_PREFIX OUTPUT_VARIABLE prefix)
  cmake_path(ABSOLUTE_PATH installed_programs BASE_DIRECTORY \"\${prefix}\")
  cmake_path(ABSOLUTE_PATH installed_docs BASE_DIRECTORY \"\${prefix}\")
  configure_file(\"${CMAKE_CURRENT_SOURCE_DIR}/daemon/powermeter.service.in\" \"${CMAKE_CURRENT_BINARY_DIR}/powermeter.service\" @ONLY)")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/powermeter.service DESTINATION lib/systemd/system)
install(FILES daemon/powermeter.sysusers DESTINATION lib/sysusers.d RENAME powermeter.conf)
install(FILES grafana.json DESTINATION ${CMAKE_INSTALL_DATADIR}/powermeter)
