/* The CPU: its cache line, and which optional instructions it has. */
#ifndef WEFT_BASE_PROCESSOR_H
#define WEFT_BASE_PROCESSOR_H

#include <stdbool.h>

enum { CACHE_LINE = 64 };

/* On x86-64 only. The first includes FMA, and the second the BW, DQ and VL extensions. */
bool processor_has_avx2(void);
bool processor_has_avx512(void);

/* Whether one instruction adds four products of bytes, in vectors of this size: AVX-512 VNNI,
 * AVX-VNNI or NEON's sdot. */
bool processor_has_byte_dot_product(int vector_bytes);

#endif
