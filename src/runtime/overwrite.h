/* A step that can work in place takes over the buffer of an input that nothing reads later. Its
 * writes then meet lines that its reads have just brought into the cache. */
#ifndef WEFT_RUNTIME_OVERWRITE_H
#define WEFT_RUNTIME_OVERWRITE_H

#include "runtime/plan.h"

/* For each value's id, the last step that reads it, or the number of steps for a graph's output.
 * The caller frees it. NULL if memory ran out. */
int *overwrite_find_last_readers(const plan *p);

/* The input whose buffer output 0 of step `index` can take, or -1. The inputs have their buffers.
 */
int overwrite_choose_input(const plan *p, const int *last_readers, int index);

#endif
