/* Combining many integers or float64s into one. Integers wrap, and NaN passes through. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_TYPED_COMBINE_H
#define WEFT_BACKENDS_CPU_KERNELS_TYPED_COMBINE_H

#include "backends/cpu/kernels/combine.h"
#include "graph/data_type.h"

/* `repeats` blocks of `count` rows, each of which becomes one row of `width` elements. Distances
 * are in elements, and the results follow each other. */
typedef struct {
  combine_kind kind; /* not COMBINE_EXP; below 32 bits, only COMBINE_MAX and COMBINE_MIN */
  data_type type;
  const void *x;
  void *out;
  int64_t repeats, x_step, count, stride, width;
  /* Results to go on from, or NULL. It may be `out`, and is for one block whose stride is not 1. */
  const void *start;
  bool is_columns; /* even if the stride is 1 */
} typed_combination;

struct typed_combine_kernels {
  void (*combine)(const typed_combination *f);
};

#endif
