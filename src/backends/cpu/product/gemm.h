/* The loops around the GEMM kernels: a block of float rows against packed panels, cut to fit the
 * caches. */
#ifndef WEFT_BACKENDS_CPU_PRODUCT_GEMM_H
#define WEFT_BACKENDS_CPU_PRODUCT_GEMM_H

#include "backends/cpu/common/cpu.h"
#include "backends/cpu/product/epilogue.h"
#include "backends/cpu/product/split.h"
#include "backends/cpu/product/weights.h"

/* Some rows of A against some panels of one packed matrix. */
typedef struct {
  const weight_layout *layout;
  const float *matrix, *bias; /* `bias` is padded to whole vectors */
  int64_t first_panel, end_panel;
  const float *const *a; /* segment s of row r is at a[s * rows + r] + a_offset */
  int64_t rows, segments;
  float *c; /* the block's first row, at the matrix's first column */
  int64_t c_stride;
  bool accumulate; /* add to C, rather than to the matrix's bias */
  /* If set, the step whose epilogue applies, and where `c` is in its output. */
  const step_call *call;
  int64_t row, column;
  float *scratch; /* for the epilogue's program */
  int64_t a_offset;
  bool a_is_cold; /* its rows follow each other, and are probably in no core's own cache */
  /* If set, the tiles fetch this in place of the next panel. It is `compression` times smaller. */
  const char *next;
  int64_t compression;
  const char *stream_end; /* if set, the panels are read in order, as a stream (streaming.h) */
} gemm_block;

/* A product no deeper than this writes each element once, when it is complete. */
enum { GEMM_BLOCK_DEPTH = 768 };

/* A deeper one adds up the sums of such slices of its depth: in float32 up to this depth, and
 * beyond it, where their own rounding would show, in float64. */
enum { GEMM_FLOAT_DEPTH = 128 * GEMM_BLOCK_DEPTH };

void gemm_run_block(const gemm_block *block);

/* Whether a block with this layout may have a `stream_end`. */
static inline bool gemm_can_stream(const weight_layout *w) {
  return w->kernels->stream_tiles[1] && w->width == w->kernels->vectors * w->lanes;
}

/* The rows of the tallest tile for a panel of this width. */
int gemm_tile_height(const weight_layout *layout, int64_t width);

/* Runs `rows` rows through the tiles of one panel. `tile` has all else, for the first row, and
 * moves on past the last. */
void gemm_run_rows(const weight_layout *layout, gemm_tile *tile, int64_t rows);

/* Adds the products of one segment to C, for `rows` rows. A deep sum is added in slices, each
 * rounded apart, which keeps its error small. */
void gemm_add_rows(const weight_layout *layout, gemm_tile tile, int64_t rows);

/* gemm_run_rows for the rows of the tallest tile. */
void gemm_run_one_tile(const weight_layout *layout, gemm_tile *tile);

/* The `prefetch_step` with which the tiles of `rows` rows fetch one panel between them. */
int64_t gemm_prefetch_step(const weight_layout *layout, int64_t width, int64_t rows);

/* One row against vectors `first` to `end` - 1 of the matrix's columns, in place of the block's
 * panels, with the very results of gemm_run_block. It lets more threads share a narrow matrix. The
 * depth is one segment of at most GEMM_FLOAT_DEPTH, and C is not the residual. */
void gemm_run_vectors(const gemm_block *block, int64_t first, int64_t end);

/* What it costs to run `batches` products with this layout, each of so many rows. */
product_work gemm_work(const weight_layout *layout, int64_t batches, int64_t rows);

/* With one row and fewer panels than threads, some threads would have nothing to do. The work then
 * counts single vectors of columns as its panels, and this gives true. */
bool gemm_share_vectors(const step_call *call, const weight_layout *layout, product_work *work);

/* Whether an input of this size has left the second-level cache by the time that it is read. */
static inline bool gemm_is_cold(const tensor *input) {
  return tensor_bytes(input) > 768 * 1024;
}

#endif
