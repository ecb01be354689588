/* Extensions for numerical work.
 *
 * determinant(input [..., N, N]) drops the last two axes. inverse(input [..., N, N]) keeps them,
 * and gives infinities or NaN for a singular matrix. */
#ifndef WEFT_GRAPH_OPS_NUMERICAL_H
#define WEFT_GRAPH_OPS_NUMERICAL_H

#include <stdatomic.h>

#include "graph/graph.h"

/* dft(input [..., N, 1 or 2], window [L]): the Fourier transform of N real or complex numbers, as
 * [..., N, 2]. The inverse divides by N.
 *
 * With the optional window, the input is [B, N, 1 or 2]. Each frame of L numbers is multiplied by
 * the window and transformed, which gives [B, frames, L, 2]. */
enum { DFT_WINDOW = 1 };

typedef struct {
  bool inverse;   /* not with a window, nor one-sided */
  bool one_sided; /* a real input gives only results 0 to half its length */
  dim step;       /* from one frame to the next; may be symbolic */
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
