/* SplitMix64, a generator whose state only counts, so that concurrent runs and threads can each
 * claim a range of it. */
#ifndef WEFT_BASE_SPLIT_MIX_H
#define WEFT_BASE_SPLIT_MIX_H

#include <stdint.h>

/* What the state grows by before each number. */
#define SPLIT_MIX_STEP UINT64_C(0x9E3779B97F4A7C15)

/* Turns a copy of the state, or a vector of them, into its number. */
#define SPLIT_MIX(x)                                        \
  do {                                                      \
    (x) = ((x) ^ (x) >> 30) * UINT64_C(0xBF58476D1CE4E5B9); \
    (x) = ((x) ^ (x) >> 27) * UINT64_C(0x94D049BB133111EB); \
    (x) ^= (x) >> 31;                                       \
  } while (0)

#endif
