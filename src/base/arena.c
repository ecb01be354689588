#include "base/arena.h"

#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "base/sanitizer.h"

enum { ALIGNMENT = 16, FIRST_CHUNK = 4096, LARGEST_CHUNK = 128 * 1024 };

struct arena_chunk {
  _Alignas(ALIGNMENT) struct arena_chunk *previous;
};

static char *add_chunk(arena *a, size_t bytes) {
  struct arena_chunk *chunk = memory_alloc_zeroed(1, sizeof *chunk + bytes);
  if (!chunk) {
    a->exhausted = true;
    return NULL;
  }
  chunk->previous = a->chunks;
  a->chunks = chunk;
  sanitizer_forbid(chunk + 1, bytes);
  return (char *)(chunk + 1);
}

static void *take(arena *a, size_t bytes) {
  if (bytes > a->left || !a->next) {
    size_t chunk = a->chunks ? 2 * memory_size(a->chunks) : FIRST_CHUNK;
    if (chunk > LARGEST_CHUNK) chunk = LARGEST_CHUNK;
    if (bytes > chunk / 4) return add_chunk(a, bytes);
    char *start = add_chunk(a, chunk);
    if (!start) return NULL;
    a->next = start;
    a->left = chunk;
  }
  void *block = a->next;
  a->next += bytes;
  a->left -= bytes;
  return block;
}

void *arena_alloc(arena *a, uint64_t count, size_t item_bytes) {
  size_t bytes, gap = WATCHED_HEAP ? ALIGNMENT : 0;
  if (__builtin_mul_overflow(count, item_bytes, &bytes) || bytes > SIZE_MAX / 2) {
    bytes = SIZE_MAX / 2; /* which the allocator refuses */
  }
  void *block = take(a, (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT + gap);
  if (block) sanitizer_allow(block, bytes);
  return block;
}

void *arena_copy(arena *a, const void *items, size_t count, size_t item_bytes) {
  void *copy = arena_alloc(a, count, item_bytes);
  if (copy && count && item_bytes) memcpy(copy, items, count * item_bytes);
  return copy;
}

char *arena_string(arena *a, const char *bytes, size_t length) {
  char *copy = arena_alloc(a, length + 1, 1);
  if (copy && length) memcpy(copy, bytes, length);
  return copy;
}

char *arena_format(arena *a, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
  va_end(arguments);
  char *string = arena_alloc(a, size, 1);
  if (!string) return NULL;
  va_start(arguments, format);
  (void)vsnprintf(string, size, format, arguments);
  va_end(arguments);
  return string;
}

void arena_free(arena *a) {
  while (a->chunks) {
    struct arena_chunk *previous = a->chunks->previous;
    memory_free(a->chunks);
    a->chunks = previous;
  }
  *a = (arena){0};
}
