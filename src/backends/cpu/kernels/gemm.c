#include "backends/cpu/kernels/gemm.h"

#include "backends/cpu/kernels/gemm_parts.h"
#include "backends/cpu/kernels/stream.h"

/* With vectors as wide as a cache line, a deep panel streams from the second-level cache faster
 * than the hardware fetches it. This is how far ahead it is asked for, in floats. */
enum { PANEL_LEAD = LANES == 16 ? 256 : 0 };

typedef vfloat tile_sums[GEMM_MAX_ROWS][GEMM_MAX_VECTORS];

INLINE void prefetch_tile(const float *p, int64_t stride, int rows, int vectors) {
  EACH_ROW(r, p, stride) EACH_VECTOR(v) __builtin_prefetch(p + v * LANES);
}

INLINE void start_sums(tile_sums sums, const gemm_tile *t, int64_t row, int rows, int vectors) {
  static const float zeros[GEMM_MAX_VECTORS * LANES];
  const float *bias = t->bias && !t->accumulate ? t->bias : zeros;
  EACH_SUM(r, v) sums[r][v] = v_load(bias + v * LANES);
  if (!t->resident) prefetch_tile(t->c + row * t->c_stride, t->c_stride, rows, vectors);
  if (t->residual) {
    prefetch_tile(t->residual + row * t->residual_stride, t->residual_stride, rows, vectors);
  }
}

INLINE void finish_sums(tile_sums sums, const gemm_tile *t, int64_t row, int rows, int vectors) {
  const int64_t last_lanes = t->columns - (vectors - 1) * LANES, c_stride = t->c_stride;
  if (t->accumulate) {
    const float *before = t->c + row * c_stride;
    EACH_ROW(r, before, c_stride) {
      EACH_VECTOR(v) sums[r][v] += load_column(before, v, vectors, last_lanes);
    }
  }
  if (t->residual) {
    const float *residual = t->residual + row * t->residual_stride;
    EACH_ROW(r, residual, t->residual_stride) {
      EACH_VECTOR(v) sums[r][v] += load_column(residual, v, vectors, last_lanes);
    }
  }
  if (t->low > -INFINITY) EACH_SUM(r, v) sums[r][v] = v_max(v_splat(t->low), sums[r][v]);
  if (t->high < INFINITY) EACH_SUM(r, v) sums[r][v] = v_min(v_splat(t->high), sums[r][v]);
  float *c = t->c + row * c_stride;
  EACH_ROW(r, c, c_stride) EACH_VECTOR(v) store_column(c, v, vectors, last_lanes, sums[r][v]);
}

INLINE void multiply_step(tile_sums sums, const float *const *a, int64_t k, const float *b,
                          int rows, int vectors, bool deep) {
  vfloat weights[GEMM_MAX_VECTORS];
  EACH_VECTOR(v) {
    weights[v] = v_load(b + v * LANES);
    if (deep && PANEL_LEAD > 0) __builtin_prefetch(b + PANEL_LEAD + v * LANES);
  }
  EACH_SUM(r, v) sums[r][v] = v_fma(v_splat(a[r][k]), weights[v], sums[r][v]);
}

typedef enum { SHALLOW, DEEP, STREAMED } panel_kind;

INLINE void multiply_tiles(const gemm_tile *t, int64_t count, int rows, int vectors,
                           panel_kind kind) {
  const char *prefetch = t->prefetch;
  const int64_t prefetch_step = t->prefetch_step;
  for (int64_t row = 0; row < count * rows; row += rows) {
    tile_sums sums;
    start_sums(sums, t, row, rows, vectors);
    const float *b = t->b, *const *pointers = t->a + row;
    for (int64_t left = t->segments; left > 0; left--, pointers += t->a_pitch) {
      const float *a[GEMM_MAX_ROWS];
      UNROLL for (int r = 0; r < rows; r++) a[r] = pointers[r] + t->a_offset + t->depth;
      int64_t k = -t->depth;
      for (; kind == DEEP && k < -1;
           k += 2, b += 2 * vectors * LANES, prefetch += 2 * prefetch_step) {
        OPAQUE(b);
        OPAQUE(prefetch);
        __builtin_prefetch(prefetch, 0, 2);
        multiply_step(sums, a, k, b, rows, vectors, true);
        multiply_step(sums, a, k + 1, b + vectors * LANES, rows, vectors, true);
      }
      for (; k != 0; k++, b += vectors * LANES, prefetch += prefetch_step) {
        OPAQUE(b);
        OPAQUE(prefetch);
        if (kind == STREAMED) {
          stream_ahead(prefetch, prefetch_step, t->stream_end);
        } else {
          __builtin_prefetch(prefetch, 0, 2);
        }
        multiply_step(sums, a, k, b, rows, vectors, false);
      }
    }
    finish_sums(sums, t, row, rows, vectors);
  }
}

/* The tiles that fit the registers, as X(vectors, rows). */
#define ROWS_TO_4(X, v) X(v, 1) X(v, 2) X(v, 3) X(v, 4)
#define ROWS_TO_6(X, v) ROWS_TO_4(X, v) X(v, 5) X(v, 6)
#define ROWS_TO_8(X, v) ROWS_TO_6(X, v) X(v, 7) X(v, 8)
#if REGISTERS == 32
enum { BEST_VECTORS = 4 };
#define TILES(X) ROWS_TO_8(X, 1) ROWS_TO_8(X, 2) ROWS_TO_8(X, 3) ROWS_TO_6(X, 4)
#define DEEP_TILES(X) X(3, 8) X(4, 6)
#define MOST_ROWS 0, 8, 8, 8, 6
#elif defined(ISA_WASM) /* An engine keeps one register for itself. */
enum { BEST_VECTORS = 2 };
#define TILES(X) ROWS_TO_8(X, 1) ROWS_TO_6(X, 2) X(3, 1) X(3, 2) X(3, 3)
#define DEEP_TILES(X)
#define MOST_ROWS 0, 8, 6, 3, 0
#else
enum { BEST_VECTORS = 2 };
#define TILES(X) ROWS_TO_8(X, 1) ROWS_TO_6(X, 2) ROWS_TO_4(X, 3)
#if LANES > 4
#define DEEP_TILES(X) X(2, 6) X(3, 4)
#else
#define DEEP_TILES(X)
#endif
#define MOST_ROWS 0, 8, 6, 4, 0
#endif

#if LANES > 4
#define STREAM_TILES(X) ROWS_TO_6(X, BEST_VECTORS)
#else
#define STREAM_TILES(X)
#endif

#define DEFINE_TILE(vectors, rows)                                         \
  static void tile_##vectors##_##rows(const gemm_tile *t, int64_t count) { \
    multiply_tiles(t, count, rows, vectors, SHALLOW);                      \
  }
#define DEFINE_DEEP(vectors, rows)                                \
  static void deep_##vectors(const gemm_tile *t, int64_t count) { \
    multiply_tiles(t, count, rows, vectors, DEEP);                \
  }
#define DEFINE_STREAM(vectors, rows)                             \
  static void stream_##rows(const gemm_tile *t, int64_t count) { \
    multiply_tiles(t, count, rows, vectors, STREAMED);           \
  }
#define LIST_STREAM(vectors, rows) [rows] = stream_##rows,
#define LIST_DEEP(vectors, rows) [vectors] = deep_##vectors,
#define LIST_TILE(vectors, rows) [vectors][rows] = tile_##vectors##_##rows,
TILES(DEFINE_TILE)
DEEP_TILES(DEFINE_DEEP)
STREAM_TILES(DEFINE_STREAM)

/* Panel p starts p * `lead` steps into its depth. */
INLINE void multiply_panels(const float *a, int64_t depth, int64_t lead, const float *b,
                            int64_t b_pitch, int rows, float *c, int64_t c_pitch) {
  const int vectors = BEST_VECTORS;
  vfloat sums[GEMV_STREAMS][BEST_VECTORS];
  b_pitch += lead * vectors * LANES;
  EACH_SUM(p, v) sums[p][v] = v_load(c + p * c_pitch + v * LANES);
  for (int64_t k = 0; k < depth; k++, b += vectors * LANES) {
    EACH_SUM(p, v)
    sums[p][v] = v_fma(v_splat(a[k + p * lead]), v_load(b + p * b_pitch + v * LANES), sums[p][v]);
  }
  EACH_SUM(p, v) v_store(c + p * c_pitch + v * LANES, sums[p][v]);
}

static void multiply_panel(const float *a, int64_t begin, int64_t end, const float *b, float *c) {
  multiply_panels(a + begin, end - begin, 0, b + begin * BEST_VECTORS * LANES, 0, 1, c, 0);
}

/* The hardware's prefetcher pauses at the end of each page. So the panels are read a quarter of a
 * page out of step, and never pause together. */
static void multiply_staggered(const float *a, int64_t depth, const float *b, int64_t b_pitch,
                               float *c, int64_t c_pitch) {
  enum { LEAD = 256 / (BEST_VECTORS * LANES) };
  const int64_t shared = depth - (GEMV_STREAMS - 1) * LEAD;
  for (int p = 1; p < GEMV_STREAMS; p++) {
    multiply_panel(a, 0, p * LEAD, b + p * b_pitch, c + p * c_pitch);
  }
  multiply_panels(a, shared, LEAD, b, b_pitch, GEMV_STREAMS, c, c_pitch);
  for (int p = 0; p < GEMV_STREAMS - 1; p++) {
    multiply_panel(a, shared + p * LEAD, depth, b + p * b_pitch, c + p * c_pitch);
  }
}

static void gemv(const float *a, int64_t depth, const float *b, int64_t b_pitch, int panels,
                 float *c, int64_t c_pitch) {
  if (panels == 4 && depth > 256) multiply_staggered(a, depth, b, b_pitch, c, c_pitch);
  if (panels == 4 && depth <= 256) multiply_panels(a, depth, 0, b, b_pitch, 4, c, c_pitch);
  if (panels == 3) multiply_panels(a, depth, 0, b, b_pitch, 3, c, c_pitch);
  if (panels == 2) multiply_panels(a, depth, 0, b, b_pitch, 2, c, c_pitch);
  if (panels == 1) multiply_panel(a, 0, depth, b, c);
}

static void gemv_vector(const float *a, int64_t depth, const float *b, int64_t width, float *c) {
  enum { LEAD_ROWS = 16 };
  vfloat sum = v_load(c);
  for (int64_t k = 0; k < depth; k++, b += width) {
    __builtin_prefetch((const void *)((uintptr_t)b + LEAD_ROWS * width * sizeof(float)));
    sum = v_fma(v_splat(a[k]), v_load(b), sum);
  }
  v_store(c, sum);
}

static void add_row(const float *part, float *c, int64_t columns) {
  for (int64_t i = 0; i < columns; i += LANES) v_store(c + i, v_load(part + i) + v_load(c + i));
}

const gemm_kernels ISA_NAME(gemm_kernels) = {BEST_VECTORS,
                                             {MOST_ROWS},
                                             {TILES(LIST_TILE)},
                                             {NULL, DEEP_TILES(LIST_DEEP)},
                                             {NULL, STREAM_TILES(LIST_STREAM)},
                                             gemv,
                                             gemv_vector,
                                             add_row,
                                             ISA_NAME(narrow_groups),
                                             ISA_NAME(pack_panel)};
