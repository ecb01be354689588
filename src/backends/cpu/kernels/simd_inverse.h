/* The inverse trigonometric and the hyperbolic functions on vectors, within a few units in the last
 * place. The polynomials are minimax fits, but for sinh's, which is Taylor's. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_SIMD_INVERSE_H
#define WEFT_BACKENDS_CPU_KERNELS_SIMD_INVERSE_H

#include "backends/cpu/kernels/simd_math.h"

INLINE vfloat v_atan(vfloat x) {
  const vfloat a = v_abs(x), one = v_splat(1), t = v_min(one, a) / v_max(one, a), z = t * t;
  const vfloat angle =
      v_fma(t * z,
            POLYNOMIAL(z, 0.00292064604f, -0.0163677439f, 0.0432115632f, -0.0755218928f,
                       0.10665993f, -0.142110524f, 0.199937725f, -0.333331527f),
            t);
  return v_copy_sign(v_if_less(one, a, (float)M_PI_2 - angle, angle), x);
}

/* asin(a) for `a` from 0 to 1/2, and above that acos(a). */
INLINE vfloat v_small_arc(vfloat a) {
  const vfloat half = v_splat(0.5f), z = v_if_less(half, a, (1 - a) * 0.5f, a * a);
  const vfloat s = v_if_less(half, a, v_sqrt(z), a);
  const vfloat arc = v_fma(
      s * z,
      POLYNOMIAL(z, 0.0421662863f, 0.0241795263f, 0.0454703741f, 0.0749529765f, 0.166667525f), s);
  return v_if_less(half, a, arc + arc, arc);
}

INLINE vfloat v_asin(vfloat x) {
  const vfloat a = v_abs(x), arc = v_small_arc(a);
  return v_copy_sign(v_if_less(v_splat(0.5f), a, (float)M_PI_2 - arc, arc), x);
}

INLINE vfloat v_acos(vfloat x) {
  const vfloat a = v_abs(x), arc = v_small_arc(a);
  return v_if_less(v_splat(0.5f), a, v_if_less(x, v_splat(0), (float)M_PI - arc, arc),
                   (float)M_PI_2 - v_copy_sign(arc, x));
}

/* The second term is what rounding 1 + x took from the logarithm. */
static __attribute__((noinline, unused)) vfloat v_log1p(vfloat x) {
  const vfloat sum = 1 + x;
  return v_if_less(sum, v_splat(INFINITY), v_log(sum) + (x - (sum - 1)) / sum, sum);
}

/* log(a + sqrt(a^2 +- 1)), given 1 less than its argument. Where a^2 might overflow, it is log(2a).
 */
INLINE vfloat v_area(vfloat a, vfloat argument_less_one) {
  const vfloat large = v_splat(8192);
  return v_log1p(v_if_less(large, a, a - 1, argument_less_one)) +
         v_if_less(large, a, v_splat((float)M_LN2), v_splat(0));
}

INLINE vfloat v_asinh(vfloat x) {
  const vfloat a = v_abs(x);
  return v_copy_sign(v_area(a, a + a * a / (1 + v_sqrt(v_fma(a, a, v_splat(1))))), x);
}

INLINE vfloat v_acosh(vfloat x) {
  const vfloat t = x - 1;
  return v_area(x, v_if_less(t, v_splat(0), v_splat(NAN), t + v_sqrt(t * (t + 2))));
}

INLINE vfloat v_atanh(vfloat x) {
  const vfloat a = v_abs(x);
  return v_copy_sign(0.5f * v_log1p((a + a) / (1 - a)), x);
}

/* e^|x| / 2, which is finite a little further than e^|x|. */
INLINE vfloat v_half_exp(vfloat x) {
  vfloat n, rest = v_exp_parts(v_min(v_splat(90), v_abs(x)), &n);
  return v_scale(rest + 1, n - 3) * 4;
}

INLINE vfloat v_cosh(vfloat x) {
  const vfloat half = v_half_exp(x);
  return half + 0.25f / half;
}

INLINE vfloat v_sinh(vfloat x) {
  const vfloat half = v_half_exp(x);
  const vfloat near = x * POLYNOMIAL(x * x, 1.f / 362880, 1.f / 5040, 1.f / 120, 1.f / 6, 1);
  return v_if_less(v_abs(x), v_splat(1), near, v_copy_sign(half - 0.25f / half, x));
}

#endif
