#include "backends/cpu/kernels/gemm.h"

#include "backends/cpu/kernels/simd.h"

/* Only the last vector of a row can be partial. */
INLINE vfloat load_column(const float *row, int v, int vectors, int64_t last_lanes) {
  if (v < vectors - 1) return v_load(row + v * LANES);
#if defined(ISA_AVX512)
  return v_load_part(row + v * LANES, last_lanes);
#else
  return v_load_up_to(row + v * LANES, last_lanes);
#endif
}

INLINE void store_column(float *row, int v, int vectors, int64_t last_lanes, vfloat x) {
  if (v < vectors - 1) {
    v_store(row + v * LANES, x);
    return;
  }
#if defined(ISA_AVX512)
  v_store_part(row + v * LANES, x, last_lanes);
#else
  v_store_up_to(row + v * LANES, x, last_lanes);
#endif
}

#define EACH_SUM(r, v) \
  UNROLL for (int r = 0; r < rows; r++) UNROLL for (int v = 0; v < vectors; v++)

/* With vectors as wide as a cache line, a deep panel streams from the second-level cache faster
 * than the hardware fetches it. This is how far ahead it is asked for, in floats. */
enum { PANEL_LEAD = LANES == 16 ? 256 : 0 };

typedef vfloat tile_sums[GEMM_MAX_ROWS][GEMM_MAX_VECTORS];

/* Keeps the compiler from working out, and then spilling, every address that follows from `p`. */
#define OPAQUE(p) __asm__("" : "+r"(p))

/* Keeps it from loading a vector again for each use. */
#if defined(__AVX2__) && !defined(EMULATED)
#define IN_REGISTER(x) __asm__("" : "+v"(x))
#else
#define IN_REGISTER(x) (void)(x)
#endif

#define EACH_ROW(r, p, stride) \
  UNROLL for (int r = 0; r < rows; r++, (p) += (stride), __extension__({ OPAQUE(p); }))
#define EACH_VECTOR(v) UNROLL for (int v = 0; v < vectors; v++)

INLINE void prefetch_tile(const float *p, int64_t stride, int rows, int vectors) {
  EACH_ROW(r, p, stride) EACH_VECTOR(v) __builtin_prefetch(p + v * LANES);
}

INLINE void start_sums(tile_sums sums, const gemm_tile *t, int64_t row, int rows, int vectors) {
  static const float zeros[GEMM_MAX_VECTORS * LANES];
  const int64_t last_lanes = t->columns - (vectors - 1) * LANES;
  const float *c = t->c + row * t->c_stride;
  if (t->accumulate) {
    EACH_ROW(r, c, t->c_stride) EACH_VECTOR(v) sums[r][v] = load_column(c, v, vectors, last_lanes);
  } else {
    const float *bias = t->bias ? t->bias : zeros;
    EACH_SUM(r, v) sums[r][v] = v_load(bias + v * LANES);
    if (!t->resident) prefetch_tile(c, t->c_stride, rows, vectors);
  }
  if (t->residual) {
    prefetch_tile(t->residual + row * t->residual_stride, t->residual_stride, rows, vectors);
  }
}

INLINE void finish_sums(tile_sums sums, const gemm_tile *t, int64_t row, int rows, int vectors) {
  const int64_t last_lanes = t->columns - (vectors - 1) * LANES, c_stride = t->c_stride;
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

INLINE void multiply_tiles(const gemm_tile *t, int64_t count, int rows, int vectors, bool deep) {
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
      for (; deep && k < -1; k += 2, b += 2 * vectors * LANES, prefetch += 2 * prefetch_step) {
        OPAQUE(b);
        OPAQUE(prefetch);
        __builtin_prefetch(prefetch, 0, 2);
        multiply_step(sums, a, k, b, rows, vectors, true);
        multiply_step(sums, a, k + 1, b + vectors * LANES, rows, vectors, true);
      }
      for (; k != 0; k++, b += vectors * LANES, prefetch += prefetch_step) {
        OPAQUE(b);
        OPAQUE(prefetch);
        __builtin_prefetch(prefetch, 0, 2);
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

#define DEFINE_TILE(vectors, rows)                                         \
  static void tile_##vectors##_##rows(const gemm_tile *t, int64_t count) { \
    multiply_tiles(t, count, rows, vectors, false);                        \
  }
#define DEFINE_DEEP(vectors, rows)                                \
  static void deep_##vectors(const gemm_tile *t, int64_t count) { \
    multiply_tiles(t, count, rows, vectors, true);                \
  }
#define LIST_DEEP(vectors, rows) [vectors] = deep_##vectors,
#define LIST_TILE(vectors, rows) [vectors][rows] = tile_##vectors##_##rows,
TILES(DEFINE_TILE)
DEEP_TILES(DEFINE_DEEP)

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

/* Vector k of a tap gets, in the lane of each input, its weight for the output k lanes away by
 * exclusive or. */
static void turn_weights(const float *from, int64_t taps, int depth, vfloat *to) {
  const vint lanes = v_lane_numbers();
  for (int64_t tap = 0; tap < taps; tap++, to += depth) {
    for (int k = 0; k < depth; k++) to[k] = v_load(from + (tap * depth + k) * LANES);
    for (int bit = 1; bit < depth; bit *= 2) {
      const vint swaps = (lanes & bit) != 0;
      for (int k = 0; k < depth; k = (k + bit + 1) & ~bit) {
        vfloat first = to[k], second = to[k + bit];
        to[k] = v_select(swaps, second, first);
        to[k + bit] = v_select(swaps, first, second);
      }
    }
    for (int k = 1; k < depth; k++) to[k] = v_permute(to[k], lanes ^ k);
  }
}

/* Each product stays in its input's lane through all of the taps, and only the sums are moved. */
INLINE void multiply_groups(const gemm_tile *t, const vfloat *weights, int64_t count, int vectors) {
  const int fit = REGISTERS * 3 / 4 / (vectors + (REGISTERS < 32)), rows = fit < 6 ? fit : 6;
  const int64_t columns = t->columns, ahead = rows * t->prefetch_step;
  for (int64_t row = 0; row < count; row += rows) {
    vfloat sums[6][LANES / 2];
    EACH_SUM(r, k) sums[r][k] = v_splat(0);
    for (int64_t tap = 0; tap < t->segments; tap++) {
      const float *const *a = t->a + tap * t->a_pitch + row;
      vfloat inputs[6];
      UNROLL for (int r = 0; r < rows; r++) {
        const float *pixel = a[row + r < count ? r : 0] + t->a_offset;
        inputs[r] = load_column(pixel, 0, 1, columns);
        __builtin_prefetch((const char *)pixel + ahead);
      }
      EACH_VECTOR(k) {
        vfloat weight = weights[tap * vectors + k];
        IN_REGISTER(weight);
        UNROLL for (int r = 0; r < rows; r++) sums[r][k] = v_fma(inputs[r], weight, sums[r][k]);
      }
    }
    UNROLL for (int r = 0; r < rows; r++) {
      if (row + r >= count) continue;
      vfloat sum = v_load(t->bias) + sums[r][0];
      UNROLL for (int k = 1; k < vectors; k++) sum += v_permute(sums[r][k], v_lane_numbers() ^ k);
      store_column(t->c + (row + r) * t->c_stride, 0, 1, columns,
                   v_min(v_splat(t->high), v_max(v_splat(t->low), sum)));
    }
  }
}

static void narrow_groups(const gemm_tile *t, int64_t rows) {
  vfloat weights[NARROW_MAX_TAPS * LANES / 2];
  turn_weights(t->b, t->segments, (int)t->depth, weights);
  if (t->depth == 2) multiply_groups(t, weights, rows, 2);
#if LANES > 4
  if (t->depth == 4) multiply_groups(t, weights, rows, 4);
#endif
#if LANES > 8
  if (t->depth == 8) multiply_groups(t, weights, rows, 8);
#endif
}

static const void *element(const void *from, int64_t index) {
  return (const char *)from + index * (int64_t)sizeof(float);
}

static int64_t lanes_within(int64_t count) {
  return count < 0 ? 0 : count < LANES ? count : LANES;
}

/* The square that the next columns will take is fetched meanwhile. */
INLINE void pack_square(const char *from, int64_t column_stride, int64_t depth, int64_t columns,
                        float *to, int64_t pitch) {
  const int64_t step = column_stride * (int64_t)sizeof(float);
  vfloat square[LANES];
  UNROLL for (int i = 0; i < LANES; i++, from += step) {
    OPAQUE(from);
    square[i] = i < columns ? v_load_up_to(from, depth) : v_splat(0);
    __builtin_prefetch(from + LANES * step, 0, 2);
  }
  v_transpose(square);
  UNROLL for (int i = 0; i < LANES; i++, to += pitch) {
    OPAQUE(to);
    if (i < depth) v_store(to, square[i]);
  }
}

static void pack_transposed(const void *from, int64_t column_stride, int64_t depth, int64_t columns,
                            float *panel, int64_t width, int64_t pitch) {
  for (int64_t n = 0; n < width; n += LANES) {
    for (int64_t k = 0; k < depth; k += LANES) {
      const void *corner = element(from, n * column_stride + k);
      if (n + LANES <= columns && k + LANES <= depth) {
        pack_square(corner, column_stride, LANES, LANES, panel + k * pitch + n, pitch);
      } else {
        pack_square(corner, column_stride, depth - k, columns - n, panel + k * pitch + n, pitch);
      }
    }
  }
}

static void pack(const void *from, int64_t depth_stride, int64_t column_stride, int64_t depth,
                 int64_t columns, float *panel, int64_t width, int64_t pitch) {
  if (depth_stride == 1 && column_stride != 1) {
    pack_transposed(from, column_stride, depth, columns, panel, width, pitch);
    return;
  }
  for (int64_t k = 0; k < depth; k++, panel += pitch) {
    const void *row = element(from, k * depth_stride);
    if (column_stride == 1) {
      for (int64_t n = 0; n < width; n += LANES) {
        v_store(panel + n, v_load_up_to(element(row, n), lanes_within(columns - n)));
      }
      continue;
    }
    for (int64_t n = 0; n < columns; n++) {
      memcpy(panel + n, element(row, n * column_stride), sizeof(float));
    }
    for (int64_t n = columns; n < width; n++) panel[n] = 0;
  }
}

const gemm_kernels ISA_NAME(gemm_kernels) = {
    BEST_VECTORS,  {MOST_ROWS}, {TILES(LIST_TILE)}, {NULL, DEEP_TILES(LIST_DEEP)}, gemv,
    narrow_groups, pack};
