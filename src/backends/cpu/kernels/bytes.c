#include "backends/cpu/kernels/bytes.h"

#include "backends/cpu/kernels/simd_math.h"

enum { WAYS = REGISTERS / 8 };

/* The bits of the float 2^23, whose last place is 1. */
enum { WHOLE_NUMBER_BITS = 0x4B000000 };

/* A whole vector if `left` bytes allow, else those. */
INLINE vint load_bytes(const uint8_t *from, int64_t left) {
  if (__builtin_expect(left >= LANES, 1)) return v_load_bytes(from);
#if defined(ISA_AVX512)
  return (vint)_mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8((__mmask16)((1u << left) - 1), from));
#else
  uint8_t whole[LANES] = {0};
  return v_load_bytes(memcpy(whole, from, (size_t)left));
#endif
}

INLINE void store_bytes(uint8_t *to, vint x, int64_t left) {
  if (__builtin_expect(left >= LANES, 1)) {
    v_store_bytes(to, x);
    return;
  }
#if defined(ISA_AVX512)
  _mm512_mask_cvtepi32_storeu_epi8(to, (__mmask16)((1u << left) - 1), (__m512i)x);
#else
  uint8_t whole[LANES];
  v_store_bytes(whole, x);
  memcpy(to, whole, (size_t)left);
#endif
}

INLINE vfloat dequantize(vint bytes, affine a) {
  float offset = 0x1p23f + (float)(a.zero + a.flip);
  return ((vfloat)(bytes ^ (WHOLE_NUMBER_BITS | a.flip)) - offset) * a.scale;
}

/* The bounds of x / scale that keep x from `low` to `high`, and the result inside its type. */
typedef struct {
  vfloat low, high;
  int32_t zero;
} levels;

INLINE levels levels_of(affine a, float low, float high) {
  vfloat least = v_splat((float)(-a.flip - a.zero)), most = least + 255;
  return (levels){v_min(most, v_max(least, v_splat(low / a.scale))),
                  v_min(most, v_max(least, v_splat(high / a.scale))), a.zero};
}

INLINE vint round_to_level(vfloat x, levels l) {
  return (vint)((vuint)(v_min(l.high, v_max(l.low, x)) + ROUNDER) + (uint32_t)l.zero);
}

INLINE vfloat load_sums(const void *sums, int64_t at, bool real) {
  vfloat x = v_load((const float *)sums + at);
  return real ? x : __builtin_convertvector((vint)x, vfloat);
}

static void sums_to_floats(const row_transfer *transfer, const rescaling *r) {
  const row_transfer t = *transfer;
  const vfloat low = v_splat(r->low), high = v_splat(r->high);
  for (int64_t row = 0; row < t.rows; row++) {
    for (int64_t c = 0; c < t.columns; c += LANES) {
      vfloat x = load_sums(t.from, row * t.from_stride + c, r->real_sums);
      x = v_fma(x, v_load(r->scales + c) * r->factor, v_load(r->bias + c));
      v_store_up_to((float *)t.to + row * t.to_stride + c, v_min(high, v_max(low, x)),
                    t.columns - c);
    }
  }
}

/* `ways` whole vectors of columns, or one that may be partial. */
INLINE void requantize_strip(row_transfer t, const rescaling *r, float inverse, levels l,
                             int64_t column, int ways, bool real) {
  vfloat scales[WAYS], bias[WAYS];
  UNROLL for (int i = 0; i < ways; i++) {
    scales[i] = v_load(r->scales + column + i * LANES) * (r->factor * inverse);
    bias[i] = v_load(r->bias + column + i * LANES) * inverse;
  }
  for (int64_t row = 0; row < t.rows; row++) {
    UNROLL for (int i = 0; i < ways; i++) {
      int64_t c = column + i * LANES;
      vfloat x = v_fma(load_sums(t.from, row * t.from_stride + c, real), scales[i], bias[i]);
      store_bytes((uint8_t *)t.to + row * t.to_stride + c, round_to_level(x, l),
                  ways > 1 ? LANES : t.columns - column);
    }
  }
}

INLINE void requantize(row_transfer t, const rescaling *r, affine result, bool real) {
  levels l = levels_of(result, r->low, r->high);
  float inverse = 1 / result.scale;
  int64_t c = 0;
  for (; WAYS > 2 && c + WAYS * LANES <= t.columns; c += WAYS * LANES) {
    requantize_strip(t, r, inverse, l, c, WAYS, real);
  }
  for (; c + 2 * LANES <= t.columns; c += 2 * LANES) requantize_strip(t, r, inverse, l, c, 2, real);
  for (; c < t.columns; c += LANES) requantize_strip(t, r, inverse, l, c, 1, real);
}

static void sums_to_bytes(const row_transfer *t, const rescaling *r, affine result) {
  if (r->real_sums) {
    requantize(*t, r, result, true);
  } else {
    requantize(*t, r, result, false);
  }
}

/* With a fused multiply-add, one correction by the remainder gives the rounded quotient. */
INLINE vfloat divide(vfloat x, float divisor, float inverse) {
#if defined(ISA_PORTABLE)
  (void)inverse;
  return x / divisor;
#else
  vfloat estimate = x * inverse;
  return v_fma(v_fma(estimate, v_splat(-divisor), x), v_splat(inverse), estimate);
#endif
}

static void floats_to_bytes(const row_transfer *transfer, affine result) {
  const row_transfer t = *transfer;
  const levels l = levels_of(result, -INFINITY, INFINITY);
  /* Anything further out saturates too, and an infinity would have no remainder. */
  const vfloat limit = v_splat(512 * result.scale);
  const float inverse = 1 / result.scale;
  for (int64_t row = 0; row < t.rows; row++) {
    for (int64_t c = 0; c < t.columns; c += LANES) {
      vfloat x = v_load_up_to((const float *)t.from + row * t.from_stride + c, t.columns - c);
      vfloat quotient = divide(v_min(limit, v_max(-limit, x)), result.scale, inverse);
      store_bytes((uint8_t *)t.to + row * t.to_stride + c,
                  round_to_level(quotient, l) & ~v_is_nan(x), t.columns - c);
    }
  }
}

static void bytes_to_floats(const row_transfer *transfer, affine source) {
  const row_transfer t = *transfer;
  for (int64_t c = 0; c < t.columns; c += LANES) {
    for (int64_t row = 0; row < t.rows; row++) {
      vint x = load_bytes((const uint8_t *)t.from + row * t.from_stride + c, t.columns - c);
      v_store((float *)t.to + row * t.to_stride + c, dequantize(x, source));
    }
  }
}

static void add(const row_transfer *transfer, const uint8_t *b, const byte_sum *sum) {
  const row_transfer t = *transfer;
  const byte_sum how = *sum;
  const levels l = levels_of(how.result, how.low, how.high);
  const float inverse = 1 / how.result.scale;
  for (int64_t row = 0; row < t.rows; row++, b += t.to_stride) {
    const uint8_t *a = (const uint8_t *)t.from + row * t.from_stride;
    uint8_t *out = (uint8_t *)t.to + row * t.to_stride;
    for (int64_t c = 0; c < t.columns; c += LANES) {
      int64_t left = t.columns - c;
      vfloat x =
          dequantize(load_bytes(a + c, left), how.a) + dequantize(load_bytes(b + c, left), how.b);
      store_bytes(out + c, round_to_level(divide(x, how.result.scale, inverse), l), left);
    }
  }
}

static void flip_bytes(uint8_t *x, int64_t count, uint8_t flip) {
  for (int64_t at = 0; at < count; at += BYTE_RUN) {
    for (int i = 0; i < BYTE_RUN; i++) x[at + i] ^= flip;
  }
}

static void widen(uint16_t *restrict to, const uint8_t *restrict from, int64_t count,
                  uint8_t flip) {
  for (int64_t at = 0; at < count; at += BYTE_RUN) {
    for (int i = 0; i < BYTE_RUN; i++) to[at + i] = from[at + i] ^ flip;
  }
}

INLINE uint8_t larger(uint8_t a, uint8_t b) {
  return a > b ? a : b;
}

static void range(const uint8_t *x, int64_t count, uint8_t flip, int *out_least, int *out_most) {
  uint8_t most = 0, most_inverted = 0;
  int64_t whole = count & -(int64_t)(2 * BYTE_RUN), i = 0;
  for (; i < whole; i++) {
    most = larger(most, x[i] ^ flip);
    most_inverted = larger(most_inverted, (uint8_t) ~(x[i] ^ flip));
  }
  for (; i < count; i++) {
    most = larger(most, x[i] ^ flip);
    most_inverted = larger(most_inverted, (uint8_t) ~(x[i] ^ flip));
  }
  *out_least = UINT8_MAX - most_inverted;
  *out_most = most;
}

INLINE void window_maxima(const column_fold *f, const uint8_t *x, uint8_t *out, int width,
                          uint8_t flip) {
  uint8_t most[BYTE_RUN] = {0};
  for (int64_t a = 0; a < f->counts[0]; a++) {
    for (int64_t b = 0; b < f->counts[1]; b++) {
      for (int64_t c = 0; c < f->counts[2]; c++) {
        const uint8_t *at = x + a * f->strides[0] + b * f->strides[1] + c * f->strides[2];
        for (int i = 0; i < width; i++) most[i] = larger(most[i], at[i] ^ flip);
      }
    }
  }
  for (int i = 0; i < width; i++) most[i] ^= flip;
  memcpy(out, most, width);
}

static void maxima(const column_fold *fold, uint8_t flip) {
  const column_fold f = *fold;
  for (int64_t i = 0; i < f.repeats; i++) {
    const uint8_t *x = (const uint8_t *)f.x + i * f.x_step;
    uint8_t *out = (uint8_t *)f.out + i * f.out_step;
    int64_t c = 0;
    for (; c + BYTE_RUN <= f.width; c += BYTE_RUN)
      window_maxima(&f, x + c, out + c, BYTE_RUN, flip);
    for (; c < f.width; c++) window_maxima(&f, x + c, out + c, 1, flip);
  }
}

const struct bytes_kernels ISA_NAME(bytes_kernels) = {
    sums_to_floats, sums_to_bytes, floats_to_bytes, bytes_to_floats, add,
    flip_bytes,     widen,         range,           maxima};
