/* How a run gets memory for an output whose size it has just found. */
#ifndef WEFT_RUNTIME_EXECUTE_OUTPUT_ALLOCATOR_H
#define WEFT_RUNTIME_EXECUTE_OUTPUT_ALLOCATOR_H

#include <stddef.h>

/* As weft_output_allocator. A run asks it at most once for each output that has no buffer. */
typedef struct {
  void *(*allocate)(void *context, size_t index, size_t bytes); /* may be NULL */
  void *context;
} output_allocator;

#endif
