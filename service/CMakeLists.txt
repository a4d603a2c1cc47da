find_package(Boost 1.71 CONFIG REQUIRED)

powermeter_layer(client
  SOURCES client/*.cpp http/*.cpp net/channel.cpp EXCEPT client/remote_log.cpp http/server.cpp
  USES powermeter_drivers powermeter_energy)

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
  SOURCES *.cpp api/*.cpp history/*.cpp net/*.cpp pmlib/*.cpp push/*.cpp client/remote_log.cpp http/server.cpp
          ${CMAKE_CURRENT_BINARY_DIR}/page_files.cpp
  EXCEPT net/channel.cpp
  USES powermeter_analysis powermeter_client)

install(FILES powermeter.service DESTINATION lib/systemd/system)
install(FILES grafana.json DESTINATION ${CMAKE_INSTALL_DATADIR}/powermeter)

powermeter_layer(program_sections UNITY SOURCES sections/*.cpp EXCEPT sections/c_interface.cpp USES powermeter_client)
target_include_directories(powermeter_program_sections PUBLIC include)
powermeter_layer(scorep UNITY SOURCES scorep/*.cpp EXCEPT scorep/plugin.cpp USES powermeter_client)

# These two are loaded into users' jobs, so they export only their interfaces, and need no library that they do not call.
function(powermeter_guest target exports)
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/${exports},--as-needed,--gc-sections)
endfunction()

add_library(powermeter_sections SHARED sections/c_interface.cpp)
add_library(powermeter::sections ALIAS powermeter_sections)
target_link_libraries(powermeter_sections PRIVATE powermeter_program_sections)
powermeter_guest(powermeter_sections sections/exports.map)
# Threads call it as they end, so it must stay loaded.
target_link_options(powermeter_sections PRIVATE LINKER:-z,nodelete)
target_include_directories(powermeter_sections INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)

add_library(powermeter_plugin MODULE scorep/plugin.cpp)
target_link_libraries(powermeter_plugin PRIVATE powermeter_scorep)
powermeter_guest(powermeter_plugin scorep/exports.map)

set(guest_dir ${PROJECT_BINARY_DIR}/lib)
set_target_properties(powermeter_sections PROPERTIES EXPORT_NAME sections SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${guest_dir})
set_target_properties(powermeter_plugin PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${guest_dir})
file(MAKE_DIRECTORY ${guest_dir})
file(CREATE_LINK libpowermeter_plugin.so ${guest_dir}/libDiamond_plugin.so SYMBOLIC)

file(RELATIVE_PATH libdir_to_includedir ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(powermeter-sections.pc.in powermeter-sections.pc @ONLY)
install(TARGETS powermeter_sections EXPORT powermeter INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS powermeter_plugin LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(FILES ${guest_dir}/libDiamond_plugin.so DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/powermeter-sections.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
