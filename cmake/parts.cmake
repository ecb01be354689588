# Takes the parts that WEFT_WITHOUT lists out of `engine_sources`. The sources see each as a macro,
# such as WEFT_WITHOUT_DEVICES, and refuse by name what needs it.

# Every device but the CPU.
set(part_devices "backends/(gpu|onednn)/|api/fpga_kernels")
# Saving, converting, quantising and drawing models.
string(JOIN "|" part_writers "api/(save|session/optimized)"
       "formats/(target|view/|files/(write|neighbours)|onnx_export/|quantize/|translation/)"
       "formats/webnn/(describe|module|print|write|weights_write)")
# Reading .webnn files and GraphJson.
set(part_webnn_files "formats/webnn/")
# The functions of weftnn/webnn.h and operators.h, and those of conversion.h and names.h. A program
# that calls one does not link.
set(part_builder "api/webnn/")
set(part_conversion "api/conversion/")

set(without ${WEFT_WITHOUT})
if(webnn_files IN_LIST without)
  list(APPEND without writers)
endif()
if(writers IN_LIST without OR builder IN_LIST without)
  list(APPEND without conversion)
endif()
list(REMOVE_DUPLICATES without)

foreach(part ${without})
  if(NOT DEFINED part_${part})
    message(FATAL_ERROR "WEFT_WITHOUT has '${part}', expected devices, writers, webnn_files, "
                        "builder or conversion")
  endif()
  list(FILTER engine_sources EXCLUDE REGEX "^src/(${part_${part}})")
  string(TOUPPER ${part} macro)
  set_property(SOURCE src/api/devices.c src/api/left_out.c src/formats/files/read.c
               src/formats/webnn/reader.c APPEND PROPERTY COMPILE_DEFINITIONS WEFT_WITHOUT_${macro})
endforeach()

# The readers share these with the writers.
if(writers IN_LIST without)
  list(APPEND engine_sources src/formats/onnx_export/encode.c src/formats/translation/values.c)
endif()
if(webnn_files IN_LIST without)
  list(APPEND engine_sources src/formats/webnn/syntax.c)
endif()
