/* Matrix products, C = A x B, one register tile at a time.
 *
 * B is packed into panels a few vectors wide. A is never packed: a tile reads it through a pointer
 * for each row, and its depth may come in segments with pointers of their own, which makes a
 * convolution the same kernel. Each sum runs in order of depth, whatever the tile. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_GEMM_H
#define WEFT_BACKENDS_CPU_KERNELS_GEMM_H

#include "backends/cpu/kernels/gemm_tile.h"

/* `count` tiles, each on the rows after the last one's. */
typedef void gemm_tile_function(const gemm_tile *tile, int64_t count);

/* One row of A against up to GEMV_STREAMS whole panels at once, which keeps memory busy. Panel p is
 * at b + p * b_pitch, and its sums go on from those at c + p * c_pitch. */
typedef void gemv_function(const float *a, int64_t depth, const float *b, int64_t b_pitch,
                           int panels, float *c, int64_t c_pitch);

typedef struct gemm_kernels {
  int vectors;                    /* in the panel that is fastest */
  int rows[GEMM_MAX_VECTORS + 1]; /* the most in a tile, by its vectors; 0 if there is none */
  gemm_tile_function *tiles[GEMM_MAX_VECTORS + 1][GEMM_MAX_ROWS + 1]; /* by vectors and rows */
  /* The tallest tiles again, for a panel that is too deep for the first-level cache; or NULL. */
  gemm_tile_function *deep_tiles[GEMM_MAX_VECTORS + 1];
  /* By rows, those of `vectors` again, for a tile that has a `stream_end`; or NULL. */
  gemm_tile_function *stream_tiles[GEMM_MAX_ROWS + 1];
  gemv_function *gemv; /* for panels of `vectors` */
  /* The same for one vector of a panel whose rows are `width` floats apart. */
  void (*gemv_vector)(const float *a, int64_t depth, const float *b, int64_t width, float *c);
  void (*add_row)(const float *part, float *c, int64_t columns); /* in whole vectors */
  /* Several groups of a convolution side by side in one vector. `depth` is the channels in a group,
   * in and out, and divides the vector into several; each column multiplies its own group's part of
   * A. It takes any number of rows and up to NARROW_MAX_TAPS segments, starts from `bias`, and has
   * no residual. `prefetch_step` is the usual distance between rows of A. */
  void (*narrow_groups)(const gemm_tile *tile, int64_t rows);
  /* Copies `depth` x `columns` floats, which may be unaligned, into rows of `width`, a multiple of
   * the vector's, that are `pitch` apart. The rest of each row becomes 0. */
  void (*pack)(const void *from, int64_t depth_stride, int64_t column_stride, int64_t depth,
               int64_t columns, float *panel, int64_t width, int64_t pitch);
} gemm_kernels;

#endif
