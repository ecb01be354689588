/* The elements of string tensors, and the memory that their text lies in.
 *
 * An element is a pointer to terminated UTF-8, so whatever moves elements of that size moves
 * strings. NULL counts as "". The character U+0000 is the two bytes C0 80. All text is valid, since
 * it is checked where it enters. It lies in the model's arena, or in a pool that lasts at least for
 * the run. */
#ifndef WEFT_GRAPH_STRINGS_H
#define WEFT_GRAPH_STRINGS_H

#include <string.h>

#include "base/error.h"

/* Never NULL. `data` may be unaligned. */
static inline const char *element_string(const void *data, int64_t index) {
  const char *string;
  memcpy((void *)&string, (const char *)data + index * sizeof string, sizeof string);
  return string ? string : "";
}

/* ---- UTF-8 ---- */

enum { UTF8_LONGEST = 4, LAST_CHARACTER = 0x10FFFF };

/* Fails unless the terminated `string` is valid. `index` is its place in a list, for the message.
 */
weft_status utf8_check(const char *string, int64_t index);

/* The character of valid text at `*cursor`, which is moved past it. */
uint32_t utf8_next(const char **cursor);

/* Writes a character, and gives the number of its bytes. */
int utf8_put(uint32_t character, char *out_bytes);

/* ---- Pools ---- */

/* Text that never moves, and is dropped all at once. A zeroed pool is empty and ready. */
typedef struct {
  struct string_chunk *first, *current;
  size_t used; /* of the current chunk */
} string_pool;

/* Room for `length` bytes and a terminator, which is written. NULL if memory ran out. */
char *string_pool_take(string_pool *pool, size_t length);
const char *string_pool_copy(string_pool *pool, const char *bytes, size_t length);

/* Drops the text, and keeps up to 16 MiB of the memory for what comes next. */
void string_pool_reset(string_pool *pool);
void string_pool_free(string_pool *pool);

#endif
