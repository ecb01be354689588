#include "backends/cpu/kernels/int8_winograd.h"

#include "backends/cpu/kernels/simd_bytes.h"

enum { SHORT_LANES = 2 * LANES };

/* The usual transform times 24, but for the last point, which `combine` multiplies by 4. */
INLINE void spread_taps(vshort a, vshort b, vshort c, vshort out[TILE_INPUTS]) {
  out[0] = 6 * a;
  out[1] = -4 * (a + b + c);
  out[2] = -4 * (a - b + c);
  out[3] = a + 2 * b + 4 * c;
  out[4] = a - 2 * b + 4 * c;
  out[5] = 6 * c;
}

static void filter(const int16_t *taps, int64_t count, int16_t *points, int64_t point_stride) {
  for (int64_t at = 0; at < count; at += SHORT_LANES) {
    vshort lines[3][TILE_INPUTS], column[TILE_INPUTS];
    for (int64_t y = 0; y < 3; y++) {
      const int16_t *line = taps + 3 * y * count + at;
      spread_taps((vshort)v_load(line), (vshort)v_load(line + count),
                  (vshort)v_load(line + 2 * count), lines[y]);
    }
    for (int64_t x = 0; x < TILE_INPUTS; x++) {
      spread_taps(lines[0][x], lines[1][x], lines[2][x], column);
      UNROLL for (int y = 0; y < TILE_INPUTS; y++) {
        v_store(points + (y * TILE_INPUTS + x) * point_stride + at, (vfloat)column[y]);
      }
    }
  }
}

INLINE vshort load_widened(const uint8_t *from, int64_t left) {
  uint8_t whole[SHORT_LANES];
  if (__builtin_expect(left < SHORT_LANES, 0)) {
#if defined(ISA_AVX512) && !defined(EMULATED)
    return (vshort)_mm512_cvtepu8_epi16(_mm256_maskz_loadu_epi8((1u << left) - 1, from));
#else
    from = memcpy(memset(whole, 0, sizeof whole), from, (size_t)left);
#endif
  }
  uint8_t __attribute__((vector_size(sizeof whole))) bytes;
  memcpy(&bytes, from, sizeof bytes);
#if defined(ISA_AVX512) && !defined(EMULATED)
  return (vshort)_mm512_cvtepu8_epi16((__m256i)bytes);
#elif defined(ISA_AVX2)
  return (vshort)_mm256_cvtepu8_epi16((__m128i)bytes);
#else
  return __builtin_convertvector(bytes, vshort);
#endif
}

INLINE void spread_inputs(const vshort x[TILE_INPUTS], vshort out[TILE_INPUTS]) {
  const vshort even = x[4] - 4 * x[2], odd = x[3] - 4 * x[1], upper = x[4] - x[2],
               lower = x[3] - x[1];
  out[0] = 4 * (x[0] - x[2]) + upper;
  out[1] = even + odd;
  out[2] = even - odd;
  out[3] = upper + 2 * lower;
  out[4] = upper - 2 * lower;
  out[5] = x[5] - x[3] - 4 * lower;
}

static void input(const uint8_t *const pixels[TILE_POINTS], int64_t channels, affine quantization,
                  int16_t *points, int64_t point_stride) {
  const int16_t flip = quantization.flip, zero = (int16_t)(quantization.zero + flip);
  for (int64_t c = 0; c < channels; c += SHORT_LANES) {
    vshort lines[TILE_INPUTS][TILE_INPUTS], in[TILE_INPUTS], out[TILE_INPUTS];
    for (int y = 0; y < TILE_INPUTS; y++) {
      UNROLL for (int x = 0; x < TILE_INPUTS; x++) {
        in[x] = (load_widened(pixels[y * TILE_INPUTS + x] + c, channels - c) ^ flip) - zero;
      }
      spread_inputs(in, lines[y]);
    }
    for (int64_t x = 0; x < TILE_INPUTS; x++) {
      UNROLL for (int y = 0; y < TILE_INPUTS; y++) in[y] = lines[y][x];
      spread_inputs(in, out);
      UNROLL for (int y = 0; y < TILE_INPUTS; y++) {
        v_store(points + (y * TILE_INPUTS + x) * point_stride + c, (vfloat)out[y]);
      }
    }
  }
}

INLINE void combine(const vuint m[TILE_INPUTS], vuint out[TILE_OUTPUTS]) {
  const vuint near_sum = m[1] + m[2], near_difference = m[1] - m[2];
  const vuint far_sum = m[3] + m[4], far_difference = m[3] - m[4];
  out[0] = m[0] + near_sum + far_sum;
  out[1] = near_difference + 2 * far_difference;
  out[2] = near_sum + 4 * far_sum;
  out[3] = near_difference + 4 * (2 * far_difference + m[5]);
}

static void output(const int32_t *points, int64_t point_stride, int64_t columns,
                   const int32_t *offsets, int32_t *sums, int64_t line_stride) {
  enum { INVERSE_OF_9 = 0x38E38E39, LOG_OF_64 = 6 };
  for (int64_t c = 0; c < columns; c += LANES) {
    vuint lines[TILE_INPUTS][TILE_OUTPUTS], in[TILE_INPUTS], out[TILE_OUTPUTS];
    const int32_t *point = points + c;
    for (int y = 0; y < TILE_INPUTS; y++) {
      UNROLL for (int x = 0; x < TILE_INPUTS; x++, point += point_stride) in[x] =
          (vuint)v_load(point);
      combine(in, lines[y]);
    }
    const vuint offset = (vuint)v_load(offsets + c);
    for (int64_t x = 0; x < TILE_OUTPUTS; x++) {
      UNROLL for (int y = 0; y < TILE_INPUTS; y++) in[y] = lines[y][x];
      combine(in, out);
      UNROLL for (int y = 0; y < TILE_OUTPUTS; y++) {
        vint sum = (vint)(out[y] * INVERSE_OF_9) >> LOG_OF_64;
        v_store(sums + y * line_stride + x * columns + c, (vfloat)((vuint)sum + offset));
      }
    }
  }
}

const struct int8_winograd_kernels ISA_NAME(int8_winograd_kernels) = {filter, input, output};
