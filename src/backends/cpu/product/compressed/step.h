/* A float matmul by constant weights that stay in 4, 8 or 16 bits. */
#ifndef WEFT_BACKENDS_CPU_PRODUCT_COMPRESSED_STEP_H
#define WEFT_BACKENDS_CPU_PRODUCT_COMPRESSED_STEP_H

#include "backends/cpu/kernels/compressed.h"
#include "backends/cpu/product/epilogue.h"

typedef struct {
  const node *node;
  stored_form form;
  const value *levels, *scales, *zeros; /* the last two are NULL for 16-bit floats */
  int64_t depth, columns;
  int64_t depth_stride, column_stride; /* in `levels` */
  int64_t blocks, block_depth;         /* which may reach past the depth */
  int64_t block_stride, scale_stride;  /* in `scales`: along the depth, and across it */
  int64_t columns_per_scale;
  int zero_stride;  /* 1 if there is a zero point for each scale, 0 if one for all */
  bool takes_bytes; /* whether the other operand is rounded to 8 bits */
} compressed_matrix;

bool match_compressed_product(graph *g, const node *n, compressed_matrix *out_matrix);
void compressed_lower(lowering *l, const compressed_matrix *matrix, product_tail tail);

/* ---- Inside the step ---- */

/* The float kernels take the depth in slices of about this much. */
enum { SLICE_DEPTH = 384 };

typedef struct {
  epilogue epilogue;
  compressed_matrix matrix;
  const struct compressed_kernels *kernels;
  int64_t block_bytes, panels, panels_in_part;
  bool has_dot_product;
  uint8_t shared_zeros[MOST_PANEL_WIDTH]; /* unless the matrix has a zero stride */
} compressed_step;

void compressed_set_weights(step *s, const compressed_matrix *matrix);
void compressed_pack(const step *s, int part);

#endif
