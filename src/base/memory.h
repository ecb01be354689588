/* The one allocator. It counts what the library holds and enforces the user's cap. */
#ifndef WEFT_BASE_MEMORY_H
#define WEFT_BASE_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MEMORY_ALIGNMENT = 64 };

/* No block is larger. Where size_t has 32 bits, the sum of two blocks' sizes still fits it. */
#define LARGEST_BLOCK (SIZE_MAX > UINT32_MAX ? SIZE_MAX / 1024 : SIZE_MAX / 2 - (1 << 20))

/* A count of bytes as a size_t. One that is too large for a block stays so, and does not wrap. */
static inline size_t memory_bytes(uint64_t bytes) {
  return SIZE_MAX > UINT32_MAX || bytes <= LARGEST_BLOCK ? (size_t)bytes : LARGEST_BLOCK + 1;
}

/* Each returns MEMORY_ALIGNMENT-aligned memory, or NULL with the error message set. A size of 0
 * is valid. Large blocks are given huge pages where the system has them. */
void *memory_alloc(uint64_t asked);
void *memory_alloc_zeroed(uint64_t count, uint64_t item_bytes);

/* Keeps the content. On failure the old block stays valid. `block` may be NULL. */
void *memory_resize(void *block, uint64_t bytes);
void memory_free(void *block);

/* How many bytes of `block` may be used; 0 for NULL. */
size_t memory_size(const void *block);

/* Makes `*block` hold the bytes `asked`, dropping its content if it has to grow. A block that grows
 * gets spare capacity. Returns it, or NULL. */
void *memory_reserve(void **block, uint64_t asked);

/* The same, but it keeps the content, and the old block too if it fails. It doubles, so that the
 * cost of appending stays in step with what is appended. */
void *memory_extend(void **block, uint64_t asked);

/* What one of those two was last asked for; 0 for NULL. */
size_t memory_last_asked(const void *block);

/* To be called now and then. If `needed` and all that those two were asked for since the last call
 * are at most half of a large block, the system gets the pages after that, and this gives true. The
 * block stays where it is, and can grow back with no allocation. One that keeps doing so is cut
 * only after several such calls. `block` may be NULL. */
bool memory_trim(void *block, size_t needed);

/* A size may reach past the end of the address space. */
static inline bool ranges_overlap(const void *a, size_t a_bytes, const void *b, size_t b_bytes) {
  const uintptr_t x = (uintptr_t)a, y = (uintptr_t)b;
  return a_bytes > 0 && b_bytes > 0 && (x <= y ? y - x < a_bytes : x - y < b_bytes);
}

/* For tests: how many allocations were ever asked for, and making the one with that number fail
 * (0 for none). */
uint64_t memory_allocation_count(void);
void memory_fail_at(uint64_t allocation);

#endif
