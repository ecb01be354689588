/* The loops around the GEMM kernels: blocking for the caches, and the split between threads. */
#ifndef WEFT_BACKENDS_CPU_PRODUCT_GEMM_H
#define WEFT_BACKENDS_CPU_PRODUCT_GEMM_H

#include "backends/cpu/product/epilogue.h"
#include "backends/cpu/product/weights.h"

/* Some rows of A against some panels of one packed matrix. */
typedef struct {
  const weight_layout *layout;
  const float *matrix;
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
} gemm_block;

/* A product no deeper than this writes each element once, when it is complete. */
enum { GEMM_BLOCK_DEPTH = 768 };

/* A deeper one adds up the sums of such slices of its depth: in float32 up to this depth, and
 * beyond it, where their own rounding would show, in float64. */
enum { GEMM_FLOAT_DEPTH = 128 * GEMM_BLOCK_DEPTH };

void gemm_run_block(const gemm_block *block);

/* The rows of the tallest tile for a panel of this width. */
int gemm_tile_height(const weight_layout *layout, int64_t width);

/* Runs `rows` rows through the tiles of one panel. `tile` has all else, for the first row, and
 * moves on past the last. */
void gemm_run_rows(const weight_layout *layout, gemm_tile *tile, int64_t rows);

/* The same for the rows of the tallest tile. */
void gemm_run_one_tile(const weight_layout *layout, gemm_tile *tile);

/* The `prefetch_step` with which the tiles of `rows` rows fetch one panel between them. */
int64_t gemm_prefetch_step(const weight_layout *layout, int64_t width, int64_t rows);

/* How `batches` products of one shape are cut into blocks, each a task. */
typedef struct {
  int64_t rows, panels;
  int64_t row_blocks, column_blocks, tasks;
  int64_t most_rows; /* in a block */
} gemm_split;

static inline gemm_split gemm_split_into(int64_t batches, int64_t rows, int64_t panels,
                                         int64_t row_blocks, int64_t column_blocks) {
  return (gemm_split){rows,
                      panels,
                      row_blocks,
                      column_blocks,
                      batches * row_blocks * column_blocks,
                      ceil_div(rows, row_blocks)};
}

gemm_split gemm_split_of(const step_call *call, const weight_layout *layout, int64_t batches,
                         int64_t rows);

/* Whether an input of this size has left the second-level cache by the time that it is read. */
static inline bool gemm_is_cold(const tensor *input) {
  return tensor_bytes(input) > 768 * 1024;
}

typedef struct {
  int64_t batch, row;
} gemm_origin;

/* Sets the block's panels and its number of rows, and gives where it starts. */
gemm_origin gemm_split_task(const gemm_split *split, int64_t task, gemm_block *block);

#endif
