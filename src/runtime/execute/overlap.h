/* A caller's buffers that overlap each other, or the execution's own outputs. Steps write outputs
 * while they still read inputs, so such an input is read from a copy. The exception is a cache
 * whose buffer is also that of its successor, which a step updates in place. If that step runs a
 * nested plan, its child execution sees to the overlap in the same way. */
#ifndef WEFT_RUNTIME_EXECUTE_OVERLAP_H
#define WEFT_RUNTIME_EXECUTE_OVERLAP_H

#include "graph/tensor.h"

typedef struct execution execution;

/* For a new execution. */
void overlap_find_updaters(execution *e);

/* As execution_set_input, for data that may be an output of the last run. */
weft_status overlap_set_input(execution *e, int index, const tensor *input);

/* Fails if `buffer` lies in an output of the last run that the execution owns. */
weft_status overlap_check_output(const execution *e, const void *buffer);

/* Around a run's steps. The second fails if two outputs overlapped, and the third undoes
 * the first, whatever came of the run. */
weft_status overlap_begin_run(execution *e);
weft_status overlap_check_run(const execution *e);
void overlap_end_run(execution *e);

/* Before a step that is `may_update` runs, once it is bound. */
weft_status overlap_begin_update(execution *e, int index);

#endif
