/* Placing buffers in one block so that those alive at the same time do not overlap. */
#ifndef WEFT_RUNTIME_EXECUTE_PLACEMENT_H
#define WEFT_RUNTIME_EXECUTE_PLACEMENT_H

#include <stddef.h>

/* With more buffers alive than this, the lowest are never reused, which keeps placing linear. */
enum { PLACEMENT_WINDOW = 128 };

typedef struct {
  size_t begin, end;
  int last_step;
} placed_buffer;

/* Starts zeroed. */
typedef struct {
  size_t size; /* of the block so far */
  size_t floor;
  int count;
  placed_buffer live[PLACEMENT_WINDOW]; /* by address */
} placement;

/* The aligned offset for a buffer. Calls come in order of `first_step`. */
size_t placement_add(placement *p, size_t bytes, int first_step, int last_step);

#endif
