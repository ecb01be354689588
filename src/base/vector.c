#include "base/vector.h"

#include <limits.h>
#include <string.h>

#include "base/error.h"

bool vector_make_room(void *items_field, int count, size_t item_bytes) {
  void *items;
  memcpy((void *)&items, items_field, sizeof items);
  if (((size_t)count + 1) * item_bytes <= memory_size(items)) return true;
  if (count > INT_MAX / 2) {
    error_format("out of memory: a list has more than %d items", count);
    return false;
  }
  items = memory_resize(items, (2 * (uint64_t)count + 8) * item_bytes);
  if (items) memcpy(items_field, (void *)&items, sizeof items);
  return items != NULL;
}
