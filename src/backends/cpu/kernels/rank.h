/* Kernels that choose and order by keys, of which the least is the best. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_RANK_H
#define WEFT_BACKENDS_CPU_KERNELS_RANK_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
  int32_t key, place;
} ranked;

/* `sort_few` takes up to this many entries for each lane of a vector. */
enum { FEW_FOR_EACH_LANE = 24 };

/* The best `k` so far of each of `width` columns, best first. `width` is in whole vectors. */
typedef struct {
  int32_t *keys, *places; /* [k, width] */
  int64_t k, width;
} column_leaders;

/* A box is its two low bounds, its two high ones, and its area. */
enum { BOX_LOW = 0, BOX_HIGH = 2, BOX_AREA = 4, BOX_FIELDS };

struct rank_kernels {
  /* Makes keys of 4-byte elements, which may be in `out`: integers in the order of the numbers,
   * XOR `flip`. Both zeros of a float are 0, and NaN is INT32_MAX. */
  void (*keys)(int32_t *out, const void *x, int64_t count, bool are_floats, int32_t flip);
  /* A key that at least `k` of the keys do not exceed, and seldom 2k. `room` holds `count`. */
  int32_t (*bound)(const int32_t *keys, int64_t count, int64_t k, int32_t *room);
  /* Stores the keys that do not exceed `worst`, whose places start at `first`, and counts them. */
  int64_t (*collect)(const int32_t *keys, int64_t count, int32_t worst, int32_t first, ranked *out);
  /* Equal keys keep their order. */
  void (*sort_few)(ranked *entries, int64_t count);
  /* Offers the rows of `keys` from place `first` on. Of equal keys, the earlier stays ahead. */
  void (*offer_rows)(const column_leaders *leaders, const int32_t *keys, int64_t first,
                     int64_t rows);
  /* Whether the intersection over union of `box` and one of `count` others is above `threshold`.
   * Those have a row for each field, `pitch` apart, and empty boxes up to a whole vector. */
  bool (*overlaps)(const float *box, const float *others, int64_t pitch, int64_t count,
                   float threshold);
};

#endif
