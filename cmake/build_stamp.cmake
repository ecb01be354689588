# Writes build_stamp.h, whose BUILD_STAMP differs between any two builds that differ in a source or
# in the compiler. The model cache keys its entries by it. The build runs this file as a script.
if(CMAKE_SCRIPT_MODE_FILE)
  file(GLOB_RECURSE sources ${ROOT}/src/*.[ch] ${ROOT}/include/*.h)
  foreach(source ${sources})
    file(SHA1 ${source} sum)
    string(APPEND COMPILER ${sum})
  endforeach()
  string(SHA1 stamp "${COMPILER}")
  file(WRITE ${HEADER} "#define BUILD_STAMP \"${stamp}\"\n")
  return()
endif()

file(GLOB_RECURSE stamped_sources CONFIGURE_DEPENDS src/*.[ch] include/*.h)
set(stamp_header ${PROJECT_BINARY_DIR}/generated/build_stamp.h)
string(SHA1 compiler "${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION} ${CMAKE_C_FLAGS} \
${CMAKE_BUILD_TYPE} ${CMAKE_SYSTEM_NAME} ${CMAKE_SYSTEM_PROCESSOR} ${CMAKE_SIZEOF_VOID_P}")
set(stamp_command ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DHEADER=${stamp_header}
                  -DCOMPILER=${compiler} -P ${CMAKE_CURRENT_LIST_FILE})
add_custom_command(OUTPUT ${stamp_header} COMMAND ${stamp_command} DEPENDS ${stamped_sources}
                   VERBATIM)
execute_process(COMMAND ${stamp_command}) # The linter needs it in a build that is only configured.
set_source_files_properties(src/api/cache/sources.c PROPERTIES OBJECT_DEPENDS ${stamp_header}
                            INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/generated)
