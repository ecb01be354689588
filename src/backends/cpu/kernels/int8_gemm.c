#include "backends/cpu/kernels/int8_gemm.h"

#include "backends/cpu/kernels/int8_guard.h"
#include "backends/cpu/kernels/simd_bytes.h"
#include "base/processor.h"

#if defined(__wasm_relaxed_simd__)
#include "backends/cpu/kernels/simd_relaxed.h"
#endif

#if defined(ISA_AVX512)
#define WIDTHS(X, form) X(form, 1) X(form, 2) X(form, 3) X(form, 4)
enum { VECTORS = 4, ROWS = 6 };
#elif defined(ISA_AVX2)
#define WIDTHS(X, form) X(form, 1) X(form, 2)
enum { VECTORS = 2, ROWS = 5 };
#elif defined(ISA_NEON)
#define WIDTHS(X, form) X(form, 1) X(form, 2) X(form, 3) X(form, 4)
enum { VECTORS = 4, ROWS = 5 };
#else
#define WIDTHS(X, form) X(form, 1) X(form, 2)
enum { VECTORS = 2, ROWS = 4 };
#endif

INLINE vuint add_products(unit_form form, vuint sums, vuint a, vuint b) {
  if (form == UNIT_QUADS) return v_add_quads(sums, a, b);
#if defined(HAS_BYTE_PRODUCTS)
  if (form == UNIT_GUARDED_QUADS) {
    sums += v_sum_pairs(v_byte_products((vbyte)a, (vbyte)b));
    SETTLE(sums);
    return sums;
  }
#endif
  sums += v_dot_pairs((vshort)a, (vshort)b);
  SETTLE(sums);
  return sums;
}

INLINE void point_at_rows(const int8_panel *p, int64_t first, int rows, const uint8_t **a) {
  UNROLL for (int r = 0; r < rows; r++) a[r] = p->a[first + r];
}

/* It takes `together` units at a time, which must be contiguous. */
INLINE void tile(const int8_panel *p, int64_t first, uintptr_t *prefetch, unit_form form, int rows,
                 int vectors, int together) {
  vuint sums[ROWS][VECTORS], weights[VECTORS];
  const uint8_t *a[ROWS];
  point_at_rows(p, first, rows, a);
  UNROLL for (int r = 0; r < rows; r++) {
    UNROLL for (int v = 0; v < vectors; v++) sums[r][v] = (vuint)v_load(p->initial + v * LANES);
  }
  const char *b = p->b;
  const uintptr_t prefetch_step = p->prefetch_step;
  const int64_t *place = p->places, *end = place + p->units;
  do {
    const int64_t at = *place;
    UNROLL for (int unit = 0; unit < together; unit++) {
      UNROLL for (int v = 0; v < vectors; v++, b += VECTOR_BYTES) weights[v] = (vuint)v_load(b);
      __builtin_prefetch((const void *)*prefetch, 0, 2);
      /* These tiles meet weights the fastest, and may have to fetch two lines for each unit. */
      if (vectors * VECTOR_BYTES > 2 * CACHE_LINE && (form == UNIT_PAIRS || rows == 1)) {
        __builtin_prefetch((const void *)(*prefetch + CACHE_LINE), 0, 2);
      }
      *prefetch += prefetch_step;
      UNROLL for (int r = 0; r < rows; r++) {
        vuint x = v_splat_unit(a[r] + at + unit * UNIT_BYTES);
        UNROLL for (int v = 0; v < vectors; v++) {
          sums[r][v] = add_products(form, sums[r][v], x, weights[v]);
        }
      }
    }
  } while ((place += together) < end);
  int32_t *out = p->sums + first * vectors * LANES;
  UNROLL for (int r = 0; r < rows; r++) {
    UNROLL for (int v = 0; v < vectors; v++, out += LANES) v_store(out, (vfloat)sums[r][v]);
  }
}

#if defined(HAS_BYTE_PRODUCTS)

/* A tile of runs holds each sum in two widths, so it is smaller. */
enum { RUN_VECTORS = 2, RUN_ROWS = REGISTERS / 5 };

/* How far a tile of runs has come. */
typedef struct {
  const int64_t *place;
  const vuint *weights;
  uintptr_t prefetch, prefetch_step;
} cursor;

/* Adds the next RUN_MULTIPLE units to 16-bit sums, or to `starts` if they are a run's first. */
INLINE void add_to_run(vushort sums[RUN_ROWS][RUN_VECTORS], const vushort *starts, bool is_first,
                       const uint8_t *const *a, cursor *c, int pitch, int vectors) {
  const int64_t at = *c->place;
  c->place += RUN_MULTIPLE;
  /* Between them, the tiles across a panel prefetch once for each unit. */
  UNROLL for (int i = 0; i < RUN_MULTIPLE * vectors / pitch; i++, c->prefetch += c->prefetch_step) {
    __builtin_prefetch((const void *)c->prefetch, 0, 2);
  }
  UNROLL for (int unit = 0; unit < RUN_MULTIPLE; unit++, c->weights += pitch) {
    vuint weights[RUN_VECTORS];
    UNROLL for (int v = 0; v < vectors; v++) weights[v] = c->weights[v];
    UNROLL for (int r = 0; r < RUN_ROWS; r++) {
      vuint x = v_splat_unit(a[r] + at + unit * UNIT_BYTES);
      UNROLL for (int v = 0; v < vectors; v++) {
        vushort products = (vushort)v_byte_products((vbyte)x, (vbyte)weights[v]);
        sums[r][v] = products + (is_first && unit == 0 ? starts[v] : sums[r][v]);
        SETTLE(sums[r][v]);
      }
    }
  }
}

/* The runs of a panel: their length, and the rows of numbers that they start from. */
typedef struct {
  int64_t length;
  const vuint *starts;
  int64_t pitch;
} run_plan;

/* Some of the `pitch` vectors of a panel, from number `vector` on. */
INLINE void tile_of_runs(const int8_panel *p, const run_plan *runs, int64_t first,
                         uintptr_t *prefetch, int64_t vector, int pitch, int vectors) {
  const uint8_t *a[RUN_ROWS];
  point_at_rows(p, first, RUN_ROWS, a);
  const vuint *starts = runs->starts + vector;
  vuint sums[RUN_ROWS][RUN_VECTORS];
  UNROLL for (int v = 0; v < vectors; v++) {
    vuint initial = (vuint)v_load(p->initial + (vector + v) * LANES) + starts[v];
    UNROLL for (int r = 0; r < RUN_ROWS; r++) sums[r][v] = initial;
  }
  const int64_t *end = p->places + p->units;
  cursor at = {p->places, (const vuint *)p->b + vector, *prefetch,
               p->prefetch_step * RUN_ROWS / INT8_TILE_ROWS};
  do {
    vushort narrow[RUN_ROWS][RUN_VECTORS];
    starts += runs->pitch;
    add_to_run(narrow, (const vushort *)starts, true, a, &at, pitch, vectors);
    for (int64_t left = runs->length; (left -= RUN_MULTIPLE) > 0 && at.place < end;) {
      add_to_run(narrow, NULL, false, a, &at, pitch, vectors);
    }
    UNROLL for (int r = 0; r < RUN_ROWS; r++) {
      UNROLL for (int v = 0; v < vectors; v++) {
        sums[r][v] += v_sum_pairs((vshort)narrow[r][v]);
        SETTLE(sums[r][v]);
      }
    }
  } while (at.place < end);
  *prefetch = at.prefetch;
  vuint *out = (vuint *)p->sums + first * pitch + vector;
  UNROLL for (int r = 0; r < RUN_ROWS; r++) {
    UNROLL for (int v = 0; v < vectors; v++) out[r * pitch + v] = sums[r][v];
  }
}

INLINE void repair_tile(const int8_panel *p, const int8_guard *guard, int64_t first, int rows,
                        int vectors) {
  const uint8_t *a[INT8_TILE_ROWS];
  point_at_rows(p, first, rows, a);
  const vuint *weights = (const vuint *)((const char *)guard + guard->repairs_at);
  const uint32_t *unit = (const uint32_t *)((const char *)guard + guard->units_at);
  for (int v = 0; v < vectors; v++) {
    if (guard->repairs[v] == 0) continue;
    vuint *out = (vuint *)p->sums + first * vectors + v, sums[INT8_TILE_ROWS];
    UNROLL for (int r = 0; r < rows; r++) sums[r] = out[r * vectors];
    for (const uint32_t *end = unit + guard->repairs[v]; unit < end; unit++, weights++) {
      const int64_t at = p->places[*unit];
      UNROLL for (int r = 0; r < rows; r++) {
        sums[r] = add_products(UNIT_GUARDED_QUADS, sums[r], v_splat_unit(a[r] + at), *weights);
      }
    }
    UNROLL for (int r = 0; r < rows; r++) out[r * vectors] = sums[r];
  }
}

static void repair(const int8_panel *p, const int8_guard *guard, int vectors) {
  int64_t row = 0;
  for (; row + INT8_TILE_ROWS / 2 <= p->rows; row += INT8_TILE_ROWS)
    repair_tile(p, guard, row, INT8_TILE_ROWS, vectors);
  for (; row < p->rows; row++) repair_tile(p, guard, row, 1, vectors);
}

/* Gives the first row that it has left. On its own, its rows' addresses all stay in registers. */
__attribute__((noinline)) static int64_t tiles_of_limited_rows(const int8_panel *p,
                                                               uintptr_t *prefetch) {
  uintptr_t next = *prefetch;
  int64_t row = 0;
  for (; row + ROWS * 2 / 3 <= p->rows; row += ROWS) {
    tile(p, row, &next, UNIT_GUARDED_QUADS, ROWS, VECTORS, RUN_MULTIPLE);
  }
  *prefetch = next;
  return row;
}

/* With one input in each lane, no product saturates. */
INLINE void add_moved_units(const int8_panel *p, int vectors) {
  const vuint *all_weights = (const vuint *)p->b;
  vuint *all_sums = (vuint *)p->sums;
  const int64_t first_row = p->first_row;
  for (const moved_unit *m = p->moved, *end = p->moved_end; m < end; m++) {
    const vuint x = v_splat_unit(m->bytes), even = x & 0x00FF00FF;
    const vuint *weights = all_weights + (int64_t)m->unit * vectors;
    vuint *sums = all_sums + (m->row - first_row) * vectors;
    UNROLL for (int v = 0; v < vectors; v++) {
      const vuint part = add_products(UNIT_GUARDED_QUADS, (vuint){0}, even, weights[v]);
      sums[v] += add_products(UNIT_GUARDED_QUADS, part, x ^ even, weights[v]);
    }
  }
}

#endif

INLINE void panel(const int8_panel *p, unit_form form, int vectors) {
  uintptr_t prefetch = p->prefetch;
  int64_t row = 0;
#if defined(HAS_BYTE_PRODUCTS)
  const int8_guard *guard = (const void *)(p->b + p->units * vectors * VECTOR_BYTES);
  static const vuint no_starts[INT8_MOST_VECTORS];
  run_plan runs = {p->run, no_starts, 0};
  if (form == UNIT_GUARDED_QUADS && p->rows > 1 && !p->moved) {
    runs = (run_plan){guard->run, (const vuint *)(guard + 1), vectors};
  }
  if (form == UNIT_GUARDED_QUADS && runs.length) {
    for (; row + RUN_ROWS * 2 / 3 <= p->rows; row += RUN_ROWS) {
      int v = 0;
      for (; v + RUN_VECTORS <= vectors; v += RUN_VECTORS) {
        tile_of_runs(p, &runs, row, &prefetch, v, vectors, RUN_VECTORS);
      }
      if (v < vectors) tile_of_runs(p, &runs, row, &prefetch, v, vectors, 1);
    }
  } else if (form == UNIT_GUARDED_QUADS && p->moved && vectors == VECTORS) {
    row = tiles_of_limited_rows(p, &prefetch);
  } else
#endif
  {
    for (; row + ROWS * 2 / 3 <= p->rows; row += ROWS)
      tile(p, row, &prefetch, form, ROWS, vectors, 1);
  }
  for (; row < p->rows; row++) tile(p, row, &prefetch, form, 1, vectors, 1);
#if defined(HAS_BYTE_PRODUCTS)
  if (form != UNIT_GUARDED_QUADS) return;
  if (p->moved) {
    add_moved_units(p, vectors);
  } else if (guard->bytes > guard->repairs_at) {
    repair(p, guard, vectors);
  }
#endif
}

#if defined(HAS_BYTE_PRODUCTS)
#define PANELS(X) WIDTHS(X, UNIT_PAIRS) WIDTHS(X, UNIT_GUARDED_QUADS) WIDTHS(X, UNIT_QUADS)
#elif defined(ISA_NEON)
#define PANELS(X) WIDTHS(X, UNIT_PAIRS) WIDTHS(X, UNIT_QUADS)
#else
#define PANELS(X) WIDTHS(X, UNIT_PAIRS)
#endif

#define DEFINE_PANEL(form, vectors)                           \
  static void panel_##form##_##vectors(const int8_panel *p) { \
    panel(p, form, vectors);                                  \
  }
PANELS(DEFINE_PANEL)

static unit_form best_form(void) {
#if defined(__wasm_relaxed_simd__)
  if (quads_are_exact(0) || quads_are_exact(128)) return UNIT_QUADS;
  return byte_products_are_unsigned() ? UNIT_GUARDED_QUADS : UNIT_PAIRS;
#elif defined(HAS_BYTE_PRODUCTS)
  return processor_has_byte_dot_product(processor_get(), VECTOR_BYTES) ? UNIT_QUADS
                                                                       : UNIT_GUARDED_QUADS;
#elif defined(ISA_NEON)
  return processor_has_byte_dot_product(processor_get(), VECTOR_BYTES) ? UNIT_QUADS : UNIT_PAIRS;
#else
  return UNIT_PAIRS;
#endif
}

static uint8_t quad_flip(void) {
#if defined(__wasm_relaxed_simd__)
  return quads_are_exact(128) ? 128 : 0;
#elif defined(ISA_NEON)
  return 128;
#else
  return 0;
#endif
}

static void start_sums(int32_t *out, const int32_t *offsets, const int32_t *weight_sums,
                       uint32_t zero, int64_t count) {
  for (int64_t i = 0; i < count; i += LANES) {
    v_store(out + i, (vfloat)((vuint)v_load(offsets + i) - zero * (vuint)v_load(weight_sums + i)));
  }
}

static void row_terms(const row_transfer *t, uint8_t flip, uint32_t zero, uint32_t factor) {
  const int64_t columns = t->columns, left = columns % LANES, whole = columns - left;
  const vint last_flip = (v_lane_numbers() < (int32_t)left) & flip;
  for (int64_t row = 0; row < t->rows; row++) {
    const uint8_t *x = (const uint8_t *)t->from + row * t->from_stride;
    vuint sums = {0};
    for (int64_t at = 0; at < whole; at += LANES) sums += (vuint)(v_load_bytes(x + at) ^ flip);
    if (left) sums += (vuint)(v_load_bytes_up_to(x + whole, left) ^ last_flip);
    UNROLL for (int apart = LANES / 2; apart > 0; apart /= 2) {
      sums += (vuint)v_permute((vfloat)sums, v_lane_numbers() ^ apart);
    }
    ((int32_t *)t->to)[row] = (int32_t)((sums[0] - (uint32_t)columns * zero) * factor);
  }
}

static void add_to_rows(int32_t *sums, const int32_t *terms, int64_t rows, int64_t width) {
  for (int64_t row = 0; row < rows; row++) {
    const vuint term = (vuint){0} + (uint32_t)terms[row];
    for (const int32_t *end = sums + width; sums < end; sums += LANES) {
      v_store(sums, (vfloat)((vuint)v_load(sums) + term));
    }
  }
}

#define LIST_PANEL(form, vectors) [form][(vectors)-1] = panel_##form##_##vectors,
#if defined(HAS_BYTE_PRODUCTS)
#define LIST_LIMITED(form, vectors) [form][(vectors)-1] = panel_UNIT_GUARDED_QUADS_##vectors,
#else
#define LIST_LIMITED(form, vectors)
#endif
const struct int8_gemm_kernels ISA_NAME(int8_gemm_kernels) = {
    VECTORS,    {PANELS(LIST_PANEL) WIDTHS(LIST_LIMITED, UNIT_LIMITED_QUADS)},
    best_form,  quad_flip,
    start_sums, row_terms,
    add_to_rows};
