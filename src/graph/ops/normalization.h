/* Normalisation. softmax takes axis_options. `scale` and `bias` are optional everywhere. */
#ifndef WEFT_GRAPH_OPS_NORMALIZATION_H
#define WEFT_GRAPH_OPS_NORMALIZATION_H

#include "graph/ops/window.h"

/* batchNormalization(input, mean, variance, scale, bias) */
typedef struct {
  dim axis;
  double epsilon;
} batch_norm_options;

/* instanceNormalization(input, scale, bias) */
typedef struct {
  double epsilon;
  input_layout layout;
} instance_norm_options;

/* layerNormalization(input, scale, bias), and rmsNormalization(input, scale, bias), which does not
 * subtract the mean. `scale` and `bias` have the sizes of `axes`, in that order. */
typedef struct {
  int_list axes;
  double epsilon;
} layer_norm_options;

#endif
