/* Combining one axis of a dense tensor on a step's threads: what reductions, normalisation and
 * global pooling share. */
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

/* `t` with `axes` moved to the end. */
tensor axes_last(const tensor *t, int_list axes);

/* Rows up to this long would leave most of a vector idle, so they are made columns. */
enum { SHORT_ROW = 16, SHORT_ROW_BYTES = 8192 };

/* Transposes the first of `rows` short rows, as many as SHORT_ROW_BYTES allows, and gives how many.
 * Their elements have `size` bytes. */
int64_t short_rows_to_columns(const cpu_kernels *kernels, const void *x, int64_t rows,
                              int64_t length, int size, void *out_columns);

typedef struct {
  combine_kind kind;
  axis_split shape;
  const void *x;
  const float *centres; /* as large as `out`; optional, and only for float32 */
  void *out;            /* [outer, inner] */
  void *partials;       /* room for combine_partial_count elements */
  data_type type;       /* float32, or what kernels/typed_combine.h takes */
} axis_combination;

int64_t combine_partial_count(axis_split shape);

void cpu_combine(const step_call *call, const axis_combination *f);

/* The `columns` kernel, except that a sum over a long window is kept in float64. `f` has no
 * centres, and does not accumulate. */
void combine_window(const struct combine_kernels *kernels, combine_kind kind,
                    const column_combination *f);

#endif
