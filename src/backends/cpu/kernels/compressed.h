/* The kernels that multiply by compressed weights. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_COMPRESSED_H
#define WEFT_BACKENDS_CPU_KERNELS_COMPRESSED_H

#include "backends/cpu/kernels/compressed_panel.h"

struct compressed_kernels {
  int width;
  /* Writes rows of `width` floats, exactly as dequantizeLinear or cast would. */
  void (*expand[STORED_FORMS])(const compressed_panel *panel, float *out);
  /* Turns a row of `depth` floats, which are followed by zeros up to the panel's depth, into what
   * `gemv` takes, in place. That needs room for one more float for each block. */
  void (*prepare_row)(stored_form form, float *row, int64_t blocks, int64_t block_depth);
  compressed_function *gemv[STORED_FORMS];
  /* Rounds a row of `depth` floats, and zeros up to the panel's depth, to groups `pitch` apart. */
  void (*round_row)(const compressed_panel *panel, const float *row, int64_t depth,
                    byte_group *groups, int64_t pitch);
  /* 4-bit levels times one such row, and times `byte_rows` whose groups take turns. Each group's
   * sum is exact. */
  compressed_function *byte_gemv[2], *byte_gemm[2]; /* by processor_has_byte_dot_product */
  int byte_rows;
  /* The same for 8-bit levels. A row's long groups follow one another, and a tile has any height up
   * to `byte_rows`. `dot` says which of the two kernels the row is for. */
  void (*round_long_groups)(const compressed_panel *panel, const float *row, int64_t depth,
                            void *groups, bool dot);
  compressed_function *multiply_long_groups[2];
  /* At most TALL_TILE_ROWS. Widening between multiplications costs less than a pass of its own. */
  void (*multiply_halves)(const half_tile *tile, stored_form form);
};

#endif
