/* Transcendental functions on vectors, within a few units in the last place. NaN passes through
 * all of them. The polynomials are minimax fits on the ranges that they are used on. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_SIMD_MATH_H
#define WEFT_BACKENDS_CPU_KERNELS_SIMD_MATH_H

#include "backends/cpu/kernels/simd.h"

#define LOG2_E 1.44269504f
#define LN2_HIGH 0.693359375f /* has few bits, so its multiples are exact */
#define LN2_LOW (-2.12194440e-4f)

/* Each of these functions is a long chain of dependent instructions, so a loop keeps the units busy
 * only if it works on this many vectors at once. */
enum { TOGETHER = REGISTERS / 4 };

/* Coefficients go from the highest power to the constant. */
INLINE vfloat v_horner(vfloat x, const float *coefficients, int count) {
  vfloat sum = v_splat(coefficients[0]);
  UNROLL for (int i = 1; i < count; i++) sum = v_fma(sum, x, v_splat(coefficients[i]));
  return sum;
}
#define POLYNOMIAL(x, ...) \
  v_horner(x, (const float[]){__VA_ARGS__}, sizeof((float[]){__VA_ARGS__}) / sizeof(float))

/* Adding this rounds a small float to an integer, which the sum's low bits then hold. */
#define ROUNDER 0x1.8p23f

/* x * 2^n, for a whole n from -126 to 127; with 128 it may be infinity */
INLINE vfloat v_scale(vfloat x, vfloat n) {
#if defined(ISA_AVX512)
  return _mm512_scalef_ps(x, n);
#else
  return x * (vfloat)((vuint)(n + (ROUNDER + 127)) << 23);
#endif
}

/* x is n * ln(2) + result, for the nearest whole n. */
INLINE vfloat v_exp_reduce(vfloat x, vfloat *out_n) {
  vfloat n = *out_n = v_fma(x, v_splat(LOG2_E), v_splat(ROUNDER)) - ROUNDER;
  return v_fma(n, v_splat(-LN2_LOW), v_fma(n, v_splat(-LN2_HIGH), x));
}

/* e^x is 2^n * (1 + result). */
INLINE vfloat v_exp_parts(vfloat x, vfloat *out_n) {
  vfloat r = v_exp_reduce(x, out_n);
  return v_fma(
      r * r,
      POLYNOMIAL(r, 0.00138825228f, 0.00836651405f, 0.0416671996f, 0.166665437f, 0.49999998f), r);
}

INLINE vfloat v_exp(vfloat x) {
  vfloat n, rest = v_exp_parts(v_min(v_splat(89), v_max(v_splat(-104), x)), &n);
  vfloat half = v_fma(n, v_splat(0.5f), v_splat(ROUNDER)) - ROUNDER;
  return v_scale(v_scale(rest + 1, half), n - half);
}

/* 2^x for x from -125 to 125 */
INLINE vfloat v_exp2_moderate(vfloat x) {
  vfloat n = x + ROUNDER - ROUNDER;
  return v_scale(POLYNOMIAL(x - n, 0.00132647272f, 0.00967151281f, 0.0555073374f, 0.240222421f,
                            0.693146978f, 1),
                 n);
}

/* e^x for x from -86 to 89, above 88.3 of which it may be infinity */
INLINE vfloat v_exp_moderate(vfloat x) {
#if LANES > 4
  /* With a fused product, ln(2) in one piece adds an error of under 3e-9 * |x|. */
  vfloat n = v_fma(x, v_splat(LOG2_E), v_splat(ROUNDER)) - ROUNDER;
  vfloat r = v_fma(n, v_splat((float)-M_LN2), x);
#else
  vfloat n, r = v_exp_reduce(x, &n);
#endif
  return v_scale(
      POLYNOMIAL(r, 0.00829031473f, 0.04189793f, 0.166676362f, 0.499991495f, 0.9999997f, 1), n);
}

/* e^x for x <= 0, as softmax needs it. What would be subnormal, and so slow, is 0. */
INLINE vfloat v_exp_nonpositive(vfloat x) {
  vfloat least = v_splat(-86);
  return v_if_less(x, least, v_splat(0), v_exp_moderate(v_max(least, x)));
}

/* Replaces `count` vectors, at most TOGETHER, by e^(x - base), and gives their sum. */
INLINE vfloat v_exponentiate(float *x, int64_t stride, vfloat base, int count) {
  vfloat weights[TOGETHER];
  UNROLL for (int i = 0; i < count; i++) weights[i] = v_load(x + i * stride) - base;
  UNROLL for (int i = 0; i < count; i++) weights[i] = v_exp_nonpositive(weights[i]);
  UNROLL for (int i = 0; i < count; i++) v_store(x + i * stride, weights[i]);
  UNROLL for (int i = 1; i < count; i++) weights[0] += weights[i];
  return weights[0];
}

/* e^x - 1 for x <= 0 */
INLINE vfloat v_expm1_nonpositive(vfloat x) {
  vfloat n, rest = v_exp_parts(v_max(v_splat(-20), x), &n);
  vfloat power = v_scale(v_splat(1), n);
  return v_fma(power, rest, power - 1);
}

/* factor * sigmoid(x) */
INLINE vfloat v_times_sigmoid(vfloat factor, vfloat x) {
  return factor / (1 + v_exp_moderate(v_min(v_splat(89), v_max(v_splat(-86), -x))));
}

INLINE vfloat v_tanh(vfloat x) {
  vfloat e = v_expm1_nonpositive(v_abs(x) * -2);
  return v_copy_sign(e / (e + 2), x);
}

/* log(1 + f) for 1 + f from sqrt(1/2) to sqrt(2) */
INLINE vfloat v_log1p_near_zero(vfloat f) {
  return v_fma(f * f,
               POLYNOMIAL(f, 0.0873484491f, -0.14307527f, 0.149179753f, -0.165705076f, 0.199620719f,
                          -0.250017553f, 0.333339502f, -0.499999916f),
               f);
}

/* A positive finite x is 2^n times the result, which is from sqrt(1/2) to sqrt(2). */
INLINE vfloat v_log_parts(vfloat x, vfloat *out_n) {
  const int32_t sqrt_half = 0x3F3504F3;
  vint subnormal = x < 0x1p-126f;
  vuint bits = (vuint)v_select(subnormal, x * 0x1p23f, x) - sqrt_half;
  *out_n = __builtin_convertvector(((vint)bits >> 23) - (subnormal & 23), vfloat);
  return (vfloat)((bits & 0x7FFFFF) + sqrt_half);
}

INLINE vfloat v_log(vfloat x) {
  vfloat n, result = v_log1p_near_zero(v_log_parts(x, &n) - 1);
  result = v_fma(n, v_splat(LN2_HIGH), v_fma(n, v_splat(LN2_LOW), result));
  result = v_select(x > 0, result, v_select(x == 0, v_splat(-INFINITY), v_splat(NAN)));
  return v_select(x == INFINITY, x, result);
}

/* The normal distribution's mass above `a`, for a >= 0; past 6, where it is under 1e-9, it is 0. */
INLINE vfloat v_normal_tail(vfloat a) {
  vfloat bounded = v_min(v_splat(6), a);
  vfloat tail = v_exp2_moderate(
      POLYNOMIAL(bounded, 1.87842374e-07f, -4.45488632e-06f, 4.21049176e-05f, -0.000172156465f,
                 -0.000204232506f, 0.0071777619f, -0.0525866657f, -0.459176614f, -1.15110876f, -1));
  return v_if_less(v_splat(6), a, v_splat(0), tail);
}

INLINE vfloat v_erf(vfloat x) {
  vfloat near = x * POLYNOMIAL(x * x, -0.000609038329f, 0.00501196813f, -0.0267789133f, 0.11282141f,
                               -0.376125233f, 1.12837915f);
  vfloat far = v_fma(v_normal_tail(v_abs(x) * 1.41421356f), v_splat(-2), v_splat(1));
  return v_if_less(v_abs(x), v_splat(0.9f), near, v_copy_sign(far, x));
}

INLINE vfloat v_gelu(vfloat x) {
  vfloat tail = v_normal_tail(v_abs(x));
  return x * v_if_less(x, v_splat(0), tail, 1 - tail);
}

#endif
