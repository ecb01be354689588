#include "graph/strings.h"

#include <inttypes.h>

#include "base/memory.h"

/* The bytes of the valid character at `at`, which is not ASCII; or 0. */
static int character_size(const uint8_t *at) {
  if (at[0] == 0xC0 && at[1] == 0x80) return 2;
  if (at[0] < 0xC2 || at[0] > 0xF4) return 0;
  const int size = at[0] < 0xE0 ? 2 : at[0] < 0xF0 ? 3 : 4;
  for (int i = 1; i < size; i++) {
    if ((at[i] & 0xC0) != 0x80) return 0;
  }
  const char *cursor = (const char *)at;
  const uint32_t character = utf8_next(&cursor);
  const bool surrogate = character >= 0xD800 && character <= 0xDFFF;
  char shortest[UTF8_LONGEST];
  const bool allowed = !surrogate && character <= LAST_CHARACTER;
  return allowed && utf8_put(character, shortest) == size ? size : 0;
}

weft_status utf8_check(const char *string, int64_t index) {
  for (const uint8_t *at = (const uint8_t *)string; *at;) {
    const int size = *at < 0x80 ? 1 : character_size(at);
    if (size == 0) {
      return error_set(WEFT_TYPE_ERROR,
                       "string %" PRId64 " is not valid UTF-8: it has 0x%02X at byte %td", index,
                       *at, (const char *)at - string);
    }
    at += size;
  }
  return WEFT_OK;
}

uint32_t utf8_next(const char **cursor) {
  uint32_t character = (uint8_t) * (*cursor)++;
  if (character < 0x80) return character;
  int more = character < 0xE0 ? 1 : character < 0xF0 ? 2 : 3;
  character &= 0x3Fu >> more;
  while (more-- > 0) character = character << 6 | ((uint8_t) * (*cursor)++ & 0x3Fu);
  return character;
}

int utf8_put(uint32_t character, char *out_bytes) {
  if (character > 0 && character < 0x80) {
    out_bytes[0] = (char)character;
    return 1;
  }
  const int size = character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
  for (int i = size - 1; i > 0; i--, character >>= 6) out_bytes[i] = (char)(0x80 | character % 64);
  out_bytes[0] = (char)(0xF00u >> size | character);
  return size;
}

struct string_chunk {
  struct string_chunk *next;
  size_t size;
  char bytes[];
};

/* Each chunk is at least twice the last, so a pool needs few of them. */
char *string_pool_take(string_pool *pool, size_t length) {
  enum { FIRST_CHUNK_BYTES = 1024 };
  while (!pool->current || pool->current->size - pool->used <= length) {
    struct string_chunk **link = pool->current ? &pool->current->next : &pool->first;
    if (!*link) {
      const uint64_t size =
          (uint64_t)length + (pool->current ? 2 * pool->current->size : FIRST_CHUNK_BYTES);
      *link = memory_alloc(sizeof **link + size);
      if (!*link) return NULL;
      **link = (struct string_chunk){NULL, (size_t)size};
    }
    pool->current = *link;
    pool->used = 0;
  }
  char *room = pool->current->bytes + pool->used;
  pool->used += length + 1;
  room[length] = 0;
  return room;
}

const char *string_pool_copy(string_pool *pool, const char *bytes, size_t length) {
  char *room = string_pool_take(pool, length);
  return room ? memcpy(room, bytes, length) : NULL;
}

/* Drops the text, and frees all but the first chunks that fit in `kept_bytes`. */
static void shrink_pool(string_pool *pool, size_t kept_bytes) {
  struct string_chunk **link = &pool->first;
  for (; *link && (*link)->size <= kept_bytes; link = &(*link)->next) kept_bytes -= (*link)->size;
  for (struct string_chunk *next; *link; *link = next) {
    next = (*link)->next;
    memory_free(*link);
  }
  pool->current = NULL;
}

void string_pool_reset(string_pool *pool) {
  shrink_pool(pool, (size_t)16 << 20);
}

void string_pool_free(string_pool *pool) {
  shrink_pool(pool, 0);
}
