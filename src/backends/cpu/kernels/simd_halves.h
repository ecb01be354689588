/* Vectors of 16-bit floats. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_SIMD_HALVES_H
#define WEFT_BACKENDS_CPU_KERNELS_SIMD_HALVES_H

#include "backends/cpu/kernels/simd.h"

typedef uint16_t vhalf __attribute__((vector_size(2 * LANES)));

INLINE vfloat v_load_bfloat16(const void *from) {
#if defined(ISA_AVX512)
  return (vfloat)((vuint)_mm512_cvtepu16_epi32(_mm256_loadu_si256(from)) << 16);
#elif defined(ISA_AVX2)
  return (vfloat)((vuint)_mm256_cvtepu16_epi32(_mm_loadu_si128(from)) << 16);
#else
  vhalf halves;
  memcpy(&halves, from, sizeof halves);
  return (vfloat)(__builtin_convertvector(halves, vuint) << 16);
#endif
}

INLINE vfloat v_load_float16(const void *from) {
#if defined(ISA_AVX512)
  return _mm512_cvtph_ps(_mm256_loadu_si256(from));
#elif defined(ISA_AVX2)
  return _mm256_cvtph_ps(_mm_loadu_si128(from));
#elif defined(ISA_NEON)
  return (vfloat)vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(from)));
#else
  const vuint high = (vuint)v_load_bfloat16(from);
  /* The exponents' biases differ by 112. No step has a subnormal float32, which would be slow. */
  const vint bits = (vint)((high & INT32_MAX) >> 3);
  const vint normal = (bits + (112 << 23)) | ((bits >= 31 << 23) & 0x7F800000);
  const vfloat subnormal = (vfloat)(bits + (113 << 23)) - 0x1p-14f;
  return v_copy_sign(v_select(bits < 1 << 23, subnormal, (vfloat)normal), (vfloat)high);
#endif
}

#endif
