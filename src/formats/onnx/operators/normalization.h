/* Layer normalisation, for the fused operators that build on it. */
#ifndef WEFT_FORMATS_ONNX_OPERATORS_NORMALIZATION_H
#define WEFT_FORMATS_ONNX_OPERATORS_NORMALIZATION_H

#include "formats/onnx/operators/compose.h"

/* Normalises the axes from `axis` on, with OP_LAYER_NORMALIZATION or OP_RMS_NORMALIZATION. `scale`
 * and `bias` broadcast to `x`, and may be NULL. */
value *normalize_from(graph *g, op_id op, value *x, int axis, double epsilon, value *scale,
                      value *bias);

/* Sets those that are wanted of the outputs `first` and `first` + 1 to the mean and the inverse of
 * the deviation, which that normalisation uses, in `type`. */
void onnx_set_statistics(onnx_node *n, int first, op_id op, value *x, int axis, double epsilon,
                         data_type type);

#endif
