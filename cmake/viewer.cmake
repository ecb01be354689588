# Puts the viewer's page, style and scripts in a header, for the library to write out.
set(viewer_header "")
foreach(part page.html style.css layout.js viewer.js)
  set(path ${PROJECT_SOURCE_DIR}/src/formats/view/${part})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} digits HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${digits}")
  string(MAKE_C_IDENTIFIER ${part} name)
  string(APPEND viewer_header "static const unsigned char ${name}[] = {${bytes}0};\n")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/viewer_files.h CONTENT "${viewer_header}")
set_property(SOURCE src/formats/view/page.c APPEND PROPERTY INCLUDE_DIRECTORIES
             ${PROJECT_BINARY_DIR}/generated)
