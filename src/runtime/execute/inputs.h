/* An execution's inputs: taking them, and giving their sizes to the symbols. */
#ifndef WEFT_RUNTIME_EXECUTE_INPUTS_H
#define WEFT_RUNTIME_EXECUTE_INPUTS_H

#include "runtime/execute/execution_state.h"

/* Fails unless `input` has the type, rank and fixed sizes that the graph declares. */
weft_status inputs_check(const graph *g, int index, const tensor *input);

/* Takes one that has passed the check. */
void inputs_take(execution *e, int index, const tensor *input);

/* Has steps read an input at another address. Input i has buffer i. */
static inline void inputs_read_at(execution *e, int index, void *data) {
  e->inputs[index].data = e->buffers[index].address = data;
}

/* Gives the inputs' symbols their values, unless they have them. */
weft_status inputs_bind(execution *e);

#endif
