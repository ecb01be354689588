/* Moving a caller's work between root executions of two plans that have the same ports. */
#ifndef WEFT_RUNTIME_EXECUTE_HANDOVER_H
#define WEFT_RUNTIME_EXECUTE_HANDOVER_H

#include "runtime/execute/execution.h"

/* The input as the next run would see it: absent if it is not set, and NULL if it is a blank state,
 * whose shape will follow the others. */
const tensor *handover_input(const execution *e, int index);

/* The output that is tied to an input, or -1. */
int handover_tied_output(const execution *e, int input);

/* Gives `to` the inputs, output buffers, ties, states and settings of `from`, which keeps them too.
 * Inputs may lie in the memory of `from`. */
weft_status handover_copy(execution *to, const execution *from);

/* Moves a cancellation that no run has seen yet. */
void handover_cancellation(execution *to, execution *from);

/* Fails as a run would if the inputs' shapes do not fit the plan. */
weft_status handover_check_inputs(execution *e);

#endif
