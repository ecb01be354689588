/* Neighbouring steps on large channels-last images run together, a band of rows at a time. The
 * images between them then never exist whole, and their bands stay in the second-level cache. */
#ifndef WEFT_BACKENDS_CPU_SCHEDULE_BANDS_H
#define WEFT_BACKENDS_CPU_SCHEDULE_BANDS_H

#include "backends/cpu/parallel/tasks.h"
#include "graph/ops/window.h"

/* Output row y reads `span` input rows from y * stride - top on. */
typedef struct {
  const value *input; /* NULL if the step can only be the first of those that run together */
  int64_t span, stride, top;
  int64_t least_rows; /* the fewest that are worth making at a time */
} band_reach;

/* A kind of step that can make some rows of its output from some rows of its first input. */
typedef struct {
  step_kind base;
  /* False if this step cannot. Its options are static. */
  bool (*reach)(const step *s, band_reach *out_reach);
  /* What `run` does before any row. Optional. */
  void (*start)(step_call *call);
  /* Its context is the step_call. Rows are numbered through all images, and a range is within one.
   */
  range_function *run_rows;
} band_kind;

extern const band_kind conv_kind, depthwise_kind, elementwise_kind, expansion_kind, pooling_kind;

/* Makes one step of the two that were added last, if that pays. */
void bands_join_last_steps(lowering *l);

#endif
