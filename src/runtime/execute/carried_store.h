/* The memory of a value that a loop carries. See carry.h. */
#ifndef WEFT_RUNTIME_EXECUTE_CARRIED_STORE_H
#define WEFT_RUNTIME_EXECUTE_CARRIED_STORE_H

#include <stdbool.h>

typedef struct {
  void *block, *spare; /* the first has the newer value */
  bool is_flipped;     /* they have changed places an odd number of times */
} carried_store;

#endif
