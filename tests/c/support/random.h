/* Seeded random numbers and tensors, the same on every machine. */
#ifndef WEFT_TESTS_SUPPORT_RANDOM_H
#define WEFT_TESTS_SUPPORT_RANDOM_H

#include "graph/data_type.h"

/* Start as `{seed}`. */
typedef struct {
  uint64_t state;
} rng;

uint64_t random_bits(rng *r);

/* From `low` to `high`, both included. */
int64_t random_int(rng *r, int64_t low, int64_t high);
double random_real(rng *r, double low, double high);
bool random_bool(rng *r);

/* Elements from `low` to `high`, as far as `type` holds them. */
void random_fill(rng *r, data_type type, void *data, int64_t count, double low, double high);

/* Turns about one float in eight into NaN, an infinity or a signed zero. */
void random_add_specials(rng *r, data_type type, void *data, int64_t count);

#endif
