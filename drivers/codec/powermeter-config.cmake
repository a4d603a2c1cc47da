include(${CMAKE_CURRENT_LIST_DIR}/powermeter-codec.cmake)
# The other libraries need Linux, and an installation of the codec alone lacks them.
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  include(${CMAKE_CURRENT_LIST_DIR}/powermeter-libraries.cmake OPTIONAL)
endif()
