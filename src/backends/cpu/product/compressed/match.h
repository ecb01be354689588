/* Finding weights in a graph that can be held in 4, 8 or 16 bits. */
#ifndef WEFT_BACKENDS_CPU_PRODUCT_COMPRESSED_MATCH_H
#define WEFT_BACKENDS_CPU_PRODUCT_COMPRESSED_MATCH_H

#include "backends/cpu/kernels/compressed.h"
#include "backends/cpu/kernels/halves.h"
#include "backends/cpu/kernels/kernels.h"
#include "backends/lowering.h"
#include "base/integer.h"
#include "graph/graph.h"

/* The float kernels take the depth in slices of about this much. */
enum { SLICE_DEPTH = 384 };

typedef struct {
  const node *node;
  stored_form form;
  const value *levels, *scales, *zeros; /* the last two are NULL for 16-bit floats */
  int64_t offset;                       /* in `levels`; 0 unless those are float32 */
  int64_t depth, columns;
  int64_t depth_stride, column_stride; /* in `levels` */
  int64_t blocks, block_depth;         /* which may reach past the depth */
  int64_t block_stride, scale_stride;  /* in `scales`: along the depth, and across it */
  int64_t columns_per_scale;
  int zero_stride;  /* 1 if there is a zero point for each scale, 0 if one for all */
  bool takes_bytes; /* whether the other operand is rounded to 8 bits */
} compressed_matrix;

static inline half_format compressed_half_format(const compressed_matrix *m) {
  if (m->form < STORED_FLOAT16) return NO_HALF;
  return m->form == STORED_FLOAT16 ? HALF_FLOAT16 : HALF_BFLOAT16;
}

/* For a matrix without blocks of its own: the depth, cut evenly into some of about a slice. */
static inline int64_t even_block_depth(int64_t depth) {
  return round_up(ceil_div(depth, ceil_div(depth, SLICE_DEPTH)), BLOCK_MULTIPLE);
}

/* So many blocks are expanded at a time. */
static inline int64_t blocks_in_slice(const compressed_matrix *m) {
  return ceil_div(m->blocks, ceil_div(m->depth, SLICE_DEPTH));
}

bool match_compressed_product(graph *g, const node *n, compressed_matrix *out_matrix);

/* A matmul by a large float32 constant whose every element is exactly a bfloat16, or a float16, as
 * in a model that was trained so. This reads the elements, up to the first that fits neither. */
bool match_widened_product(const lowering *l, const node *n, compressed_matrix *out_matrix);

#endif
