/* Choosing and sorting the items of a tensor by value, in time that is linear in their number. Of
 * equal items the earlier comes first. NaN is above every number, and the zeros are equal. */
#ifndef WEFT_BACKENDS_CPU_SELECT_RANKING_H
#define WEFT_BACKENDS_CPU_SELECT_RANKING_H

#include "backends/cpu/common/cpu.h"
#include "backends/cpu/kernels/rank.h"

/* An item is `length` consecutive elements, compared in turn. Items are `stride` elements apart. */
typedef struct {
  const cpu_kernels *kernels;
  const step_call *team; /* if set, its threads help with long sorts */
  const char *data;
  int64_t stride, length;
  int size; /* of an element, in bytes */
  bool is_bool;
  /* For an element at the top of 64 bits: infinity, or 0 for integers; and what to XOR it with. */
  int64_t infinity, flip;
} ranking;

/* As many as a place can number. A longer axis is left to the reference evaluator. */
enum { RANKING_MOST_ITEMS = INT32_MAX };

bool ranking_takes(data_type type);

/* Of the consecutive elements of `t`. */
ranking ranking_of(const step_call *call, const tensor *t, bool descending);

static inline int64_t ranking_key_of_bits(int64_t bits, int64_t infinity, int64_t flip) {
  if (infinity) {
    const int64_t magnitude = bits & INT64_MAX, sign = bits >> 63;
    bits = magnitude > infinity ? INT64_MAX : (magnitude ^ sign) - sign;
  }
  return bits ^ flip;
}

/* The key of element `at` in 64 bits. Unless it has 8 bytes, the top half says all. */
static inline int64_t ranking_wide_key(const ranking *r, int64_t at) {
  uint64_t bits;
  if (r->size == 8) {
    bits = ((const uint64_t *)r->data)[at];
  } else if (r->size == 4) {
    bits = (uint64_t)((const uint32_t *)r->data)[at] << 32;
  } else if (r->size == 2) {
    bits = (uint64_t)((const uint16_t *)r->data)[at] << 48;
  } else {
    bits = (uint64_t)(r->is_bool ? r->data[at] != 0 : (uint8_t)r->data[at]) << 56;
  }
  return ranking_key_of_bits((int64_t)bits, r->infinity, r->flip);
}

/* The keys of a matrix of elements with up to 4 bytes, as rows that are `pitch` apart. Its rows are
 * the ranking's items from `first` on, and its columns are `column_stride` elements apart. */
void ranking_read_keys(const ranking *r, int64_t first, int64_t rows, int64_t columns,
                       int64_t column_stride, int32_t *out_keys, int64_t pitch);

/* Sorts entries by the items at their places, and keeps the order of equal ones. Those, and only
 * those, then have equal keys. `spare` is as large as `entries`. */
void ranking_sort(const ranking *r, ranked *entries, ranked *spare, int64_t count);

/* What ranking_best needs for `k` of `count` items. */
uint64_t ranking_bytes(int64_t count, int64_t k);

/* Puts the best `k` of the single elements from `begin` to `end` - 1 at the start of `memory`, in
 * order, and counts them. Those with up to 4 bytes are left out if their key exceeds `worst`. */
int64_t ranking_best(const ranking *r, int64_t begin, int64_t end, int64_t k, int32_t worst,
                     ranked *memory);

#endif
