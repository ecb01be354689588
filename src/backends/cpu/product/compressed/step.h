/* A float matmul by constant weights that stay in 4, 8 or 16 bits. */
#ifndef WEFT_BACKENDS_CPU_PRODUCT_COMPRESSED_STEP_H
#define WEFT_BACKENDS_CPU_PRODUCT_COMPRESSED_STEP_H

#include "backends/cpu/product/compressed/match.h"
#include "backends/cpu/product/epilogue.h"

void compressed_lower(lowering *l, const compressed_matrix *matrix, product_tail tail);

/* ---- Inside the step ---- */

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
