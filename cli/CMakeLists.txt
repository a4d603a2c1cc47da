find_package(CLI11 2.1 REQUIRED)

powermeter_layer(cli UNITY SOURCES *.cpp */*.cpp EXCEPT main.cpp manual_main.cpp
  USES powermeter_service powermeter_sources CLI11::CLI11)

add_executable(powermeter main.cpp)
target_link_libraries(powermeter PRIVATE powermeter_cli)
set_target_properties(powermeter PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(write_manual manual_main.cpp)
target_link_libraries(write_manual PRIVATE powermeter_cli)
add_custom_command(OUTPUT powermeter.1 powermeter.bash COMMAND write_manual powermeter.1 powermeter.bash DEPENDS write_manual)
add_custom_target(manual ALL DEPENDS powermeter.1 powermeter.bash)

install(TARGETS powermeter)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/powermeter.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/powermeter.bash
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME powermeter)
install(FILES ${PROJECT_SOURCE_DIR}/udev/70-powermeter.rules DESTINATION lib/udev/rules.d)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ TYPE DOC)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
