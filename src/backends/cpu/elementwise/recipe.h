/* How one element-wise node that float32 cannot carry is made of kernels: those on integers, bool
 * and float64, the casts between any types, and `where`. */
#ifndef WEFT_BACKENDS_CPU_ELEMENTWISE_RECIPE_H
#define WEFT_BACKENDS_CPU_ELEMENTWISE_RECIPE_H

#include "backends/cpu/elementwise/typed_map.h"
#include "backends/cpu/kernels/float64.h"

/* It is the context of its function's runs. */
typedef struct {
  typed_function *function;
  data_type type, result; /* the first is that of the operands that are not conditions */
  float64_operator how;   /* its `op` is set for any type */
  binary_kernel *kernel;
  int64_t bounds[2]; /* each holds one element of `type` */
  int cycles;        /* roughly, for an element, beyond moving it */
} recipe;

/* Leaves `function` NULL if there is none. */
recipe recipe_of(const cpu_kernels *kernels, const node *n);

#endif
