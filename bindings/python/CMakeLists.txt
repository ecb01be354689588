# The Python package. The main build includes this folder. It is also a project of its own, which
# makes the wheel from an installed weftnn instead of compiling the engine.
cmake_minimum_required(VERSION 3.21)
project(weftnn_python LANGUAGES C)
if(PROJECT_IS_TOP_LEVEL)
  find_package(weftnn 0.1 REQUIRED)
endif()

if(SKBUILD)
  set(need REQUIRED)
else()
  set(need QUIET)
endif()
if(WEFT_PYTHON_HEADERS) # A cross build has no Python of its target to ask.
  set(Python_FOUND ON)
  set(Python_INCLUDE_DIRS ${WEFT_PYTHON_HEADERS})
else()
  find_package(Python 3.11 ${need} COMPONENTS Interpreter Development.Module)
endif()
if(NOT Python_FOUND)
  message(STATUS "Building without the Python package, which needs Python 3.11 and its headers")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS native/*.c)
add_library(python_module MODULE ${sources})
target_compile_definitions(python_module PRIVATE Py_LIMITED_API=0x030B0000)
target_include_directories(python_module SYSTEM PRIVATE ${Python_INCLUDE_DIRS})
target_link_libraries(python_module PRIVATE weftnn::static)
target_link_options(python_module PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed)
set(package ${CMAKE_BINARY_DIR}/python/weftnn)
set_target_properties(python_module PROPERTIES OUTPUT_NAME _native PREFIX "" SUFFIX .abi3.so
                      C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${package})

if(NOT SKBUILD)
  # With these links, PYTHONPATH=build/python gives the package without installing it.
  file(MAKE_DIRECTORY ${package})
  file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/weftnn
       weftnn/*.py weftnn/backend weftnn/capi weftnn/transformers)
  foreach(entry ${entries})
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/weftnn/${entry} ${package}/${entry} SYMBOLIC)
  endforeach()
  return()
endif()

# An installed engine names the shared json-c. The archive comes before it, so it is not needed.
find_library(JSON_C_ARCHIVE libjson-c.a)
if(JSON_C_ARCHIVE)
  target_link_libraries(python_module PRIVATE ${JSON_C_ARCHIVE})
  install(FILES /usr/share/doc/libjson-c-dev/copyright OPTIONAL RENAME json-c
          DESTINATION ${SKBUILD_METADATA_DIR}/licenses)
endif()
install(FILES /usr/share/doc/libstb-dev/copyright OPTIONAL RENAME stb
        DESTINATION ${SKBUILD_METADATA_DIR}/licenses)
install(TARGETS python_module LIBRARY DESTINATION ${SKBUILD_PROJECT_NAME})
if(SKBUILD_PROJECT_NAME STREQUAL onnxruntime)
  include(../onnxruntime/python/stand_in.cmake)
elseif(PROJECT_IS_TOP_LEVEL)
  find_program(command weftnn REQUIRED)
  install(PROGRAMS ${command} DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  install(TARGETS weftnn RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
endif()
