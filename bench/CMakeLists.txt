find_package(benchmark REQUIRED)

add_executable(bench_stages stages.cpp)
target_link_libraries(bench_stages PRIVATE test_support benchmark::benchmark)

add_executable(printf_loop printf_main.cpp)
target_link_libraries(printf_loop PRIVATE test_support)

add_executable(bench_processes processes.cpp)
target_link_libraries(bench_processes PRIVATE test_support)
target_compile_definitions(bench_processes PRIVATE PRINTF_LOOP="$<TARGET_FILE:printf_loop>"
  POWERMETER_PYTHON="${POWERMETER_PYTHON}")
add_dependencies(bench_processes printf_loop)

add_executable(bench_daemon daemon.cpp made_store.cpp)
target_link_libraries(bench_daemon PRIVATE test_support powermeter_service)

add_executable(bench_cluster cluster.cpp)
target_link_libraries(bench_cluster PRIVATE test_support powermeter_service)
target_compile_definitions(bench_cluster PRIVATE POWERMETER_SERVERS="${PROJECT_SOURCE_DIR}/build/servers")

add_executable(bench_checks checks.cpp)
target_link_libraries(bench_checks PRIVATE test_support)

if(POWERMETER_TESTS)
  add_executable(bench_jobs jobs.cpp made_store.cpp)
  target_link_libraries(bench_jobs PRIVATE test_support powermeter_service powermeter::sections)
  target_compile_definitions(bench_jobs PRIVATE POWERMETER_SHIM="$<TARGET_FILE:shim>"
    POWERMETER_LIBRARIES="$<TARGET_FILE_DIR:powermeter_plugin>" POWERMETER_SCOREP_HOST="$<TARGET_FILE:scorep_host>")
  add_dependencies(bench_jobs shim powermeter_plugin scorep_host)
endif()

add_executable(bench_links links.cpp)
target_link_libraries(bench_links PRIVATE test_support)
