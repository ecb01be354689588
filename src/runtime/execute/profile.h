/* Timing steps, those of nested executions too, and going through the results. */
#ifndef WEFT_RUNTIME_EXECUTE_PROFILE_H
#define WEFT_RUNTIME_EXECUTE_PROFILE_H

#include "backends/step.h"

typedef struct execution execution;

/* What a step cost in the last run that was profiled, summed over the times that it ran. */
typedef struct {
  const step_call *call;
  int index, depth; /* its place in its plan, and how many steps it lies inside */
  int64_t runs, tasks;
  double seconds, flops;
  double own_seconds; /* without those of the steps inside it */
  /* By system_seconds. Nested steps are laid end to end from where the step around them began. */
  double start;
} step_cost;

typedef void step_cost_visitor(void *context, const step_cost *cost);

/* Shows each step of a root that ran, and after it those inside it. */
void profile_visit(const execution *e, step_cost_visitor *visit, void *context);

/* One step, whether it ran or not. */
step_cost profile_of_step(const execution *e, int index);

/* Runs a step that is bound and has its addresses, and adds to its cost. */
weft_status profile_run_step(execution *e, int index);

#endif
