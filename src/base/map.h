/* A hash table from byte strings to pointers. A zeroed map is empty and ready. */
#ifndef WEFT_BASE_MAP_H
#define WEFT_BASE_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
  struct map_entry *entries;
  size_t count, capacity;
} map;

uint64_t hash_bytes(const void *bytes, size_t length);

/* The pointer stored under the key, or NULL. */
void *map_get(const map *m, const void *key, size_t length);

/* Stores or replaces. The key is not NULL and is not copied, so it must outlive the map. Gives
 * false, with the error message set, if memory ran out. */
bool map_put(map *m, const void *key, size_t length, void *item);

/* Does nothing if the key is absent. */
void map_remove(map *m, const void *key, size_t length);

void map_free(map *m);

#endif
