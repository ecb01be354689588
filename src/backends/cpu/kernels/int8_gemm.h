/* Exact products of 8-bit matrices. The depth is cut into units of four bytes. A panel of weights
 * has, for each unit, one for each of its columns. Sums wrap at 32 bits. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_INT8_GEMM_H
#define WEFT_BACKENDS_CPU_KERNELS_INT8_GEMM_H

#include "backends/cpu/kernels/int8_units.h"
#include "backends/cpu/kernels/levels.h"

/* A unit of the input that is 0 in its row, and is multiplied apart. */
typedef struct {
  uint16_t row, unit;
  uint8_t bytes[UNIT_BYTES];
} moved_unit;

typedef struct {
  const uint8_t *const *a; /* where each row starts, and then int8_repeat_last_row */
  int64_t rows;
  const int64_t *places; /* where each unit is in a row */
  int64_t units;
  const char *b;
  const int32_t *initial; /* one sum for each column */
  int32_t *sums; /* rows as wide as the panel, with room for a multiple of INT8_ROW_MULTIPLE */
  /* Each unit of each tile prefetches here, and moves on by `prefetch_step` bytes. */
  uintptr_t prefetch, prefetch_step;
  /* Only for UNIT_LIMITED_QUADS: how many units may be added in 16 bits, a multiple of RUN_MULTIPLE
   * or else 0; and the moved units of these rows, which are numbered from `first_row` on. */
  int64_t run, first_row;
  const moved_unit *moved, *moved_end;
} int8_panel;

/* The tallest tile, and a multiple of every tile's height. */
enum { INT8_TILE_ROWS = 6, INT8_ROW_MULTIPLE = 60 };

/* A tile may reach past the last row. */
static inline void int8_repeat_last_row(const uint8_t **a, int64_t rows) {
  for (int i = 0; i < INT8_TILE_ROWS; i++) a[rows + i] = a[rows - 1];
}

/* The places of `count` units that lie together from `start` on. */
static inline void int8_place_units(int64_t *places, int64_t start, int64_t count) {
  for (int64_t i = 0; i < count; i++) places[i] = start + i * UNIT_BYTES;
}

/* With this step, the tiles of `rows` rows fetch `bytes` between them, or as many as they can. */
static inline uintptr_t int8_prefetch_step(int64_t bytes, int64_t units, int64_t rows) {
  return min_i64(ceil_div(bytes, units * ceil_div(rows, INT8_TILE_ROWS)), 2 * CACHE_LINE);
}

typedef void int8_panel_function(const int8_panel *panel);

struct int8_gemm_kernels {
  int vectors;                                                /* of the widest tile */
  int8_panel_function *panels[UNIT_FORMS][INT8_MOST_VECTORS]; /* by vectors, from 1 */
  unit_form (*best_form)(void);                               /* on this CPU */
  uint8_t (*quad_flip)(void); /* 128 if quads take the input as int8, and 0 if as uint8 */
  /* offsets - zero * weight_sums, which wraps, in whole vectors */
  void (*start_sums)(int32_t *out, const int32_t *offsets, const int32_t *weight_sums,
                     uint32_t zero, int64_t count);
  /* One int32 for each row of bytes: `factor` times the sum of the flipped bytes less `zero`. */
  void (*row_terms)(const row_transfer *t, uint8_t flip, uint32_t zero, uint32_t factor);
  /* Adds a term to each dense row of whole vectors. */
  void (*add_to_rows)(int32_t *sums, const int32_t *terms, int64_t rows, int64_t width);
};

#endif
