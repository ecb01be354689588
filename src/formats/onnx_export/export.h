/* Writing ONNX models. */
#ifndef WEFT_FORMATS_ONNX_EXPORT_EXPORT_H
#define WEFT_FORMATS_ONNX_EXPORT_EXPORT_H

#include "formats/target.h"

/* Leaves only nodes that ONNX can spell, in types that its operators take. */
fold_function onnx_translate;

weft_status onnx_write(model_target *target);

/* Writes the ONNX file that the target's `source` has. Of its graph, which may be empty, only the
 * inputs' fixed sizes are taken. */
weft_status onnx_rewrite(model_target *target);

/* The ONNX operator that does an operator's work, or NULL if it takes several. */
const char *onnx_operator_name(op_id op);

#endif
