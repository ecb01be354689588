/* Makes 16-bit sums of byte products exact from the input's side, for weights that are too large
 * for kernels/int8_guard.h to do so cheaply.
 *
 * A lane that adds up inputs of 256 or less in all, each times an int8, fits int16. The inputs that
 * follow a ReLU are mostly small, so a copy of each row leaves out the few units that would break
 * this, and lists them. The kernel multiplies those apart. */
#ifndef WEFT_BACKENDS_CPU_PRODUCT_INT8_LIMITS_H
#define WEFT_BACKENDS_CPU_PRODUCT_INT8_LIMITS_H

#include <stddef.h>

#include "backends/cpu/kernels/int8_gemm.h"

/* Deeper rows would take too much scratch. */
enum { MOST_LIMITED_UNITS = 2048 };

/* The start of a block's scratch. */
typedef struct {
  int64_t run;       /* as in int8_panel */
  moved_unit *moved; /* in order of rows */
  int32_t starts[];  /* of each row's moved units, and then the end of the last one's */
} limited_rows;

size_t limited_rows_bytes(int64_t rows, int64_t units);

/* Copies the rows at `a`, and points `a` at the copies, whose units lie together. The `places` come
 * in contiguous ranges of RUN_MULTIPLE. */
void limit_rows(const uint8_t **a, int64_t rows, const int64_t *places, int64_t units,
                limited_rows *out_rows);

#endif
