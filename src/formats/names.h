/* Names for the values of a file that is being written. */
#ifndef WEFT_FORMATS_NAMES_H
#define WEFT_FORMATS_NAMES_H

#include "base/arena.h"
#include "base/map.h"

/* An identifier is ASCII letters, digits and "_", and does not begin with a digit. Nor does it
 * begin with "true", "false" or "null", which other readers of .webnn would take for literals. */
bool identifier_is_valid(const char *name);

/* `name` itself if it is valid. Otherwise each other character becomes "_", and "_" is put before
 * a beginning that is not allowed. NULL if memory ran out. */
const char *identifier_sanitize(arena *memory, const char *name);

/* The names that have been handed out. Start as `{memory}`. */
typedef struct {
  arena *memory;
  map taken;
} name_pool;

/* `wanted` if it is free, or else that with "_" and a number. If memory runs out, the arena is
 * marked as exhausted and the result is "". */
const char *name_pool_take(name_pool *pool, const char *wanted);

/* The same for the sanitised form of `wanted`. */
const char *name_pool_take_identifier(name_pool *pool, const char *wanted);

void name_pool_free(name_pool *pool);

#endif
