#include "backends/cpu/kernels/integer.h"

#include "backends/cpu/kernels/simd_float64.h"

/* These wait for memory, so AVX-512 takes AVX2's. */
#if !defined(ISA_AVX512)

#define UNARY(name, result, operand, expression)                                 \
  static void name(void *restrict out, const void *restrict in, int64_t count) { \
    FOR_EACH_ELEMENT(count) {                                                    \
      operand x = ((const operand *)in)[i];                                      \
      ((result *)out)[i] = (result)(expression);                                 \
    }                                                                            \
  }

#define BINARY(name, result, operand, expression)                                             \
  static void name(void *restrict out, const void *restrict left, const void *restrict right, \
                   int64_t count) {                                                           \
    FOR_EACH_ELEMENT(count) {                                                                 \
      operand a = ((const operand *)left)[i], b = ((const operand *)right)[i];                \
      ((result *)out)[i] = (result)(expression);                                              \
    }                                                                                         \
  }

#define COMPARISONS(name, type)                   \
  BINARY(equal_##name, uint8_t, type, a == b)     \
  BINARY(not_equal_##name, uint8_t, type, a != b) \
  ORDERINGS(name, type)
#define ORDERINGS(name, type)               \
  BINARY(less_##name, uint8_t, type, a < b) \
  BINARY(at_most_##name, uint8_t, type, a <= b)

#define EXTREMES(name, type)                    \
  BINARY(max_##name, type, type, a > b ? a : b) \
  BINARY(min_##name, type, type, a < b ? a : b) \
  UNARY(widen_##name, int64_t, type, x)

#define KERNELS_OF_SIZE(bits)                                                      \
  BINARY(add_##bits, uint##bits##_t, uint##bits##_t, a + b)                        \
  BINARY(sub_##bits, uint##bits##_t, uint##bits##_t, a - b)                        \
  BINARY(mul_##bits, uint##bits##_t, uint##bits##_t, 1u * a * b)                   \
  BINARY(and_##bits, uint##bits##_t, uint##bits##_t, (a & b))                      \
  BINARY(or_##bits, uint##bits##_t, uint##bits##_t, a | b)                         \
  BINARY(xor_##bits, uint##bits##_t, uint##bits##_t, a ^ b)                        \
  COMPARISONS(u##bits, uint##bits##_t)                                             \
  ORDERINGS(s##bits, int##bits##_t)                                                \
  EXTREMES(u##bits, uint##bits##_t)                                                \
  EXTREMES(s##bits, int##bits##_t)                                                 \
  UNARY(not_zero_##bits, uint8_t, uint##bits##_t, x != 0)                          \
  UNARY(narrow_##bits, uint##bits##_t, uint64_t, x)                                \
  static void select_##bits(void *restrict out, const uint8_t *restrict condition, \
                            const void *restrict left, const void *restrict right, \
                            int64_t count) {                                       \
    FOR_EACH_ELEMENT(count) {                                                      \
      uint##bits##_t a = ((const uint##bits##_t *)left)[i];                        \
      uint##bits##_t b = ((const uint##bits##_t *)right)[i];                       \
      ((uint##bits##_t *)out)[i] = condition[i] ? a : b;                           \
    }                                                                              \
  }

KERNELS_OF_SIZE(8)
KERNELS_OF_SIZE(16)
KERNELS_OF_SIZE(32)
KERNELS_OF_SIZE(64)

/* Few instruction sets shift narrow lanes, so each bit of the amount shifts by a constant. */
#define NARROW_SHIFT(name, bits, shift)                                                        \
  static void name##bits(void *out, const void *a, const void *b, int64_t count) {             \
    typedef uint##bits##_t lanes __attribute__((vector_size(sizeof(vfloat))));                 \
    for (int64_t at = 0; at < count * ((bits) / 8); at += sizeof(lanes)) {                     \
      lanes x = (lanes)v_load((const char *)a + at), by = (lanes)v_load((const char *)b + at); \
      UNROLL for (int bit = 1; bit < (bits); bit *= 2) {                                       \
        x ^= (x ^ x shift bit) & (lanes)((by & (uint##bits##_t)bit) != 0);                     \
      }                                                                                        \
      v_store((char *)out + at, (vfloat)(x & (lanes)(by < (bits))));                           \
    }                                                                                          \
  }
#define WIDE_SHIFT(name, bits, shift)                \
  BINARY(name##bits, uint##bits##_t, uint##bits##_t, \
         (a shift(b & ((bits)-1))) & -(uint##bits##_t)(b < (bits)))
#define SHIFTS(name, shift)    \
  NARROW_SHIFT(name, 8, shift) \
  NARROW_SHIFT(name, 16, shift) WIDE_SHIFT(name, 32, shift) WIDE_SHIFT(name, 64, shift)

SHIFTS(left_, <<)
SHIFTS(right_, >>)
COMPARISONS(f32, float)
COMPARISONS(f64, double)

UNARY(float_to_double, double, float, x)
UNARY(int64_to_double, double, int64_t, x)
/* NaN stays NaN, and anything else rounds to the nearest even. */
UNARY(float_to_bfloat, uint16_t, uint32_t,
      (x & INT32_MAX) > 0x7F800000 ? x >> 16 | 0x40 : (x + 0x7FFF + (x >> 16 & 1)) >> 16)

INLINE uint32_t odd_float_bits(double x) {
  const float nearest = (float)x;
  uint32_t bits;
  memcpy(&bits, &nearest, sizeof bits);
  return (bits - (fabs((double)nearest) > fabs(x))) | (nearest != x);
}
UNARY(double_to_odd_float, uint32_t, double, odd_float_bits(x))

static bool double_to_int64(int64_t *out, const double *x, int64_t count) {
  vword beyond = {0};
  for (int64_t i = 0; i < count; i += REAL_LANES) {
    const vreal real = r_load(x + i), a = r_abs(real), nearest = a + REAL_ROUNDER - REAL_ROUNDER;
    beyond |= ~(vword)(a < 0x1p51);
    r_store(out + i,
            (vreal)r_to_whole(r_copy_sign(r_if_less(a, nearest, nearest - 1, nearest), real)));
  }
  return !v_any((vint)beyond);
}

static void float_to_int32(int32_t *out, const float *x, int64_t count, int32_t low, int32_t high) {
  for (int64_t i = 0; i < count; i += LANES) {
    vfloat real = v_load(x + i);
    vint beyond = real >= (float)high;
    real = v_select(beyond | v_is_nan(real), v_splat(0), v_max(v_splat((float)low), real));
    v_store(out + i, (vfloat)(__builtin_convertvector(real, vint) | (beyond & high)));
  }
}

#define OPERATIONS(bits)                                                                     \
  {                                                                                          \
    add_##bits, sub_##bits, mul_##bits, and_##bits, or_##bits, xor_##bits, left_##bits,      \
        right_##bits, equal_u##bits, not_equal_u##bits, less_u##bits, less_s##bits,          \
        at_most_u##bits, at_most_s##bits, max_u##bits, max_s##bits, min_u##bits, min_s##bits \
  }
#define REAL_COMPARISONS(name)                        \
  {                                                   \
    [INTEGER_EQUAL] = equal_##name, not_equal_##name, \
    less_##name, [INTEGER_AT_MOST] = at_most_##name   \
  }

const struct integer_kernels ISA_NAME(integer_kernels) = {
    {OPERATIONS(8), OPERATIONS(16), OPERATIONS(32), OPERATIONS(64)},
    {REAL_COMPARISONS(f32), REAL_COMPARISONS(f64)},
    {select_8, select_16, select_32, select_64},
    {not_zero_8, not_zero_16, not_zero_32, not_zero_64},
    {{widen_u8, widen_s8}, {widen_u16, widen_s16}, {widen_u32, widen_s32}, {widen_u64, widen_s64}},
    {narrow_8, narrow_16, narrow_32, narrow_64},
    float_to_double,
    float_to_bfloat,
    int64_to_double,
    double_to_odd_float,
    double_to_int64,
    float_to_int32};

#endif
