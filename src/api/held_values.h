/* What an execution keeps for inputs and outputs that are not plain tensors of numbers: copies of
 * the caller's values, as the tensors that the graph takes, and views of the results. */
#ifndef WEFT_API_HELD_VALUES_H
#define WEFT_API_HELD_VALUES_H

#include "runtime/execute/execution.h"
#include "weftnn/value.h"

typedef struct held_values held_values;

/* Gives NULL if the graph has no such input or output. Optional inputs are set to have no value. */
weft_status held_values_create(const graph *g, execution *e, held_values **out_held);
void held_values_destroy(held_values *held);

/* For a port_needs_holding input. */
weft_status held_values_set_input(held_values *held, execution *e, int index,
                                  const weft_value *given);

/* After a run: gives the outputs their own copies of their text, which may lie in an input's. */
weft_status held_values_end_run(held_values *held, const execution *e);

/* For an output that has a form, after a run that succeeded. */
weft_status held_values_output(held_values *held, const execution *e, int index,
                               weft_value *out_value);

#endif
