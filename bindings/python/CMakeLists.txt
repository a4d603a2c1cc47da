find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
# pip puts it on the path, and scripts/fetch-python-tools here.
find_package(nanobind 2 CONFIG REQUIRED HINTS ${PROJECT_SOURCE_DIR}/build/python-tools/nanobind/cmake NO_CMAKE_FIND_ROOT_PATH)

nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS core.cpp open_meter.cpp ../library/meter.cpp)
target_link_libraries(_core PRIVATE powermeter_windows)
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL,--as-needed,--gc-sections)
target_compile_options(nanobind-static PRIVATE -w)
set_target_properties(nanobind-static PROPERTIES UNITY_BUILD OFF)

# The package has the program too, which reads logs for it.
add_custom_target(python_package ALL DEPENDS _core powermeter)
install(TARGETS _core powermeter DESTINATION powermeter COMPONENT python EXCLUDE_FROM_ALL)

# So that it can be imported from the build tree.
set(package ${PROJECT_BINARY_DIR}/python/powermeter)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS powermeter/*.py)
foreach(file ${modules} ${PROJECT_BINARY_DIR}/powermeter)
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
endforeach()
