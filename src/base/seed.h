/* Where random numbers that have no seed of their own start. */
#ifndef WEFT_BASE_SEED_H
#define WEFT_BASE_SEED_H

#include <stdint.h>

void seed_set(int64_t seed);

/* Until seed_set is called, no two calls give the same. After that, the result depends only on the
 * seed and on `place`, which tells the users within one model apart. */
uint64_t seed_for(int place);

#endif
