/* Numbers, strings and bytes, written one after another and read back in the same order. */
#ifndef WEFT_BASE_TAPE_H
#define WEFT_BASE_TAPE_H

#include <stdint.h>

#include "base/text.h"

void tape_put(text *out, int64_t x);
void tape_put_string(text *out, const char *string); /* may be NULL */

/* They are aligned for any use, if the tape starts at a multiple of MEMORY_ALIGNMENT. The reader
 * must know `size`. */
void tape_put_bytes(text *out, const void *data, size_t size);

/* A tape that is being read, and is not trusted. After a failure, numbers are 0 and strings empty,
 * so a run of calls can be checked once. What they give lies in the tape. */
typedef struct {
  const char *data;
  size_t size, at;
  bool failed;
} tape;

/* Gives `holds`, and fails the tape if that is false. */
static inline bool tape_require(tape *t, bool holds) {
  t->failed |= !holds;
  return holds;
}

int64_t tape_get(tape *t);
int64_t tape_get_in(tape *t, int64_t low, int64_t high); /* inclusive; `low` after a failure */

/* The length of a list, which cannot have more items than the tape has bytes left. */
int tape_get_count(tape *t);

const char *tape_get_string(tape *t);
const char *tape_get_optional_string(tape *t);
const void *tape_get_bytes(tape *t, size_t size); /* NULL after a failure */

#endif
