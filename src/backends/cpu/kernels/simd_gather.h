/* Loading a vector from scattered places. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_SIMD_GATHER_H
#define WEFT_BACKENDS_CPU_KERNELS_SIMD_GATHER_H

#include "backends/cpu/kernels/simd.h"

/* Lane i is x[at[i]]. Where at[i] is negative, nothing is read and the lane is 0. */
INLINE vfloat v_gather_floats(const float *x, vint at) {
#if defined(ISA_AVX512) && !defined(EMULATED)
  const __mmask16 wanted = _mm512_cmpge_epi32_mask((__m512i)at, _mm512_setzero_si512());
  return _mm512_mask_i32gather_ps(v_splat(0), wanted, (__m512i)at, x, sizeof *x);
#elif defined(ISA_AVX2) && !defined(EMULATED)
  return _mm256_mask_i32gather_ps(v_splat(0), x, (__m256i)at, (vfloat)~at, sizeof *x);
#else
  vfloat found = {0};
  UNROLL for (int i = 0; i < LANES; i++) found[i] = at[i] < 0 ? 0 : x[at[i]];
  return found;
#endif
}

/* The even lanes of `a`, and then those of `b`. */
INLINE vfloat v_even_lanes(vfloat a, vfloat b) {
#if defined(ISA_AVX2)
  return (vfloat)_mm256_permute4x64_pd((__m256d)_mm256_shuffle_ps(a, b, 0x88), 0xD8);
#else
  return v_pick(a, b, v_lane_numbers() * 2);
#endif
}

/* v_load_up_to for floats that are `stride` apart, which is from 0 to INT32_MAX / LANES. */
INLINE vfloat v_load_spaced(const float *x, int64_t stride, int64_t left) {
  if (stride == 1) return v_load_up_to(x, left);
  if (stride == 2) {
    const int64_t floats = 2 * left - 1;
    return v_even_lanes(v_load_up_to(x, floats),
                        floats > LANES ? v_load_up_to(x + LANES, floats - LANES) : v_splat(0));
  }
  const vint lanes = v_lane_numbers();
  return v_gather_floats(
      x, lanes * (int32_t)stride | (lanes >= (int32_t)(left < LANES ? left : LANES)));
}

#endif
