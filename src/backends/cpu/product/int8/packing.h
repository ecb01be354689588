/* How the weights of an integer product are laid out for kernels/int8_gemm.h. */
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
packed_columns packing_columns(const step *s, const packing *g);

static inline char *packing_panel(const packed_columns *columns, const packing *g, int64_t group,
                                  int64_t panel) {
  return (char *)columns->weights + (group * g->panels.panels + panel) * g->panel_bytes;
}

/* A step kind's `pack`. */
void packing_fill(const step *s, int part);

/* A convolution's options; for a matmul, those of a pointwise one. */
const conv_options *product_window(const int8_product *p, const void *options);

#endif
