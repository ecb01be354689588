/* Growable arrays. A zeroed vector is empty and ready. */
#ifndef WEFT_BASE_VECTOR_H
#define WEFT_BASE_VECTOR_H

#include <stdbool.h>
#include <stddef.h>

#include "base/memory.h"

#define VECTOR(type) \
  struct {           \
    type *items;     \
    int count;       \
  }

/* Makes room for one item after `count`. `items_field` is the address of the vector's pointer. */
bool vector_make_room(void *items_field, int count, size_t item_bytes);

/* Appends an item. Gives false, with the error message set, if memory ran out. */
#define VECTOR_PUSH(v, ...)                                                   \
  (vector_make_room(&(v)->items, (v)->count, sizeof(__typeof__(*(v)->items))) \
       ? ((v)->items[(v)->count] = (__VA_ARGS__), (v)->count++, true)         \
       : false)

#define VECTOR_FREE(v) (memory_free((void *)(v)->items), (v)->items = NULL, (v)->count = 0)

#endif
