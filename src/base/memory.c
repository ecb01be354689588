#include "base/memory.h"

#include <stdatomic.h>
#include <string.h>

#include "base/error.h"
#include "base/os/os.h"
#include "base/sanitizer.h"

/* AddressSanitizer watches only what comes from malloc. */
static const size_t least_mapped = WATCHED_HEAP ? SIZE_MAX : HUGE_PAGE;

/* Each block is preceded by MEMORY_ALIGNMENT bytes that begin with this. */
typedef struct {
  size_t size;
} header;

static atomic_size_t in_use, limit;
static atomic_uint_fast64_t allocations, failing_allocation;

void weft_memory_set_limit(size_t bytes) {
  limit = bytes;
}

size_t weft_memory_in_use(void) {
  return in_use;
}

uint64_t memory_allocation_count(void) {
  return allocations;
}

void memory_fail_at(uint64_t allocation) {
  failing_allocation = allocation;
}

static size_t mapped_length(size_t bytes) {
  return (bytes + MEMORY_ALIGNMENT + LARGEST_PAGE - 1) / LARGEST_PAGE * LARGEST_PAGE;
}

static header *system_alloc(size_t bytes) {
  if (++allocations == failing_allocation) return NULL;
  if (bytes >= least_mapped) return os_pages_alloc(mapped_length(bytes));
  return os_heap_alloc(bytes + MEMORY_ALIGNMENT, MEMORY_ALIGNMENT);
}

static void *out_of_memory(size_t bytes) {
  error_format("out of memory: cannot allocate %zu bytes", bytes);
  return NULL;
}

void *memory_alloc(size_t bytes) {
  if (bytes > SIZE_MAX / 1024) return out_of_memory(bytes);
  size_t before = atomic_fetch_add(&in_use, bytes), cap = limit;
  if (cap && before + bytes > cap) {
    in_use -= bytes;
    error_format("out of memory: %zu more bytes would pass the limit of %zu, with %zu in use",
                 bytes, cap, before);
    return NULL;
  }
  header *start = system_alloc(bytes);
  if (!start) {
    in_use -= bytes;
    return out_of_memory(bytes);
  }
  start->size = bytes;
  sanitizer_forbid(start + 1, MEMORY_ALIGNMENT - sizeof *start);
  return (char *)start + MEMORY_ALIGNMENT;
}

void *memory_alloc_zeroed(size_t count, size_t item_bytes) {
  size_t bytes;
  if (__builtin_mul_overflow(count, item_bytes, &bytes)) return out_of_memory(SIZE_MAX);
  void *block = memory_alloc(bytes);
  if (block && bytes < least_mapped) memset(block, 0, bytes);
  return block;
}

size_t memory_size(const void *block) {
  return block ? ((const header *)((const char *)block - MEMORY_ALIGNMENT))->size : 0;
}

void memory_free(void *block) {
  if (!block) return;
  size_t bytes = memory_size(block);
  void *start = (char *)block - MEMORY_ALIGNMENT;
  in_use -= bytes;
  if (bytes >= least_mapped) {
    os_pages_free(start, mapped_length(bytes));
  } else {
    os_heap_free(start);
  }
}

void *memory_resize(void *block, size_t bytes) {
  void *resized = memory_alloc(bytes);
  if (!resized || !block) return resized;
  size_t old = memory_size(block);
  memcpy(resized, block, old < bytes ? old : bytes);
  memory_free(block);
  return resized;
}

void *memory_reserve(void **block, size_t bytes) {
  size_t old = memory_size(*block);
  if (*block && old >= bytes) return *block;
  memory_free(*block);
  size_t roomy = old + old / 2;
  *block = memory_alloc(bytes > roomy ? bytes : roomy);
  return *block;
}
