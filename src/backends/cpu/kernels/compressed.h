/* Weights that stay compressed in memory, in panels as wide as the float GEMM's fastest.
 *
 * A panel of 16-bit floats is rows of its width. One of 4- or 8-bit levels is a run of blocks, each
 * with, for every column: a float scale; then an unsigned byte for the zero point; then, row after
 * row, a 32-bit word that holds its next few levels, the first in the lowest bits. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_COMPRESSED_H
#define WEFT_BACKENDS_CPU_KERNELS_COMPRESSED_H

#include <stdint.h>

typedef enum {
  STORED_4_BITS,
  STORED_8_BITS,
  STORED_FLOAT16,
  STORED_BFLOAT16,
  STORED_FORMS
} stored_form;

/* A block's depth is a multiple of BLOCK_MULTIPLE. */
enum { BLOCK_MULTIPLE = 8, BLOCK_HEADER_BYTES = 5 };

typedef struct {
  const char *data;
  int64_t blocks, block_depth;
} compressed_panel;

struct compressed_kernels {
  int width;
  /* Writes rows of `width` floats, exactly as dequantizeLinear or cast would. */
  void (*expand[STORED_FORMS])(const compressed_panel *panel, float *out);
  /* Turns a row of `depth` floats, which are followed by zeros up to the panel's depth, into what
   * `gemv` takes, in place. That needs room for one more float for each block. */
  void (*prepare_row)(stored_form form, float *row, int64_t blocks, int64_t block_depth);
  /* Adds the row times the panel to `width` sums. */
  void (*gemv[STORED_FORMS])(const compressed_panel *panel, const float *row, float *sums);
};

#endif
