/* The form in which a device wants a graph. Each device declares one, and the passes follow it. */
#ifndef WEFT_GRAPH_TARGET_H
#define WEFT_GRAPH_TARGET_H

#include "graph/graph.h"

struct device;

struct graph_target {
  /* Whether convolutions and pools must take "nhwc" images and "ohwi" filters. Otherwise they
   * keep the model's layouts. */
  bool channels_last;
  /* The float types that it computes in. Arithmetic on a 16-bit type that is not among them is done
   * in float32, between casts. */
  type_set native_floats;
  /* Whether it keeps subnormal numbers, but may multiply them slowly. */
  bool slow_subnormals;
  /* Optional. Whether the weights of `product`, a matmul or conv2d, are to stay as they are stored.
   * They are views of a cast or dequantizeLinear of constants, which is otherwise folded. The node
   * is in its final layout, but may be a copy that is in no graph. */
  bool (*keeps_weights)(graph *g, const node *product);
  /* Optional. Whether this "nchw" convolution or pool is an exception to `channels_last`, given
   * whether its input is a view of an image that has been turned round. */
  bool (*keeps_channels_first)(const node *n, bool input_lies_last);
  /* Optional, for folding: a faster product of two float32 matrices than the reference evaluator's.
   * They are dense, and `a` and `b` may be unaligned. It is given `device`. */
  weft_status (*multiply)(const struct device *device, const tensor *a, const tensor *b,
                          float *out);
  const struct device *device;
};

#endif
