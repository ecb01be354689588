/* The CPU: which optional instructions it has, and the sizes of its caches. */
#ifndef WEFT_BASE_PROCESSOR_H
#define WEFT_BASE_PROCESSOR_H

#include <stdbool.h>
#include <stdint.h>

enum { CACHE_LINE = 64 };

/* The features of another architecture are false. */
typedef struct {
  bool avx2;   /* with FMA */
  bool avx512; /* with the BW, DQ and VL extensions */
  bool avx_vnni, avx512_vnni, neon_dot;

  /* Whether reading many pages at once is known to get more of memory's bandwidth for one core. */
  bool fetches_many_pages;

  /* The first- and second-level data caches that one core reads through, though other cores may
   * share them. Where the system does not say, they are those of a modest CPU. */
  int64_t l1_bytes, l2_bytes;
} processor;

/* Filled at the first call, and the same ever after. */
const processor *processor_get(void);

/* Whether one instruction adds four products of bytes, in vectors of this size. */
static inline bool processor_has_byte_dot_product(const processor *p, int vector_bytes) {
  return vector_bytes == 64 ? p->avx512_vnni : vector_bytes == 32 ? p->avx_vnni : p->neon_dot;
}

#endif
