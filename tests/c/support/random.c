#include "support/random.h"

#include <math.h>

#include "base/error.h"

/* SplitMix64 */
uint64_t random_bits(rng *r) {
  uint64_t x = r->state += UINT64_C(0x9E3779B97F4A7C15);
  x = (x ^ (x >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
  x = (x ^ (x >> 27)) * UINT64_C(0x94D049BB133111EB);
  return x ^ (x >> 31);
}

int64_t random_int(rng *r, int64_t low, int64_t high) {
  uint64_t choices = (uint64_t)high - (uint64_t)low + 1, bits = random_bits(r);
  return (int64_t)((uint64_t)low + (choices == 0 ? bits : bits % choices));
}

double random_real(rng *r, double low, double high) {
  return low + (high - low) * ((double)(random_bits(r) >> 11) * 0x1p-53);
}

bool random_bool(rng *r) {
  return random_bits(r) & 1;
}

void random_fill(rng *r, data_type type, void *data, int64_t count, double low, double high) {
  if (type_is_float(type)) {
    for (int64_t i = 0; i < count; i++) element_set_real(type, data, i, random_real(r, low, high));
    return;
  }
  int64_t least = (int64_t)fmax(low, (double)type_lowest(type));
  int64_t most = (int64_t)fmin(fmin(high, (double)type_highest(type)), 0x1p62);
  for (int64_t i = 0; i < count; i++) element_set_int(type, data, i, random_int(r, least, most));
}

void random_add_specials(rng *r, data_type type, void *data, int64_t count) {
  static const double specials[] = {NAN, INFINITY, -INFINITY, 0.0, -0.0};
  for (int64_t i = 0; type_is_float(type) && i < count; i++) {
    if (random_int(r, 0, 7) != 0) continue;
    element_set_real(type, data, i, specials[random_int(r, 0, COUNT_OF(specials) - 1)]);
  }
}
