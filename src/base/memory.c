#include "base/memory.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>

#include "base/error.h"
#include "base/os/os.h"
#include "base/sanitizer.h"

/* AddressSanitizer watches only what comes from malloc, and a 32-bit address space, such as
 * WebAssembly's, has no room to spare for aligning pages. */
static const size_t least_mapped = WATCHED_HEAP || SIZE_MAX == UINT32_MAX ? SIZE_MAX : HUGE_PAGE;

/* Each block is preceded by MEMORY_ALIGNMENT bytes that begin with this. */
typedef struct {
  size_t size; /* what may be used, and is counted */
  size_t room; /* what was allocated. Past `size`, the system has the pages back. */
  size_t last_asked, most_asked; /* of memory_reserve; the most is since the block was last full */
  /* These count calls of memory_trim. */
  unsigned slack_for; /* those in a row that found it at most half used */
  unsigned patience;  /* how many such leave it as it is */
  unsigned since_cut;
} header;
_Static_assert(sizeof(header) < MEMORY_ALIGNMENT, "a sanitizer needs a gap before the block");

enum { LEAST_CUT = 256 << 10, MOST_PATIENCE = 7 };

static header *header_of(const void *block) {
  return (header *)((const char *)block - MEMORY_ALIGNMENT);
}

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

static void *out_of_memory(uint64_t bytes) {
  if (SIZE_MAX == UINT32_MAX && bytes > LARGEST_BLOCK) {
    error_format("out of memory: a 32-bit build cannot allocate 2 GiB or more at once");
  } else {
    error_format("out of memory: cannot allocate %" PRIu64 " bytes", bytes);
  }
  return NULL;
}

static bool count_in_use(size_t bytes) {
  size_t before = atomic_fetch_add(&in_use, bytes), cap = limit;
  if (!cap || (uint64_t)before + bytes <= cap) return true;
  in_use -= bytes;
  error_format("out of memory: %zu more bytes would pass the limit of %zu, with %zu in use", bytes,
               cap, before);
  return false;
}

void *memory_alloc(uint64_t asked) {
  if (asked > LARGEST_BLOCK) return out_of_memory(asked);
  const size_t bytes = (size_t)asked;
  if (!count_in_use(bytes)) return NULL;
  header *start = system_alloc(bytes);
  if (!start) {
    in_use -= bytes;
    return out_of_memory(bytes);
  }
  *start = (header){bytes, bytes, bytes, bytes};
  sanitizer_forbid(start + 1, MEMORY_ALIGNMENT - sizeof *start);
  return (char *)start + MEMORY_ALIGNMENT;
}

void *memory_alloc_zeroed(uint64_t count, uint64_t item_bytes) {
  uint64_t bytes;
  if (__builtin_mul_overflow(count, item_bytes, &bytes)) return out_of_memory(UINT64_MAX);
  void *block = memory_alloc(bytes);
  if (block && bytes < least_mapped) memset(block, 0, bytes);
  return block;
}

size_t memory_size(const void *block) {
  return block ? header_of(block)->size : 0;
}

void memory_free(void *block) {
  if (!block) return;
  header *start = header_of(block);
  in_use -= start->size;
  if (start->room >= least_mapped) {
    os_pages_free(start, mapped_length(start->room));
  } else {
    os_heap_free(start);
  }
}

void *memory_resize(void *block, uint64_t bytes) {
  void *resized = memory_alloc(bytes);
  if (!resized || !block) return resized;
  size_t old = memory_size(block);
  memcpy(resized, block, old < bytes ? old : bytes);
  memory_free(block);
  return resized;
}

static size_t larger(size_t a, size_t b) {
  return a > b ? a : b;
}

/* A block that is wanted whole again soon after a cut waits longer for the next. */
static bool take_back_room(void *block, size_t bytes) {
  header *h = header_of(block);
  if (bytes > h->room || !count_in_use(bytes - h->size)) return false;
  const bool is_soon = h->since_cut <= 2 * h->patience + 1;
  if (bytes >= 2 * h->size && is_soon && h->patience < MOST_PATIENCE)
    h->patience += h->patience + 1;
  sanitizer_allow(block, bytes);
  h->size = bytes;
  return true;
}

static void *note_asked(void *block, size_t bytes) {
  if (!block) return NULL;
  header *h = header_of(block);
  h->last_asked = bytes;
  h->most_asked = larger(h->most_asked, bytes);
  return block;
}

static bool holds(void *block, size_t bytes) {
  return block && (bytes <= header_of(block)->size || take_back_room(block, bytes));
}

/* Room to spare must not make a block too large. */
static size_t roomy(size_t bytes, size_t wanted) {
  return larger(bytes, wanted < LARGEST_BLOCK ? wanted : LARGEST_BLOCK);
}

void *memory_reserve(void **block, uint64_t asked) {
  const size_t bytes = memory_bytes(asked);
  if (!holds(*block, bytes)) {
    const size_t old = memory_size(*block);
    memory_free(*block);
    *block = memory_alloc(roomy(bytes, old + old / 2));
  }
  return note_asked(*block, bytes);
}

void *memory_extend(void **block, uint64_t asked) {
  const size_t bytes = memory_bytes(asked);
  if (!holds(*block, bytes)) {
    void *grown = memory_resize(*block, roomy(bytes, 2 * bytes));
    if (!grown) return NULL;
    *block = grown;
  }
  return note_asked(*block, bytes);
}

size_t memory_last_asked(const void *block) {
  return block ? header_of(block)->last_asked : 0;
}

static bool cut(void *block, size_t bytes) {
  header *h = header_of(block);
  char *tail = (char *)block + bytes;
  const size_t lead = -(uintptr_t)tail % LARGEST_PAGE;
  if (!os_pages_discard(tail + lead, (h->room - bytes - lead) / LARGEST_PAGE * LARGEST_PAGE)) {
    return false;
  }
  sanitizer_forbid(tail, h->size - bytes);
  in_use -= h->size - bytes;
  h->size = bytes;
  h->since_cut = 0;
  return true;
}

bool memory_trim(void *block, size_t needed) {
  if (!block || header_of(block)->room < LEAST_CUT) return false;
  header *h = header_of(block);
  h->since_cut++;
  needed = h->most_asked = larger(needed, h->most_asked);
  const bool is_slack = needed <= h->size / 2 && h->size - needed >= LEAST_CUT;
  if (is_slack && h->slack_for++ < h->patience) return false;
  h->most_asked = h->slack_for = 0;
  return is_slack && cut(block, needed);
}
