/* The tiled product, which is matmul and also convolution with its left operand left implicit. */
#ifndef WEFT_BACKENDS_GPU_GENERATOR_PRODUCT_H
#define WEFT_BACKENDS_GPU_GENERATOR_PRODUCT_H

#include "backends/gpu/generator/emitters.h"

/* A view whose axes are those of the batch, then of a matrix's rows, then of its columns. */
typedef struct {
  view view;
  int first_row_axis, first_column_axis;
} matrices;

typedef struct {
  /* Without a window, the left operand is `a`. With one, a row is an output pixel, a batch is a
   * group of channels, and the rows of `b` are over [height, width, channel]. */
  matrices a, b;
  const sliding_window *window;
  const value *bias; /* optional; over the columns of all batches, which then lie side by side */
} product;

/* Writes variant `k->variant`. */
void emit_product(kernel *k, const product *p);

/* Adds the items of `bias` from `channel` to the array `result`. */
void emit_bias(kernel *k, const value *bias, const char *channel, int width);

#endif
