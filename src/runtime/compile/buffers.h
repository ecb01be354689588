/* Giving each value that a plan's steps use a buffer, with its lifetime. */
#ifndef WEFT_RUNTIME_COMPILE_BUFFERS_H
#define WEFT_RUNTIME_COMPILE_BUFFERS_H

#include "runtime/compile/plan_types.h"
#include "runtime/compile/value_notes.h"

/* Fills in the plan's `buffers`, and their indices in its steps and outputs. */
weft_status buffers_assign(plan *p, value_notes *notes);

/* How many buffers are first used before step `index`. They come first in the plan. */
int buffers_before(const plan *p, int index);

#endif
