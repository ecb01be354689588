/* Integer arithmetic: overflow checks and rounding. */
#ifndef WEFT_BASE_INTEGER_H
#define WEFT_BASE_INTEGER_H

#include <stdbool.h>
#include <stdint.h>

/* These give false on overflow. */
static inline bool checked_add(int64_t a, int64_t b, int64_t *out_sum) {
  return !__builtin_add_overflow(a, b, out_sum);
}
static inline bool checked_mul(int64_t a, int64_t b, int64_t *out_product) {
  return !__builtin_mul_overflow(a, b, out_product);
}

static inline int64_t min_i64(int64_t a, int64_t b) {
  return a < b ? a : b;
}
static inline int64_t max_i64(int64_t a, int64_t b) {
  return a > b ? a : b;
}
static inline int64_t clamp_i64(int64_t x, int64_t low, int64_t high) {
  return min_i64(max_i64(x, low), high);
}

/* `b` is not 0, and the quotient fits. */
static inline int64_t floor_div(int64_t a, int64_t b) {
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}
static inline int64_t ceil_div(int64_t a, int64_t b) {
  return a / b + (a % b != 0 && (a < 0) == (b < 0));
}
static inline int64_t round_up(int64_t a, int64_t multiple) {
  return ceil_div(a, multiple) * multiple;
}

#endif
