# A project that uses the library: from an installation, or from REPOSITORY if that is set.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(powermeter GIT_REPOSITORY ${REPOSITORY} GIT_TAG main)
  FetchContent_MakeAvailable(powermeter)
else()
  find_package(powermeter 0.1 REQUIRED)
  get_target_property(sections_library powermeter::sections LOCATION)
endif()

add_executable(consumer example.cpp)
target_link_libraries(consumer PRIVATE powermeter::powermeter)
