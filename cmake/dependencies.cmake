# Sets `system_libraries`, what the engine links to, and finds the optional dependencies.
set(system_libraries m pthread ${CMAKE_DL_LIBS})

find_path(JSON_C_INCLUDE_DIR json-c/json.h)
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
