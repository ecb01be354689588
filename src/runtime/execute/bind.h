/* Binding steps: from the symbols' values to every size, offset and tiling. */
#ifndef WEFT_RUNTIME_EXECUTE_BIND_H
#define WEFT_RUNTIME_EXECUTE_BIND_H

#include "runtime/execute/execution_state.h"

/* Binds the stretch of steps from `first` to the next one that defines dimensions. */
weft_status bind_steps(execution *e, int first);

/* Has every step bound afresh by the next run. */
void bind_forget(execution *e);

/* Sets the sizes and strides of an output whose rank the plan knows. */
weft_status bind_output(const execution *e, int index, tensor *out_tensor);

/* Gives a symbol of the running step a value. If it is a new one, later steps are bound again. */
void bind_symbol(execution *e, dim symbol, int64_t size);

/* What the allocator gives for an output in this run, or NULL. */
void *bind_allocated_output(execution *e, int index, size_t bytes);

/* Where the running step is to write `b`, whose size it has found; NULL if memory has run out. */
void *bind_late_memory(const step_call *call, bound_buffer *b, size_t bytes);

/* A step_call's `size_output`. */
weft_status bind_late_output(step_call *call, int index, int rank, const int64_t *shape);

#endif
