/* Kernels that combine many floats into one. NaN passes through all of them. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_COMBINE_H
#define WEFT_BACKENDS_CPU_KERNELS_COMBINE_H

#include <stdbool.h>
#include <stdint.h>

typedef enum {
  COMBINE_SUM,
  COMBINE_ABS,    /* the sum of |x| */
  COMBINE_SQUARE, /* the sum of (x - centre)^2 */
  COMBINE_EXP,    /* the sum of e^(x - centre), where no x is above the centre */
  COMBINE_MAX,
  COMBINE_MIN,
  COMBINE_PRODUCT,
  COMBINE_KINDS
} combine_kind;

/* The kind that combines results of `kind`. */
static inline combine_kind combine_of_parts(combine_kind kind) {
  return kind < COMBINE_MAX ? COMBINE_SUM : kind;
}

enum { COMBINE_WINDOW_AXES = 3 };

/* Combines a window of rows, each of `width` elements, into one row, `repeats` times over. */
typedef struct {
  const void *x;
  const float *centres; /* one for each column; NULL stands for 0 */
  void *out;
  int64_t width, counts[COMBINE_WINDOW_AXES], strides[COMBINE_WINDOW_AXES];
  int64_t repeats, x_step, out_step;
  float factor;     /* multiplies the result */
  bool accumulates; /* `out` holds a result to go on from */
} column_combination;

struct combine_kernels {
  float (*row[COMBINE_KINDS])(const float *x, int64_t count, float centre);
  void (*columns[COMBINE_KINDS])(const column_combination *f);
  /* The place of the first or last element that is `wanted`, which may be NaN and is there. */
  int64_t (*find_in_row)(const float *x, int64_t count, float wanted, bool last);
  void (*find_in_columns)(const float *x, int32_t rows, int64_t stride, int64_t width,
                          const float *wanted, bool last, int32_t *out_rows);
  /* One step of running sums. `carries`, in whole vectors, keeps what rounding has lost so far. */
  void (*add_rows)(const float *totals, const float *x, float *carries, float *out, int64_t count);
  void (*divide)(float *x, int64_t count, float divisor);
  void (*square_roots)(float *x, int64_t count);
};

#endif
