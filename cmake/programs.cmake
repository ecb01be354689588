# Examples, benchmark programs and tests. Each source file is one program, and one target of its
# own name. They are built on request, by the targets `examples`, `bench_programs` and `c_tests`.

# Adds a program to `group` for each file that matches `pattern`, and sets `programs` to their names.
function(add_programs group pattern folder)
  file(GLOB sources CONFIGURE_DEPENDS ${pattern})
  add_custom_target(${group})
  set(names "")
  foreach(source ${sources})
    cmake_path(GET source STEM name)
    add_executable(${name} EXCLUDE_FROM_ALL ${source})
    target_link_libraries(${name} PRIVATE ${ARGN})
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${folder})
    add_dependencies(${group} ${name})
    list(APPEND names ${name})
  endforeach()
  set(programs ${names} PARENT_SCOPE)
endfunction()

add_programs(examples examples/*.c examples weftnn_shared m pthread)
add_programs(bench_programs bench/*.c bench weftnn_shared m pthread ${CMAKE_DL_LIBS})

if(NOT (CMOCKA_INCLUDE_DIR AND CMOCKA_LIBRARY AND WEFT_HAVE_JSON))
  message(STATUS "The C tests need cmocka (libcmocka-dev) and json-c (libjson-c-dev)")
  return()
endif()

enable_testing()
file(GLOB support_sources CONFIGURE_DEPENDS tests/c/support/*.c)
add_library(test_support STATIC EXCLUDE_FROM_ALL ${support_sources})
target_include_directories(test_support PUBLIC tests/c bindings)
target_include_directories(test_support SYSTEM PUBLIC ${CMOCKA_INCLUDE_DIR})
target_link_libraries(test_support PUBLIC engine ${CMOCKA_LIBRARY})

add_programs(c_tests tests/c/test_*.c tests test_support)
foreach(test ${programs})
  add_test(NAME ${test} COMMAND ${test} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${test} PROPERTIES SKIP_RETURN_CODE 77)
  if(test MATCHES ^test_onnxruntime_)
    target_link_libraries(${test} PRIVATE onnxruntime)
  endif()
endforeach()

include(cmake/emulation.cmake)
include(cmake/fuzz.cmake)
