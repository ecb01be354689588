/* What a step needs to run the kernels that expand compressed weights in registers. */
#ifndef WEFT_BACKENDS_CPU_PRODUCT_COMPRESSED_ROWS_H
#define WEFT_BACKENDS_CPU_PRODUCT_COMPRESSED_ROWS_H

#include <string.h>

#include "backends/cpu/product/compressed/packing.h"

/* More rows than this pay for expanding a slice of a panel once, for the float kernels. */
enum { MOST_GEMV_ROWS = 4 };

static inline compressed_panel compressed_panel_at(const compressed_step *c, int64_t index) {
  const compressed_matrix *m = &c->matrix;
  return (compressed_panel){(const char *)c->packed + index * m->blocks * c->block_bytes, m->blocks,
                            m->block_depth, m->zero_stride ? NULL : c->shared_zeros};
}

static inline bool takes_long_groups(const compressed_matrix *m) {
  return m->takes_bytes && m->form == STORED_8_BITS;
}

/* The size of a prepared row. */
static inline int64_t compressed_row_bytes(const compressed_matrix *m) {
  if (!m->takes_bytes) return m->blocks * (m->block_depth + 1) * (int64_t)sizeof(float);
  if (takes_long_groups(m)) {
    const int64_t size = long_group_depth_of(m->block_depth);
    return m->blocks * m->block_depth / size * long_group_bytes(size);
  }
  return m->blocks * m->block_depth / group_depth_of(m->block_depth) * (int64_t)sizeof(byte_group);
}

/* The height of the tile that has `row` of `rows`. Those that do not fill a tile are tiles of their
 * own. */
static inline int64_t compressed_tile_height(const compressed_step *c, int64_t rows, int64_t row) {
  const int64_t most = c->matrix.takes_bytes ? c->kernels->byte_rows : 1;
  return row < rows - rows % most ? most : 1;
}

/* Makes `row` number `place` of a tile of `height` prepared rows. */
static inline void compressed_prepare_row(const compressed_step *c, const float *row, void *tile,
                                          int64_t place, int64_t height) {
  const compressed_matrix *m = &c->matrix;
  if (m->takes_bytes) {
    const compressed_panel panel = compressed_panel_at(c, 0);
    if (takes_long_groups(m)) {
      char *groups = (char *)tile + place * compressed_row_bytes(m);
      c->kernels->round_long_groups(&panel, row, m->depth, groups, c->has_dot_product);
    } else {
      c->kernels->round_row(&panel, row, m->depth, (byte_group *)tile + place, height);
    }
    return;
  }
  size_t bytes = (size_t)m->depth * sizeof(float);
  memcpy(tile, row, bytes);
  memset((char *)tile + bytes, 0, (size_t)compressed_row_bytes(m) - bytes);
  c->kernels->prepare_row(m->form, tile, m->blocks, m->block_depth);
}

/* The kernel for a tile of one row, or of the kernels' `byte_rows`. */
static inline compressed_function *compressed_kernel_for(const compressed_step *c, int64_t height) {
  if (!c->matrix.takes_bytes) return c->kernels->gemv[c->matrix.form];
  if (takes_long_groups(&c->matrix)) return c->kernels->multiply_long_groups[c->has_dot_product];
  return (height > 1 ? c->kernels->byte_gemm : c->kernels->byte_gemv)[c->has_dot_product];
}

#endif
