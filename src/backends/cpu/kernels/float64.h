/* Kernels on float64, and others that work through it. Element-wise counts are multiples of
 * ELEMENT_RUN, and outputs overlap no input unless that is said. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_FLOAT64_H
#define WEFT_BACKENDS_CPU_KERNELS_FLOAT64_H

#include <stdbool.h>
#include <stdint.h>

#include "graph/op_id.h"

typedef struct {
  op_id op;
  double alpha, beta; /* the options of these names; or clamp's bounds */
} float64_operator;

typedef struct {
  op_id op;            /* OP_DIV, OP_REMAINDER or OP_MOD */
  bool is_signed;      /* else the operands are uint64 */
  bool single_divisor; /* all of them are the same */
} whole_division;

typedef struct {
  const double *scale, *bias; /* each optional, and as long as a row */
  double epsilon;
  bool centres; /* subtracts the mean */
} float64_normalization;

struct float64_kernels {
  /* False if it lacks the operator. A unary one ignores `b`. */
  bool (*map)(const float64_operator *f, double *out, const double *a, const double *b,
              int64_t count);
  /* Divides 64-bit integers, where dividing by 0 gives 0. False, with `out` undefined, if any is
   * beyond 2^50. */
  bool (*divide_wholes)(whole_division how, void *out, const void *a, const void *b, int64_t count);
  void (*divide_int32)(op_id op, int32_t *out, const int32_t *a, const int32_t *b, int64_t count);
  /* The numbers that the reference evaluator draws from `state`, in whole vectors. A uniform one
   * has `bits` bits. */
  void (*draw)(uint64_t state, bool normal, int bits, double *out, int64_t count);

  /* These take a row of any length, and `out` may be `x`. The first gives the sum of
   * e^(x - largest), and the softmax unless `out` is NULL. */
  double (*softmax)(const double *x, double *out, int64_t count, double largest);
  void (*normalize)(const double *x, double *out, int64_t count, const float64_normalization *how);
};

#endif
