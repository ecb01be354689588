/* Weights that stay compressed in memory, in panels as wide as the float GEMM's fastest.
 *
 * A panel of 16-bit floats is rows of its width. One of 4- or 8-bit levels is a run of blocks, each
 * with, for every column: a float scale; then an unsigned byte for the zero point, unless all share
 * one; then, row after row, a 32-bit word that holds its next few levels: one in each byte, and if
 * they have 4 bits, four more in the bytes' high halves. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_COMPRESSED_PANEL_H
#define WEFT_BACKENDS_CPU_KERNELS_COMPRESSED_PANEL_H

#include <stdbool.h>
#include <stdint.h>

#include "backends/cpu/kernels/sum_ending.h"

typedef enum {
  STORED_4_BITS,
  STORED_8_BITS,
  STORED_FLOAT16,
  STORED_BFLOAT16,
  STORED_FORMS
} stored_form;

/* A block's depth is a multiple of BLOCK_MULTIPLE. */
enum { BLOCK_MULTIPLE = 8, MOST_PANEL_WIDTH = 64 };

typedef struct {
  const char *data;
  int64_t blocks, block_depth;
  const uint8_t *shared_zeros; /* a row of the zero point, if all share one; else NULL */
  const char *stream_end; /* if set, whole panels are read in order up to here, as in stream.h */
} compressed_panel;

/* What a block has for each column before its levels. */
static inline int64_t block_header_bytes(bool shares_zero) {
  return (int64_t)sizeof(float) + !shares_zero;
}

/* A range of a row of activations, rounded to bytes. It lies within one block. */
enum { MOST_GROUP_DEPTH = 16 };

typedef struct {
  int8_t levels[MOST_GROUP_DEPTH];
  float scale, sum; /* `sum` is the levels' */
  int32_t start;    /* of each sum; it takes away a zero point that all columns share */
} byte_group;

static inline int64_t group_depth_of(int64_t block_depth) {
  int64_t power = block_depth & -block_depth;
  return power < MOST_GROUP_DEPTH ? power : MOST_GROUP_DEPTH;
}

/* The same for 8-bit weights, whose sums are too quickly made to be scaled that often. */
enum { MOST_LONG_GROUP_DEPTH = 128, LEAST_LONG_GROUP_ROOM = 16 };

typedef struct {
  float scale, sum; /* `sum` is that of the rounded activations */
  int32_t start;    /* of each integer sum; it takes away a zero point that all columns share */
  int32_t padding;
  int8_t levels[];
} long_group;

static inline int64_t long_group_depth_of(int64_t block_depth) {
  int64_t power = block_depth & -block_depth;
  return power < MOST_LONG_GROUP_DEPTH ? power : MOST_LONG_GROUP_DEPTH;
}

static inline int64_t long_group_bytes(int64_t depth) {
  return (int64_t)sizeof(long_group) +
         (depth < LEAST_LONG_GROUP_ROOM ? LEAST_LONG_GROUP_ROOM : depth);
}

enum { WHOLE_PANEL = -1 };

/* Some rows of the product of a panel. */
typedef struct {
  const void *rows;  /* as they were prepared */
  const float *bias; /* or NULL */
  float *c;
  int64_t c_stride, columns;
  int vector; /* WHOLE_PANEL; or, for a single row, the one vector of columns that `c` is for */
  const sum_ending *ending;  /* or NULL */
  int64_t height, row_bytes; /* for rows of long groups */
} compressed_tile;

typedef void compressed_function(const compressed_panel *panel, const compressed_tile *tile);

enum { SHORT_TILE_ROWS = 4, TALL_TILE_ROWS = 6 };

/* Some rows of A against a panel of 16-bit floats. It rounds just as a gemm_tile does. */
typedef struct {
  const float *const *a;
  int64_t a_offset, rows, depth;
  const char *b;
  const float *bias; /* for the whole width; NULL to add the sums to C */
  float *c;
  int64_t c_stride, columns;
  float *widened; /* if the rows are more than SHORT_TILE_ROWS, gets the panel as floats */
  const sum_ending *ending; /* or NULL */
  const char *stream_end;   /* as in a compressed_panel */
} half_tile;

#endif
