find_package(doctest REQUIRED)
include(${doctest_DIR}/doctest.cmake)

pkg_check_modules(modbus REQUIRED IMPORTED_TARGET libmodbus)

# The one that the system's packages, pandas among them, belong to.
find_program(POWERMETER_PYTHON python3 HINTS /usr/bin REQUIRED)

add_library(empty_main OBJECT empty_main.cpp)
add_library(test_main OBJECT main.cpp)
target_link_libraries(test_main PUBLIC doctest::doctest test_support virtual_clock)
target_compile_options(test_main PRIVATE -O0)
string(REGEX MATCH -fsanitize sanitized "${CMAKE_CXX_FLAGS}")
target_compile_definitions(test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS POWERMETER_OPTIMISED=$<NOT:$<CONFIG:None,Debug>>
  POWERMETER_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_library(shim MODULE support/shim.cpp)
target_link_libraries(shim PRIVATE ${CMAKE_DL_LIBS})

# It is preloaded into programs that have no sanitizer's runtime.
add_library(virtual_clock SHARED support/virtual_clock.cpp)
target_compile_options(virtual_clock PRIVATE -O2 -fno-sanitize=all)
target_link_options(virtual_clock PRIVATE -fno-sanitize=all LINKER:--as-needed)
target_link_libraries(virtual_clock PRIVATE ${CMAKE_DL_LIBS})

add_library(nvml_stand_in MODULE drivers/nvml_stand_in.cpp)
set_target_properties(nvml_stand_in PROPERTIES OUTPUT_NAME nvidia-ml SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY nvml)

add_executable(scorep_host bindings/scorep_host.cpp)
target_link_libraries(scorep_host PRIVATE ${CMAKE_DL_LIBS})
# It declares the plugin's types by itself, as Score-P does.
target_compile_options(scorep_host PRIVATE $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)
add_executable(sections_script bindings/sections_script.cpp)
target_link_libraries(sections_script PRIVATE powermeter::sections Threads::Threads)

# The examples are cut from the page, so that the page cannot go stale.
set(page ${PROJECT_SOURCE_DIR}/docs/library.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
file(READ ${page} text)
foreach(example window_example codec_example example)
  string(REGEX MATCH "```cpp\n([^`]*)```(.*)" found "${text}")
  file(CONFIGURE OUTPUT ${example}.cpp CONTENT "${CMAKE_MATCH_1}" @ONLY)
  set(text "${CMAKE_MATCH_2}")
endforeach()
foreach(example window_example example)
  add_executable(${example} ${CMAKE_CURRENT_BINARY_DIR}/${example}.cpp)
  target_link_libraries(${example} PRIVATE powermeter::powermeter)
endforeach()

file(GLOB_RECURSE test_sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *_test.cpp)
list(REMOVE_ITEM test_sources drivers/allocation_test.cpp)
add_executable(tests ${test_sources})
target_link_libraries(tests PRIVATE test_main powermeter::powermeter powermeter_service powermeter_firmware_sim
  powermeter_program_sections powermeter_scorep PkgConfig::modbus)
target_compile_definitions(tests PRIVATE
  POWERMETER_PYTHON="${POWERMETER_PYTHON}"
  POWERMETER_SERVERS="${PROJECT_SOURCE_DIR}/build/servers"
  POWERMETER_LIBRARIES="$<TARGET_FILE_DIR:powermeter_plugin>" POWERMETER_SCOREP_HOST="$<TARGET_FILE:scorep_host>"
  POWERMETER_SECTIONS_SCRIPT="$<TARGET_FILE:sections_script>"
  POWERMETER_NVML_FOLDER="$<TARGET_FILE_DIR:nvml_stand_in>"
  POWERMETER_SHIM="$<TARGET_FILE:shim>" POWERMETER_EXAMPLES="${CMAKE_CURRENT_BINARY_DIR}")
add_dependencies(tests shim nvml_stand_in example window_example powermeter_plugin scorep_host sections_script)
# They wait far more than they compute, so compiling them is most of their cost.
set_target_properties(tests PROPERTIES UNITY_BUILD ON)
target_compile_options(tests PRIVATE -O0)
powermeter_precompile(test_headers <ostream> <doctest/doctest.h>)
target_compile_options(test_headers PRIVATE -O0)
target_compile_definitions(test_headers PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
target_precompile_headers(tests REUSE_FROM test_headers)

# A test's suite is its label: "threads" also run under ThreadSanitizer, and "plain" under no sanitizer.
doctest_discover_tests(tests ADD_LABELS 1 PROPERTIES TIMEOUT 300 SKIP_REGULAR_EXPRESSION SKIPPED:)
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${CMAKE_CURRENT_SOURCE_DIR}/serial_tests.cmake)
# A sanitizer has an allocator of its own.
if(NOT sanitized)
  add_executable(allocation_tests drivers/allocation_test.cpp)
  target_link_libraries(allocation_tests PRIVATE test_main powermeter::powermeter)
  doctest_discover_tests(allocation_tests ADD_LABELS 1)
endif()

add_executable(soak soak.cpp)
target_link_libraries(soak PRIVATE test_support virtual_clock)
powermeter_use_precompiled(soak)
add_test(NAME "soak: 14 faults" COMMAND soak --virtual faults 14)
add_test(NAME "soak: 6 kills" COMMAND soak --virtual kills 6)
add_test(NAME "soak: a day replayed" COMMAND soak days 1)
set_tests_properties("soak: 6 kills" "soak: a day replayed" PROPERTIES LABELS plain)

add_test(NAME "packaging: the package and its consumers" COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/packaging/test.sh ${PROJECT_BINARY_DIR})
set_tests_properties("packaging: the package and its consumers" PROPERTIES LABELS plain RUN_SERIAL ON)
add_test(NAME "packaging: the codec alone" COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/packaging/codec.sh ${PROJECT_BINARY_DIR})
set_tests_properties("packaging: the codec alone" PROPERTIES LABELS plain)

if(POWERMETER_PYTHON_PACKAGE)
  foreach(part meter docs)
    add_test(NAME "python: ${part}" COMMAND ${POWERMETER_PYTHON} -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/python/test_${part}.py)
    set_tests_properties("python: ${part}" PROPERTIES LABELS plain TIMEOUT 300 ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
  endforeach()
endif()
