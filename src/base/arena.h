/* Many small allocations that are freed together. A zeroed arena is empty and ready. */
#ifndef WEFT_BASE_ARENA_H
#define WEFT_BASE_ARENA_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

typedef struct {
  struct arena_chunk *chunks;
  char *next;
  size_t left;
  bool exhausted; /* an allocation has failed; lets a run of calls be checked once */
} arena;

/* Zeroed and 16-byte aligned, or NULL with the error message set. A count of 0 is valid. */
void *arena_alloc(arena *a, uint64_t count, size_t item_bytes);
#define ARENA_NEW(a, type, count) ((type *)arena_alloc((a), (uint64_t)(count), sizeof(type)))

void *arena_copy(arena *a, const void *items, size_t count, size_t item_bytes);

/* A terminated copy of `length` bytes. */
char *arena_string(arena *a, const char *bytes, size_t length);
char *arena_format(arena *a, const char *format, ...) PRINTF_LIKE(2, 3);

void arena_free(arena *a);

#endif
