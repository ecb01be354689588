/* Values that a loop carries from one run of its body to the next, without copying them.
 *
 * Each has a store of two blocks. A run reads one and writes the other, and they change places. If
 * the value is made by a chain of steps that each change a part of it or add to its end, those work
 * in the block where it lies. A chain may hold inner loops, and begin with a step that runs a
 * nested plan. Their executions then get the same store. Memory outside the store is never written.
 */
#ifndef WEFT_RUNTIME_EXECUTE_CARRY_H
#define WEFT_RUNTIME_EXECUTE_CARRY_H

#include "backends/step.h"
#include "runtime/execute/carried_store.h"

typedef struct execution execution;

/* Before a child's first run. After each, the output lies in the store's `block`, or else it is the
 * input's own data. */
void carry_attach(execution *e, int input, int output, carried_store *store);

/* Before a loop: gives each block the part that it had last time, so that neither has to grow. */
void carry_rewind(carried_store *store);

/* For the running step, before it runs `child`, whose outputs are its own. */
void carry_hand_down(const step_call *call, execution *child);

/* The store of the chain that an output of the running step is in, or NULL. */
carried_store *carry_outer_store(const step_call *call, int index);

/* An output of the running step that is in a chain is `result` where that lies. It has its size. */
void carry_take_back(const step_call *call, int index, const tensor *result);

/* Before a step of a chain runs, once it is bound: gives its output an address. */
weft_status carry_begin_step(execution *e, int index);

/* Where a run writes a carried output. NULL if memory ran out. */
void *carry_output_memory(execution *e, int index, size_t bytes);

/* After the steps: brings a carried output, which has its shape and data, into its store. */
weft_status carry_finish_output(execution *e, int index);

#endif
