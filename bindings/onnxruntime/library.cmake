# libonnxruntime.so.1: ONNX Runtime's C interface over weftnn, in one file that can take its place.
file(GLOB table_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/c/*.c)
add_library(onnxruntime SHARED ${table_sources})
target_link_libraries(onnxruntime PRIVATE weftnn_static)

# The archive comes first on the link line, so the shared json-c is not needed.
find_library(JSON_C_ARCHIVE libjson-c.a)
if(WEFT_HAVE_JSON AND JSON_C_ARCHIVE)
  target_link_libraries(onnxruntime PRIVATE ${JSON_C_ARCHIVE})
endif()

# A program that was linked to ONNX Runtime asks for the symbol version of that exact release. An
# export that has no version satisfies it, as long as the library declares the version.
set(version_nodes "")
foreach(minor RANGE 32)
  foreach(patch RANGE 9)
    string(APPEND version_nodes "VERS_1.${minor}.${patch} {};\n")
  endforeach()
endforeach()
set(version_script ${PROJECT_BINARY_DIR}/generated/onnxruntime.map)
file(CONFIGURE OUTPUT ${version_script} CONTENT "${version_nodes}")

# Idle workers outlive the last session, so dlclose must leave their code mapped.
target_link_options(onnxruntime PRIVATE LINKER:--version-script=${version_script}
                    LINKER:--exclude-libs,ALL LINKER:-z,nodelete)
set_target_properties(onnxruntime PROPERTIES SOVERSION 1 LINK_DEPENDS ${version_script}
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/onnxruntime)

# No search path has this folder, so the library never hides a real ONNX Runtime unasked.
if(NOT SKBUILD)
  install(TARGETS onnxruntime LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/weftnn/onnxruntime)
  if(WEFT_HAVE_JSON AND JSON_C_ARCHIVE)
    install(FILES /usr/share/doc/libjson-c-dev/copyright OPTIONAL RENAME LICENSE.json-c TYPE DOC)
  endif()
endif()
