/* Packing compressed weights into the panels of kernels/compressed_panel.h. */
#ifndef WEFT_BACKENDS_CPU_PRODUCT_COMPRESSED_PACKING_H
#define WEFT_BACKENDS_CPU_PRODUCT_COMPRESSED_PACKING_H

#include "backends/cpu/product/compressed/match.h"
#include "backends/cpu/product/epilogue.h"

/* The step's `compiled`. */
typedef struct {
  epilogue epilogue;
  compressed_matrix matrix;
  const struct compressed_kernels *kernels;
  int64_t block_bytes, panels, panels_in_part;
  bool has_dot_product;
  uint8_t shared_zeros[MOST_PANEL_WIDTH]; /* unless the matrix has a zero stride */
  const void *packed;
} compressed_step;

void compressed_request_weights(lowering *l, step *s, const compressed_matrix *matrix);

#endif
