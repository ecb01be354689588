#include "backends/cpu/kernels/quantize.h"

#include "backends/cpu/kernels/simd.h"

#define QUANTIZE(type)                                                                            \
  static void quantize_##type(void *restrict out, const float *x, const float *scales,            \
                              const void *restrict zeros, int64_t count, float low, float high) { \
    for (int64_t run = 0; run < count; run += ELEMENT_RUN) {                                      \
      float offsets[ELEMENT_RUN];                                                                 \
      int32_t levels[ELEMENT_RUN];                                                                \
      for (int i = 0; i < ELEMENT_RUN; i++) offsets[i] = ((const type *)zeros)[run + i];          \
      round_to_levels(levels, x + run, scales + run, offsets, low, high);                         \
      for (int i = 0; i < ELEMENT_RUN; i++) ((type *)out)[run + i] = (type)levels[i];             \
    }                                                                                             \
  }

/* `real` holds the difference exactly, so the product is rounded once. */
#define DEQUANTIZE(type, whole, real)                                                     \
  static void dequantize_##type(float *restrict out, const void *restrict x,              \
                                const float *restrict scales, const void *restrict zeros, \
                                int64_t count) {                                          \
    FOR_EACH_ELEMENT(count) {                                                             \
      whole difference = (whole)((const type *)x)[i] - (whole)((const type *)zeros)[i];   \
      out[i] = (float)((real)difference * scales[i]);                                     \
    }                                                                                     \
  }

INLINE void round_to_levels(int32_t *levels, const float *x, const float *scales,
                            const float *zeros, float low, float high) {
  for (int i = 0; i < ELEMENT_RUN; i += LANES) {
    vfloat level = v_round_even(v_load(x + i) / v_load(scales + i)) + v_load(zeros + i);
    level = v_select(v_is_nan(level), v_splat(0), v_min(v_splat(high), v_max(v_splat(low), level)));
    v_store(levels + i, (vfloat) __builtin_convertvector(level, vint));
  }
}

QUANTIZE(uint8_t)
QUANTIZE(int8_t)
QUANTIZE(uint16_t)
QUANTIZE(int16_t)
DEQUANTIZE(uint8_t, int32_t, float)
DEQUANTIZE(int8_t, int32_t, float)
DEQUANTIZE(uint16_t, int32_t, float)
DEQUANTIZE(int16_t, int32_t, float)
DEQUANTIZE(uint32_t, double, double)
DEQUANTIZE(int32_t, double, double)

INLINE void unpack_pair(uint8_t *out, uint8_t pair, uint8_t sign) {
  out[0] = (uint8_t)(((pair & 15) ^ sign) - sign);
  out[1] = (uint8_t)((pair >> 4 ^ sign) - sign);
}

static void unpack_nibbles(uint8_t *restrict out, const uint8_t *restrict pairs, int64_t count,
                           int sign) {
  int64_t whole = count / ELEMENT_RUN * ELEMENT_RUN;
  FOR_EACH_ELEMENT(whole) unpack_pair(out + 2 * i, pairs[i], (uint8_t)sign);
  for (int64_t i = whole; i < count; i++) unpack_pair(out + 2 * i, pairs[i], (uint8_t)sign);
}

INLINE uint8_t pack_pair(const uint8_t *x) {
  return (uint8_t)((x[0] & 15) | x[1] << 4);
}

static void pack_nibbles(uint8_t *restrict pairs, const uint8_t *restrict x, int64_t count) {
  int64_t whole = count / ELEMENT_RUN * ELEMENT_RUN;
  FOR_EACH_ELEMENT(whole) pairs[i] = pack_pair(x + 2 * i);
  for (int64_t i = whole; i < count; i++) pairs[i] = pack_pair(x + 2 * i);
}

const struct quantize_kernels ISA_NAME(quantize_kernels) = {
    {{quantize_uint8_t, quantize_int8_t}, {quantize_uint16_t, quantize_int16_t}},
    {{dequantize_uint8_t, dequantize_int8_t},
     {dequantize_uint16_t, dequantize_int16_t},
     {dequantize_uint32_t, dequantize_int32_t}},
    unpack_nibbles,
    pack_nibbles};
