# libweftnn.so and libweftnn.a, which expose only the public API, and `engine`, an archive of the
# same objects with their internal symbols, for tests.
file(GLOB_RECURSE engine_sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} src/*.c)
list(FILTER engine_sources EXCLUDE REGEX "^src/(backends/cpu/kernels|base/os)/")
include(cmake/system.cmake)
list(APPEND engine_sources ${os_sources})
include(cmake/parts.cmake)
include(cmake/build_stamp.cmake)
include(cmake/viewer.cmake)
include(cmake/kernels.cmake)

add_library(engine_objects OBJECT ${engine_sources})
target_include_directories(engine_objects PRIVATE include src)
if(only_isa)
  target_compile_definitions(engine_objects PRIVATE ONLY_KERNELS=cpu_kernels_${only_isa})
endif()
set(all_objects $<TARGET_OBJECTS:engine_objects> ${kernel_objects})

# Code that runs once per model, not once per element, is compiled for size. Unwind tables would be
# a ninth of the library, and nothing throws through it. RelWithDebInfo keeps them for debuggers.
if(shrink_cold_code)
  set(cold_sources ${engine_sources})
  list(FILTER cold_sources INCLUDE REGEX "^src/(api/|graph/(ops/|decompose)|formats/|passes/|backends/gpu/)")
  list(FILTER cold_sources EXCLUDE REGEX "/(protobuf|fold_directly|view/statistics)\\.c$")
  set_source_files_properties(${cold_sources} PROPERTIES COMPILE_OPTIONS -Os)
  if(EMSCRIPTEN) # Every visitor downloads it.
    target_compile_options(engine_objects PRIVATE -Os)
  endif()
  include(CheckCompilerFlag)
  check_compiler_flag(C -Oz WEFT_HAS_OZ) # GCC has it from version 12.
  if(WEFT_HAS_OZ AND (EMSCRIPTEN OR CMAKE_BUILD_TYPE STREQUAL MinSizeRel))
    set_source_files_properties(${cold_sources} PROPERTIES COMPILE_OPTIONS -Oz)
  endif()
endif()
if(shrink_cold_code AND NOT WIN32 AND NOT APPLE) # Those two require the tables.
  foreach(objects engine_objects ${kernel_targets})
    target_compile_options(${objects} PRIVATE -fno-asynchronous-unwind-tables -fno-unwind-tables)
  endforeach()
endif()

if(EMSCRIPTEN) # bindings/web links the objects itself.
  return()
endif()

add_library(engine STATIC EXCLUDE_FROM_ALL ${all_objects})
target_include_directories(engine PUBLIC include src)
target_link_libraries(engine PUBLIC ${system_libraries})

set(export_map ${PROJECT_SOURCE_DIR}/cmake/exports.map)
add_library(weftnn_shared SHARED ${all_objects})
target_link_libraries(weftnn_shared PRIVATE ${system_libraries})
if(WIN32)
  target_link_options(weftnn_shared PRIVATE LINKER:--version-script=${export_map}
                      LINKER:--export-all-symbols)
  set_target_properties(weftnn_shared PROPERTIES PREFIX "")
elseif(NOT APPLE)
  # Idle workers outlive the last model, so dlclose must leave their code mapped.
  target_link_options(weftnn_shared PRIVATE LINKER:--version-script=${export_map} LINKER:-z,nodelete)
endif()
set_target_properties(weftnn_shared PROPERTIES VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR} LINK_DEPENDS ${export_map})

# An archive has no export list, so the objects become one whose hidden symbols are made local.
# Otherwise a program with its own `graph_create` could not link. Only ELF's tools can do that, so
# elsewhere the archive serves the command and is not installed.
set(static_needs ${system_libraries})
set(installed_libraries weftnn_shared)
if(CMAKE_EXECUTABLE_FORMAT STREQUAL ELF)
  set(archives ${system_libraries})
  list(FILTER archives INCLUDE REGEX "\\.a$")
  list(FILTER static_needs EXCLUDE REGEX "\\.a$")
  set(merged_object ${PROJECT_BINARY_DIR}/weftnn.o)
  add_custom_command(OUTPUT ${merged_object}
                     COMMAND ${CMAKE_LINKER} -r --force-group-allocation -o ${merged_object}
                             ${all_objects} ${archives}
                     COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${merged_object}
                     DEPENDS ${all_objects} COMMAND_EXPAND_LISTS VERBATIM)
  add_library(weftnn_static STATIC ${merged_object})
  add_dependencies(weftnn_static weftnn_shared)
  list(APPEND installed_libraries weftnn_static)
else()
  add_library(weftnn_static STATIC ${all_objects})
endif()
target_link_libraries(weftnn_static INTERFACE ${static_needs})

foreach(library weftnn_shared weftnn_static)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME weftnn LINKER_LANGUAGE C)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
endforeach()
add_library(weftnn::weftnn ALIAS weftnn_shared)
add_library(weftnn::static ALIAS weftnn_static)
