/* Which steps a run can skip, because only outputs that it is not asked for need them. They are
 * still bound and keep their buffers, so another choice of outputs costs one walk over the steps.
 *
 * Any later step may use the sizes that a step defines, so such a step is skipped only along with
 * all that follow it. */
#ifndef WEFT_RUNTIME_EXECUTE_DEMAND_H
#define WEFT_RUNTIME_EXECUTE_DEMAND_H

#include "runtime/execute/execution_state.h"

/* Has `to` ask for the outputs that `from` does. */
void demand_copy(execution *to, const execution *from);

/* After a change to the outputs that are asked for, or to the ties. */
void demand_update(execution *e);

#endif
