# Sets `system_libraries`, what the engine links to, and finds the optional dependencies.
if(WIN32)
  # MinGW's own versions of these run on the x87 unit, which is slow and whose precision differs
  # from thread to thread. They are imported from Windows' Universal C Runtime instead.
  set(functions acos acosh asin asinh atan atan2 atanh cbrt cos cosh erf erfc exp exp2 expm1 log
                log10 log1p log2 pow sin sinh sqrt tan tanh)
  list(TRANSFORM functions REPLACE ".+" "\\0\n\\0f\n")
  string(JOIN "" definition "LIBRARY api-ms-win-crt-math-l1-1-0.dll\nEXPORTS\n" ${functions})
  set(math ${PROJECT_BINARY_DIR}/generated/math)
  file(WRITE ${math}.def "${definition}")
  execute_process(COMMAND ${CMAKE_DLLTOOL} -d ${math}.def -l ${math}.a COMMAND_ERROR_IS_FATAL ANY)
  set(system_libraries ${math}.a synchronization)
else()
  set(system_libraries m pthread ${CMAKE_DL_LIBS})
endif()

find_path(JSON_C_INCLUDE_DIR json-c/json.h)
if(SKBUILD) # A wheel carries json-c.
  find_library(JSON_C_LIBRARY libjson-c.a)
endif()
find_library(JSON_C_LIBRARY json-c)
if(WEFT_USE_JSON AND JSON_C_INCLUDE_DIR AND JSON_C_LIBRARY)
  set(WEFT_HAVE_JSON ON)
  add_compile_definitions(WEFT_HAVE_JSON=1)
  include_directories(SYSTEM ${JSON_C_INCLUDE_DIR})
  list(APPEND system_libraries ${JSON_C_LIBRARY})
else()
  message(STATUS "Building without json-c (libjson-c-dev): the JSON formats will be unavailable")
endif()

find_path(STB_INCLUDE_DIR stb_image_resize.h PATH_SUFFIXES stb)
find_path(CMOCKA_INCLUDE_DIR cmocka.h)
find_library(CMOCKA_LIBRARY cmocka)
