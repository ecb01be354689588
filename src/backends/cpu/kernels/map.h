/* Element-wise operators on rectangles of floats. A truth value is 1 or 0, and any operand that is
 * not 0 is true. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_MAP_H
#define WEFT_BACKENDS_CPU_KERNELS_MAP_H

#include "graph/data_type.h"
#include "graph/op_id.h"

typedef struct {
  int64_t rows, columns;
  float *out; /* may be one of the operands */
  int64_t out_stride;
  const float *in[3];
  int64_t in_strides[3];
  float alpha, beta; /* the options of these names; or clamp's bounds */
} map_args;

typedef void map_function(const map_args *args);

typedef struct map_kernels {
  map_function *operators[OP_COUNT];
  map_function *multiply_add;      /* x * y + z, rounded twice as the two operators would */
  map_function *scale_shift;       /* multiply_add by alpha and beta, with the same rounding */
  map_function *scaled_hard_swish; /* hardSwish, and then scale_shift */
  /* Gives the float that a cast to the type would hold. Integers' limits come as the bounds. */
  map_function *casts[DATA_TYPE_COUNT];
  /* A run of `count` elements of a type of 8 bits or more, `stride` apart, to dense floats. */
  void (*load)(data_type type, const void *from, int64_t stride, int64_t count, float *to);
  /* Floats to a dense run of a type that `casts` has. Those for an integer type fit it. */
  void (*store)(data_type type, const float *from, int64_t count, void *to);
} map_kernels;

#endif
