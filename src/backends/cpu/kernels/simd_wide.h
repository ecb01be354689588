/* Functions whose intermediate results need more precision than a float has. The rare arguments
 * that the short formulas do not cover go to libm. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_SIMD_WIDE_H
#define WEFT_BACKENDS_CPU_KERNELS_SIMD_WIDE_H

#include "backends/cpu/kernels/simd_math.h"

typedef double vdouble __attribute__((vector_size(8 * LANES)));
#define WIDEN(x) __builtin_convertvector(x, vdouble)
#define NARROW(x) __builtin_convertvector(x, vfloat)

static inline vfloat v_pow(vfloat x, vfloat y) {
  vfloat magnitude = v_abs(x), exponent;
  vdouble m = WIDEN(v_log_parts(magnitude, &exponent));
  vdouble s = (m - 1) / (m + 1), s2 = s * s;
  vdouble atanh = s * (1 + s2 * (1. / 3 + s2 * (1. / 5 + s2 * (1. / 7 + s2 * (1. / 9 + s2 / 11)))));
  vdouble power = WIDEN(y) * (WIDEN(exponent) + atanh * (2 / M_LN2));
  vfloat n = v_round_even(NARROW(power));
  vint whole = v_round_even(y) == y, odd = whole & (v_round_even(y * 0.5f) != y * 0.5f);
  vfloat result = v_scale(v_exp2_moderate(NARROW(power - WIDEN(n))), n);
  result = v_select(odd, v_copy_sign(result, x), result);
  /* Zeros are common after a ReLU. */
  vint vanishes = (x == 0) & (y > 0);
  result = v_select(vanishes, (vfloat)((vint)x & odd), result);
  vint usual = (magnitude > 0) & (magnitude < INFINITY) & (v_abs(n) < 125) & ((x > 0) | whole);
  vint rare = ~(usual | vanishes);
  if (!v_any(rare)) return result;
  for (int i = 0; i < LANES; i++) result[i] = rare[i] ? powf(x[i], y[i]) : result[i];
  return result;
}

/* With the sign of x. The quotient is off by less than 1, and what it leaves is exact. */
static inline vfloat v_remainder(vfloat x, vfloat y) {
  vfloat a = v_abs(x), b = v_abs(y), quotient = v_round_even(a / b);
  vfloat rest = NARROW(WIDEN(a) - WIDEN(quotient) * WIDEN(b));
  rest = v_copy_sign(v_if_less(rest, v_splat(0), rest + b, rest), x);
  vint rare = ~((quotient < 0x1p22f) & (b < INFINITY));
  if (!v_any(rare)) return rest;
  for (int i = 0; i < LANES; i++) rest[i] = rare[i] ? fmodf(x[i], y[i]) : rest[i];
  return rest;
}

/* With the sign of y. */
INLINE vfloat v_mod(vfloat x, vfloat y) {
  vfloat rest = v_remainder(x, y);
  return v_copy_sign(v_if_less(rest * v_copy_sign(v_splat(1), y), v_splat(0), rest + y, rest), y);
}

/* sin(x + quarters * pi/2) */
INLINE vfloat v_sine_moderate(vfloat x, int quarters) {
  vfloat shifted = v_fma(x, v_splat((float)M_2_PI), v_splat(ROUNDER));
  vfloat r = NARROW(WIDEN(x) - WIDEN(shifted - ROUNDER) * M_PI_2), r2 = r * r;
  vuint quadrant = (vuint)shifted + (uint32_t)quarters;
  vfloat sine = r * POLYNOMIAL(r2, 1.f / 362880, -1.f / 5040, 1.f / 120, -1.f / 6, 1);
  vfloat cosine = POLYNOMIAL(r2, -1.f / 3628800, 1.f / 40320, -1.f / 720, 1.f / 24, -0.5f, 1);
  return (vfloat)((vuint)v_select((quadrant & 1) == 1, cosine, sine) ^ (quadrant & 2) << 30);
}

static inline vfloat v_unless_huge(vfloat x, vfloat result, float (*exact)(float)) {
  vint huge = v_abs(x) > 1e5f;
  if (!v_any(huge)) return result;
  for (int i = 0; i < LANES; i++) result[i] = huge[i] ? exact(x[i]) : result[i];
  return result;
}

static inline vfloat v_sin(vfloat x) {
  return v_unless_huge(x, v_sine_moderate(x, 0), sinf);
}

static inline vfloat v_cos(vfloat x) {
  return v_unless_huge(x, v_sine_moderate(x, 1), cosf);
}

static inline vfloat v_tan(vfloat x) {
  return v_unless_huge(x, v_sine_moderate(x, 0) / v_sine_moderate(x, 1), tanf);
}

#endif
