/* How the weights of an int8 product are laid out for kernels/int8_gemm.h. */
#ifndef WEFT_BACKENDS_CPU_PRODUCT_INT8_PACKING_H
#define WEFT_BACKENDS_CPU_PRODUCT_INT8_PACKING_H

#include "backends/cpu/product/int8/step.h"
#include "backends/cpu/product/weights.h"
#include "graph/ops/window.h"

typedef struct {
  weight_layout panels; /* its depth is in units */
  int64_t element_size; /* inside a unit */
  int64_t taps;         /* in a segment: one, or a whole row of the window */
  int64_t segments, units;
  int64_t panel_bytes; /* with any guard; a narrower last panel has the same room */
} packing;

/* Panels of `units` units, as wide as suits the kernels and the columns. */
weight_layout packing_layout(const cpu_kernels *kernels, int64_t units, int64_t columns);

/* A panel's tile, still without its sums and rows. */
sum_tile int8_tile(const packed_columns *columns, const weight_layout *w, int64_t group,
                   int64_t panel, float input_scale);

packing packing_of(const step *s);
/* The packed weights are each column's sum, padded as in packed_columns, and then the panels. */
static inline int64_t packing_panel_offset(const int8_step *q, const packing *g, int64_t group,
                                           int64_t panel) {
  const int64_t sums =
      round_up(q->groups * q->padded_columns * (int64_t)sizeof(int32_t), MEMORY_ALIGNMENT);
  return sums + (group * g->panels.panels + panel) * g->panel_bytes;
}

/* Chooses the form of the units, and asks for the weights in it. */
void packing_request(lowering *l, step *s);

/* A convolution's options; for a matmul, those of a pointwise one. */
const conv_options *product_window(const int8_product *p, const void *options);

#endif
