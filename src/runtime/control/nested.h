/* What the steps that run other plans share. */
#ifndef WEFT_RUNTIME_CONTROL_NESTED_H
#define WEFT_RUNTIME_CONTROL_NESTED_H

#include "graph/ops/control.h"
#include "runtime/execute/execution.h"

/* Reads a condition, which must have one element. */
weft_status nested_condition(const tensor *condition, bool *out_holds);

/* Makes a copy of `source` the step's output. */
weft_status nested_copy_output(step_call *call, int index, const tensor *source);

/* Runs `child`, an execution of `p`, on `inputs`, which are the last of the step's. Its outputs
 * become the step's. */
weft_status nested_run(step_call *call, const plan *p, execution *child, const tensor *inputs);

#endif
