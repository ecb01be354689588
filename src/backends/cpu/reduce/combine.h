/* Combining one axis of dense floats on a step's threads: what reductions, normalisation and global
 * pooling share. */
#ifndef WEFT_BACKENDS_CPU_REDUCE_COMBINE_H
#define WEFT_BACKENDS_CPU_REDUCE_COMBINE_H

#include "backends/cpu/common/cpu.h"
#include "backends/cpu/kernels/combine.h"

/* A dense tensor seen as three axes, of which the middle one is worked on. */
typedef struct {
  int64_t outer, count, inner;
} axis_split;

static inline axis_split split_at(const tensor *t, int begin, int end) {
  return (axis_split){tensor_span(t, 0, begin), tensor_span(t, begin, end),
                      tensor_span(t, end, t->rank)};
}

/* The last run of neighbouring axes of `t` that are among `axes`, where axes of size 1 never break
 * a run. They then get size 1, so the next call gives the run before. With none, `count` is 1. */
axis_split split_take_last(tensor *t, int_list axes);

typedef struct {
  combine_kind kind;
  axis_split shape;
  const float *x;
  const float *centres; /* as large as `out`; optional */
  float *out;           /* [outer, inner] */
  float *partials;      /* room for combine_partial_count floats */
} axis_combination;

int64_t combine_partial_count(axis_split shape);

void cpu_combine(const step_call *call, const axis_combination *f);

/* The `columns` kernel, except that a sum over a long window is kept in float64. `f` has no
 * centres, and does not accumulate. */
void combine_window(const struct combine_kernels *kernels, combine_kind kind,
                    const column_combination *f);

#endif
