/* Compiling a graph into a plan. */
#ifndef WEFT_RUNTIME_COMPILE_PLAN_H
#define WEFT_RUNTIME_COMPILE_PLAN_H

#include "runtime/compile/plan_types.h"

/* Optimises `g` in place and compiles it. The graph and the devices must outlive the plan. */
weft_status plan_build(graph *g, const plan_options *options, plan **out_plan);

/* The same for a model's main graph, with `lower_control` filled in. It is defined in
 * runtime/control, which lies above the rest of the runtime and so may know those steps. */
weft_status plan_compile(graph *g, const plan_options *options, plan **out_plan);

void plan_destroy(plan *p);

/* Whether the step runs on the reference evaluator. */
bool plan_step_is_reference(const step *s);

#endif
