# The wheel named onnxruntime: weftnn's Python files under that name, and the C table. It shares no
# file with the wheel named weftnn, so either can be installed or removed alone.
set(root ${CMAKE_CURRENT_LIST_DIR}/../../..)
install(DIRECTORY ${root}/bindings/python/weftnn/ DESTINATION onnxruntime
        PATTERN __pycache__ EXCLUDE)
install(FILES ${root}/LICENSE DESTINATION ${SKBUILD_METADATA_DIR}/licenses)

if(TARGET onnxruntime)
  set(table $<TARGET_FILE:onnxruntime>)
else()
  find_library(table libonnxruntime.so.1 PATH_SUFFIXES weftnn/onnxruntime REQUIRED)
endif()
# onnxruntime-genai opens the first libonnxruntime.so* in this folder.
install(PROGRAMS ${table} DESTINATION onnxruntime/capi RENAME libonnxruntime.so.1)
