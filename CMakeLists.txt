cmake_minimum_required(VERSION 3.22)
project(powermeter VERSION 0.1.0 DESCRIPTION "Calibrated, truly timed watts from serial power meters" LANGUAGES CXX)

option(POWERMETER_PROGRAM "Build the powermeter program" ${PROJECT_IS_TOP_LEVEL})
option(POWERMETER_CODEC_ONLY "Give only powermeter::codec, which needs nothing but a compiler" OFF)
option(POWERMETER_TESTS "Build the tests" OFF)
option(POWERMETER_BENCHMARKS "Build the benchmarks" OFF)
option(POWERMETER_FUZZERS "Build the libFuzzer targets (needs Clang)" OFF)
option(POWERMETER_WERROR "Treat warnings as errors" OFF)

include(GNUInstallDirs)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/powermeter)
add_subdirectory(drivers/codec)
if(POWERMETER_CODEC_ONLY)
  return()
endif()

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Wshadow $<$<BOOL:${POWERMETER_WERROR}>:-Werror>)
# GCC 12 sees an overlap that is none wherever a one-letter literal is joined to a string.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict)
endif()
# It takes a source that a unity build includes for a header.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_compile_options(-Wno-subobject-linkage)
endif()
# Fused multiply-adds would make the last digit depend on the processor.
add_compile_options(-ffp-contract=off -fno-semantic-interposition)
# Programs too, since a precompiled header fits only the flags that it was made with.
add_compile_options(-fPIC)
add_compile_definitions(POWERMETER_VERSION="${PROJECT_VERSION}")
include_directories(${PROJECT_SOURCE_DIR} drivers/include drivers/codec/include)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(fmt 8 REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)

# Makes a target that only precompiles the common headers, and any further ones given.
function(powermeter_precompile target)
  file(CONFIGURE OUTPUT empty.cpp CONTENT "")
  add_library(${target} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
  target_link_libraries(${target} PRIVATE fmt::fmt Threads::Threads)
  target_precompile_headers(${target} PRIVATE <algorithm> <array> <charconv> <chrono> <cmath> <condition_variable> <deque>
    <filesystem> <functional> <list> <map> <memory> <mutex> <numeric> <optional> <set> <span> <string> <thread> <vector>
    <fmt/format.h> ${ARGN})
endfunction()

# GCC forgets a precompiled header's pragmas, and its optimiser then finds overflows in std::string. So it gets such
# a header only for the tests, which are not optimised.
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  powermeter_precompile(powermeter_headers)
endif()
function(powermeter_use_precompiled target)
  if(TARGET powermeter_headers)
    target_precompile_headers(${target} REUSE_FROM powermeter_headers)
  endif()
endfunction()

# A library that may use only the layers and packages named. With the tests, each is also linked whole against
# nothing else, so a call into a layer that it must not know fails the build.
# SOURCES are patterns, and EXCEPT names files among them that belong to another target.
# UNITY compiles several files at a time, which halves the build. It is for layers that are only ever linked whole.
function(powermeter_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "UNITY" "" "SOURCES;EXCEPT;USES")
  file(GLOB sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS ${layer_SOURCES})
  list(REMOVE_ITEM sources ${layer_EXCEPT})
  add_library(powermeter_${name} STATIC ${sources})
  powermeter_use_precompiled(powermeter_${name})
  if(layer_UNITY)
    set_target_properties(powermeter_${name} PROPERTIES UNITY_BUILD ON)
  endif()
  target_link_libraries(powermeter_${name} PUBLIC ${layer_USES})
  if(POWERMETER_TESTS)
    add_executable(layer_${name} $<TARGET_OBJECTS:empty_main> $<TARGET_OBJECTS:powermeter_${name}>)
    target_link_libraries(layer_${name} PRIVATE ${layer_USES})
  endif()
endfunction()

add_subdirectory(drivers)
add_subdirectory(firmware_sim)
add_subdirectory(analysis)
add_subdirectory(service)
add_subdirectory(bindings/library)
if(POWERMETER_PROGRAM)
  add_subdirectory(bindings)
  add_subdirectory(cli)
endif()
if(POWERMETER_TESTS OR POWERMETER_BENCHMARKS OR POWERMETER_FUZZERS)
  add_subdirectory(tests/support)
endif()
if(POWERMETER_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(POWERMETER_TESTS OR POWERMETER_FUZZERS)
  add_subdirectory(tests/fuzz)
endif()
if(POWERMETER_BENCHMARKS)
  add_subdirectory(bench)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_PACKAGE_CONTACT "The powermeter authors")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION science)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  # The program loads it only when it needs it, so it is not found among the links.
  set(CPACK_DEBIAN_PACKAGE_DEPENDS libcurl4)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "librsvg2-2, fonts-liberation2 | fonts-liberation")
  # So that the installation knows its true prefix, which the service's unit names.
  set(CPACK_SET_DESTDIR ON)
  set(CPACK_INSTALL_PREFIX /usr)
  set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_SOURCE_DIR}/udev/postinst ${PROJECT_SOURCE_DIR}/udev/prerm ${PROJECT_SOURCE_DIR}/udev/postrm)
  set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
  include(CPack)
endif()
