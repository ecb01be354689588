/* Vectors of float64, as wide as those of floats, and functions on them that are within a few units
 * in the last place. The polynomials are Taylor's. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_SIMD_FLOAT64_H
#define WEFT_BACKENDS_CPU_KERNELS_SIMD_FLOAT64_H

#include "backends/cpu/kernels/simd.h"

enum { REAL_LANES = LANES / 2 };

#if defined(ISA_PORTABLE) || defined(EMULATED)
#define HAS_FMA false
#else
#define HAS_FMA true /* r_fma rounds once */
#endif

typedef double vreal __attribute__((vector_size(4 * LANES)));
typedef uint64_t vword __attribute__((vector_size(4 * LANES)));

/* Adding this rounds a number below 2^51 to an integer, which the sum's low bits then hold. */
#define REAL_ROUNDER 0x1.8p52
#define REAL_SIGN (UINT64_C(1) << 63)

INLINE vreal r_splat(double x) {
  return x - (vreal){0};
}

INLINE vreal r_load(const void *from) {
  return (vreal)v_load(from);
}

INLINE void r_store(void *to, vreal x) {
  v_store(to, (vfloat)x);
}

/* As v_load_up_to and v_store_up_to. */
INLINE vreal r_load_up_to(const void *from, int64_t left) {
  return (vreal)v_load_up_to(from, 2 * left);
}

INLINE void r_store_up_to(void *to, vreal x, int64_t left) {
  v_store_up_to(to, (vfloat)x, 2 * left);
}

INLINE vreal r_fma(vreal a, vreal b, vreal c) {
#if defined(ISA_AVX512)
  return _mm512_fmadd_pd(a, b, c);
#elif defined(ISA_AVX2)
  return _mm256_fmadd_pd(a, b, c);
#elif defined(ISA_NEON)
  return (vreal)vfmaq_f64((float64x2_t)c, (float64x2_t)a, (float64x2_t)b);
#else
  return a * b + c;
#endif
}

/* `mask` is the result of a comparison of vectors of float64. */
#define R_SELECT(mask, if_true, if_false) \
  ((vreal)v_select((vint)(mask), (vfloat)(if_true), (vfloat)(if_false)))

INLINE vreal r_if_less(vreal a, vreal b, vreal if_less, vreal otherwise) {
#if defined(ISA_AVX512)
  return _mm512_mask_blend_pd(_mm512_cmp_pd_mask(a, b, _CMP_LT_OQ), otherwise, if_less);
#else
  return R_SELECT(a < b, if_less, otherwise);
#endif
}

/* As v_max and v_min, these give `x` if either is NaN. */
INLINE vreal r_max(vreal bound, vreal x) {
#if defined(ISA_AVX2)
  return _mm256_max_pd(bound, x);
#else
  return r_if_less(x, bound, bound, x);
#endif
}

INLINE vreal r_min(vreal bound, vreal x) {
  return r_if_less(bound, x, bound, x);
}

INLINE vreal r_abs(vreal x) {
  return (vreal)((vword)x & ~REAL_SIGN);
}

/* `x` where `probe` is a number, else `probe`. */
INLINE vreal r_unless_nan(vreal probe, vreal x) {
  return R_SELECT(r_abs(probe) <= INFINITY, x, probe);
}

INLINE vreal r_copy_sign(vreal magnitude, vreal sign) {
  return (vreal)((vword)r_abs(magnitude) | ((vword)sign & REAL_SIGN));
}

INLINE vreal r_sqrt(vreal x) {
#if defined(ISA_AVX512)
  return _mm512_sqrt_pd(x);
#elif defined(ISA_AVX2)
  return _mm256_sqrt_pd(x);
#else
  return (vreal){sqrt(x[0]), sqrt(x[1])};
#endif
}

INLINE vreal r_round_even(vreal x) {
  const vreal whole = r_splat(0x1p52); /* from here on, there is no fraction */
  return r_if_less(r_abs(x), whole, r_copy_sign(r_abs(x) + whole - whole, x), x);
}

/* These two are for whole numbers below 2^51, of either sign. */
INLINE vreal r_from_whole(vword x) {
  return (vreal)(x + (vword)r_splat(REAL_ROUNDER)) - REAL_ROUNDER;
}

INLINE vword r_to_whole(vreal x) {
  return (vword)(x + REAL_ROUNDER) - (vword)r_splat(REAL_ROUNDER);
}

INLINE double r_sum_lanes(vreal x) {
  double sum = x[0];
  UNROLL for (int i = 1; i < REAL_LANES; i++) sum += x[i];
  return sum;
}

/* Coefficients go from the highest power to the constant. */
INLINE vreal r_horner(vreal x, const double *coefficients, int count) {
  vreal sum = r_splat(coefficients[0]);
  UNROLL for (int i = 1; i < count; i++) sum = r_fma(sum, x, r_splat(coefficients[i]));
  return sum;
}
#define REAL_POLYNOMIAL(x, ...) \
  r_horner(x, (const double[]){__VA_ARGS__}, sizeof((double[]){__VA_ARGS__}) / sizeof(double))

#define REAL_LN2_HIGH 0x1.62e42feep-1 /* has few bits, so its multiples are exact */
#define REAL_LN2_LOW 0x1.a39ef35793c76p-33

/* 2^n, for a whole n from -1022 to 1023 */
INLINE vreal r_power_of_two(vreal n) {
  return (vreal)((vword)(n + (REAL_ROUNDER + 1023)) << 52);
}

/* e^x is 2^n * (1 + result). Odd and even terms are summed apart, which halves the wait. */
INLINE vreal r_exp_parts(vreal x, vreal *out_n) {
  const vreal n = *out_n = r_fma(x, r_splat(M_LOG2E), r_splat(REAL_ROUNDER)) - REAL_ROUNDER;
  const vreal r = r_fma(n, r_splat(-REAL_LN2_LOW), r_fma(n, r_splat(-REAL_LN2_HIGH), x)), z = r * r;
  const vreal even =
      REAL_POLYNOMIAL(z, 1. / 479001600, 1. / 3628800, 1. / 40320, 1. / 720, 1. / 24, 1. / 2);
  const vreal odd =
      REAL_POLYNOMIAL(z, 1. / 6227020800, 1. / 39916800, 1. / 362880, 1. / 5040, 1. / 120, 1. / 6);
  return r_fma(z, r_fma(r, odd, even), r);
}

/* Below -746 the result is 0 at once: working it out would take slow subnormal arithmetic. */
static inline vreal r_exp(vreal x) {
  const vreal least = r_splat(-746), zero = r_splat(0);
  vreal n, rest = r_exp_parts(r_if_less(x, least, zero, r_min(r_splat(710), x)), &n);
  const vreal half = r_fma(n, r_splat(0.5), r_splat(REAL_ROUNDER)) - REAL_ROUNDER;
  return r_if_less(x, least, zero, (rest + 1) * r_power_of_two(half) * r_power_of_two(n - half));
}

INLINE vreal r_tanh(vreal x) {
  vreal n, rest = r_exp_parts(r_max(r_splat(-40), r_abs(x) * -2), &n);
  const vreal power = r_power_of_two(n), e = r_fma(power, rest, power - 1);
  return r_copy_sign(e / (e + 2), x);
}

/* x is 2^n * (1 + f), and log(1 + f) is 2 * atanh(f / (2 + f)). */
static inline vreal r_log(vreal x) {
  const vword sqrt_half = (vword)r_splat(M_SQRT1_2), one = (vword)r_splat(1);
  const vreal normal = r_splat(0x1p-1022), zero = r_splat(0);
  const vword bits = (vword)r_if_less(x, normal, x * 0x1p52, x) + (one - sqrt_half);
  const vreal n = r_from_whole(bits >> 52) - r_if_less(x, normal, r_splat(1075), r_splat(1023));
  const vreal f = (vreal)((bits << 12 >> 12) + sqrt_half) - 1, s = f / (f + 2), z = s * s;
  const vreal rest = z * REAL_POLYNOMIAL(z, 2. / 21, 2. / 19, 2. / 17, 2. / 15, 2. / 13, 2. / 11,
                                         2. / 9, 2. / 7, 2. / 5, 2. / 3);
  vreal y = r_fma(n, r_splat(REAL_LN2_LOW), r_fma(s, rest - f, f));
  y = r_fma(n, r_splat(REAL_LN2_HIGH), y);
  y = r_if_less(zero, x, y, r_if_less(x, zero, r_splat(NAN), r_splat(-INFINITY)));
  return r_if_less(x, r_splat(INFINITY), y, x);
}

#define MODERATE_ANGLE 1e5

/* sin(x + quarters * pi/2), for x up to MODERATE_ANGLE. pi/2 is taken away in three pieces. */
static inline vreal r_sine_moderate(vreal x, unsigned quarters) {
  const vreal shifted = r_fma(x, r_splat(M_2_PI), r_splat(REAL_ROUNDER));
  const vreal n = shifted - REAL_ROUNDER;
  vreal r = r_fma(n, r_splat(-0x1.921fb544p+0), x);
  r = r_fma(n, r_splat(-0x1.3198a2e037073p-69), r_fma(n, r_splat(-0x1.0b4611a6p-34), r));
  const vreal z = r * r;
  const vreal sine = r * REAL_POLYNOMIAL(z, -1. / 1307674368000, 1. / 6227020800, -1. / 39916800,
                                         1. / 362880, -1. / 5040, 1. / 120, -1. / 6, 1);
  const vreal cosine = REAL_POLYNOMIAL(z, 1. / 20922789888000, -1. / 87178291200, 1. / 479001600,
                                       -1. / 3628800, 1. / 40320, -1. / 720, 1. / 24, -0.5, 1);
  const vword quadrant = (vword)shifted + quarters;
  return (vreal)((vword)R_SELECT(-(quadrant & 1), cosine, sine) ^ quadrant >> 1 << 63);
}

#endif
