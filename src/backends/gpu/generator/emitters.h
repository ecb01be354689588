/* The kernels, by family. An emitter writes the body of the kernel for `k->node`. */
#ifndef WEFT_BACKENDS_GPU_GENERATOR_EMITTERS_H
#define WEFT_BACKENDS_GPU_GENERATOR_EMITTERS_H

#include "backends/gpu/generator/formulas.h"
#include "graph/compose.h"

/* A node may take several kernels. `part` counts them in running order. */
typedef void emit_function(kernel *k, int part);

static inline const value *kernel_operand(const kernel *k, int index) {
  return k->node->inputs.items[index];
}
static inline const value *kernel_output(const kernel *k) {
  return k->node->outputs.items[0];
}

/* Ends the work on `width` (1 or 4) elements from index `at`, which is a multiple of `width`. It
 * runs the tail on them and stores them. The node's results are in the array `result`. */
void emit_tail(kernel *k, int width);

/* The same for one element, whose value is `x`. */
void emit_result(kernel *k, const char *x);

emit_function emit_chain;
emit_function emit_copy, emit_concat, emit_pad, emit_tile, emit_triangular, emit_range, emit_dims;
emit_function emit_gather, emit_gather_elements, emit_gather_nd;
emit_function emit_scatter_elements, emit_scatter_nd;
emit_function emit_quantize, emit_dequantize;
emit_function emit_reduce, emit_arg_extreme, emit_cumulative_sum, emit_softmax, emit_normalization;
emit_function emit_pool, emit_resize;
emit_function emit_matmul, emit_conv, emit_attention;

/* Reduces `input` along `axes`, which is what a pool over a whole image does too. */
void emit_reduction_of(kernel *k, op_id op, view input, int_list axes);

/* A window that slides over a channels-last image. */
typedef struct {
  view image;
  view output; /* dense */
  int_list strides, dilations, padding;
  bool transposed; /* the window slides over the output instead */
} sliding_window;

/* Declares the sizes that window_locate needs. */
void window_declare(kernel *k, const sliding_window *w);

/* From the ints `pixel` (of the output, over all images), `ky` and `kx`, declares the ints `y`, `x`
 * and `place` (the offset of channel 0) of the image's pixel, and the bool `inside`. */
void window_locate(kernel *k, const sliding_window *w);

#endif
