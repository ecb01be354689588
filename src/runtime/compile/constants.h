/* Keeping the constants that steps read as they are stored. One that has to be copied is copied
 * once for the model, however many branches and variants read it. */
#ifndef WEFT_RUNTIME_COMPILE_CONSTANTS_H
#define WEFT_RUNTIME_COMPILE_CONSTANTS_H

#include "runtime/compile/plan_types.h"

/* `reader` is NULL for an output of the graph. */
bool constant_needs_alignment(const value *v, const step *reader);

/* Sets the buffer's `data`, by the time that the plan's weights are packed. The buffer must not
 * move until then. The graph records a failure. */
void constant_keep(plan *p, plan_buffer *b);

/* Keeps a constant that plans compiled during a run will read. */
void constant_keep_for_later(graph *g, value *v, const plan_options *options);

#endif
