#include "backends/cpu/kernels/halves.h"

#include "backends/cpu/kernels/gemm_parts.h"
#include "backends/cpu/kernels/simd_halves.h"

/* The bits of some float32 numbers: float16's least normal and its largest, and infinity. */
enum { LEAST_NORMAL = 0x38800000, LARGEST = 0x477FE000, INFINITE = 0x7F800000 };

/* float32 has so many more bits of fraction than float16, and an exponent bias so much larger. */
enum { EXTRA_BITS = 13, EXTRA_BIAS = 112 };

INLINE vint load_bits(const void *floats, int64_t at, int64_t count) {
  return (vint)v_load_up_to((const char *)floats + at * sizeof(float), count - at);
}

/* A magnitude below float16's normal numbers, in units of its least subnormal one; else 0. */
INLINE vint subnormal_units(vint magnitude) {
  return __builtin_convertvector((vfloat)(magnitude & (magnitude < LEAST_NORMAL)) * 0x1p24f, vint);
}

/* A NaN does not fit, as widening may change its bits. */
INLINE vint fits_float16(vint bits) {
  const vint magnitude = bits & INT32_MAX;
  const vint normal = (magnitude >= LEAST_NORMAL) & (magnitude <= LARGEST) &
                      ((magnitude & ((1 << EXTRA_BITS) - 1)) == 0);
  const vfloat subnormal = __builtin_convertvector(subnormal_units(magnitude), vfloat) * 0x1p-24f;
  return normal | ((vint)subnormal == magnitude) | (magnitude == INFINITE);
}

/* Bytes to fetch ahead in a mapped file, at whose small pages the CPU's own prefetcher halts. */
enum { SCAN_LEAD = 4096 };

static bool fit(const void *floats, int64_t count, half_format format) {
  for (int64_t at = 0; at < count; at += LANES) {
    const vint bits = load_bits(floats, at, count);
    __builtin_prefetch((const char *)floats + at * sizeof(float) + SCAN_LEAD);
    if (v_any(format == HALF_BFLOAT16 ? (bits & 0xFFFF) != 0 : ~fits_float16(bits))) return false;
  }
  return true;
}

INLINE vint to_float16(vint bits) {
  const vint magnitude = bits & INT32_MAX;
  const vint normal = (magnitude >> EXTRA_BITS) - (EXTRA_BIAS << 10);
  return (normal & (magnitude >= LEAST_NORMAL) & 0x7FFF) | subnormal_units(magnitude) |
         ((magnitude == INFINITE) & 0x7C00) | (bits >> 16 & 0x8000);
}

static void narrow(const void *floats, int64_t count, half_format format, uint16_t *halves) {
  for (int64_t at = 0; at < count; at += LANES) {
    const vint bits = load_bits(floats, at, count);
    const vhalf result =
        __builtin_convertvector(format == HALF_BFLOAT16 ? bits >> 16 : to_float16(bits), vhalf);
    if (count - at >= LANES) {
      memcpy(halves + at, &result, sizeof result);
    } else {
      memcpy(halves + at, &result, (size_t)(count - at) * sizeof *halves);
    }
  }
}

INLINE vfloat load_halves(const void *from, half_format format) {
  return format == HALF_FLOAT16 ? v_load_float16(from) : v_load_bfloat16(from);
}

/* The last vector overlaps the one before. */
static void widen(const void *halves, int64_t count, half_format format, float *floats) {
  for (int64_t next = 0; next < count; next += LANES) {
    const int64_t at = next + LANES <= count ? next : count - LANES;
    v_store(floats + at, load_halves((const uint16_t *)halves + at, format));
  }
}

/* ---- Products ---- */

void ISA_NAME(store_sums)(const vfloat *sums, const float *addend, const sum_ending *ending,
                          int64_t row, float *c, int64_t columns) {
  for (int64_t at = 0; at < columns; at += LANES) {
    vfloat x = sums[at / LANES];
    if (addend) x += v_load_up_to(addend + at, columns - at);
    if (ending && ending->residual) {
      x += v_load_up_to(ending->residual + row * ending->residual_stride + at, columns - at);
    }
    if (ending) x = v_min(v_splat(ending->high), v_max(v_splat(ending->low), x));
    v_store_up_to(c + at, x, columns - at);
  }
}

INLINE void multiply_rows(const half_tile *t, const float *const *a, half_format format, int rows,
                          vfloat out[][VECTORS]) {
  static const float zeros[WIDTH];
  const int vectors = VECTORS;
  const float *start = t->bias ? t->bias : zeros;
  const char *b = t->b, *stream_end = t->stream_end;
  float *widened = t->widened;
  vfloat sums[TALL_TILE_ROWS][VECTORS];
  EACH_SUM(r, v) sums[r][v] = v_load(start + v * LANES);
  for (int64_t k = -t->depth; k != 0; k++, b += 2 * WIDTH) {
    vfloat weights[VECTORS];
    prefetch_weights(b, 2 * WIDTH, stream_end);
    EACH_VECTOR(v) {
      weights[v] = load_halves(b + 2 * v * LANES, format);
      if (rows > SHORT_TILE_ROWS) v_store(widened + v * LANES, weights[v]);
    }
    if (rows > SHORT_TILE_ROWS) widened += WIDTH;
    EACH_SUM(r, v) sums[r][v] = v_fma(v_splat(a[r][k]), weights[v], sums[r][v]);
  }
  EACH_SUM(r, v) out[r][v] = sums[r][v];
}

static void multiply(const half_tile *t, half_format format) {
  /* Rows that are missing repeat the first. */
  const float *a[TALL_TILE_ROWS];
  UNROLL for (int r = 0; r < TALL_TILE_ROWS; r++) {
    a[r] = t->a[r < t->rows ? r : 0] + t->a_offset + t->depth;
  }
  vfloat sums[TALL_TILE_ROWS][VECTORS];
  if (t->rows > SHORT_TILE_ROWS && format == HALF_FLOAT16) {
    multiply_rows(t, a, HALF_FLOAT16, TALL_TILE_ROWS, sums);
  } else if (t->rows > SHORT_TILE_ROWS) {
    multiply_rows(t, a, HALF_BFLOAT16, TALL_TILE_ROWS, sums);
  } else if (format == HALF_FLOAT16) {
    multiply_rows(t, a, HALF_FLOAT16, SHORT_TILE_ROWS, sums);
  } else {
    multiply_rows(t, a, HALF_BFLOAT16, SHORT_TILE_ROWS, sums);
  }
  for (int64_t r = 0; r < t->rows; r++) {
    float *c = t->c + r * t->c_stride;
    ISA_NAME(store_sums)(sums[r], t->bias ? NULL : c, t->ending, r, c, t->columns);
  }
}

const halves_kernels ISA_NAME(halves_kernels) = {fit, narrow, widen, multiply};
