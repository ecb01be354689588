/* Extensions for numerical work.
 *
 * determinant(input [..., N, N]) drops the last two axes. */
#ifndef WEFT_GRAPH_OPS_NUMERICAL_H
#define WEFT_GRAPH_OPS_NUMERICAL_H

#include <stdatomic.h>

#include "graph/graph.h"

/* dft(input [..., N, 2]): the Fourier transform of N complex numbers. The inverse divides by N. */
typedef struct {
  bool inverse;
} dft_options;

/* random(): uniform in [0, 1), or normal with mean 0 and deviation 1. Each run draws new numbers;
 * with a seed, each load of the model draws the same series of them. */
typedef struct {
  data_type type;
  int_list shape; /* may be symbolic */
  bool normal;
  number seed;
  atomic_uint_fast64_t *state; /* made by the shape rule, and no option */
} random_options;

#endif
