/* AVX-512 and VNNI on a CPU that has only AVX2. This is included ahead of each kernel. */
#ifndef WEFT_TESTS_EMULATED_INTRINSICS_H
#define WEFT_TESTS_EMULATED_INTRINSICS_H

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#include <string.h>

/* SIMDe 0.7 gives this name the wrong parameters. */
#undef _mm512_madd_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16
/* And it has no alias for this one. */
#define _mm512_shuffle_f32x4 simde_mm512_shuffle_f32x4

/* What SIMDe 0.7 lacks: first those that are two AVX2 instructions. */
#define HALVES(type, low, high) \
  (((union {                    \
     type halves[2];            \
     simde__m512i whole;        \
   }){{low, high}})             \
       .whole)
#define HALF(type, x, index) \
  (((union {                 \
     __typeof__(x) whole;    \
     type halves[2];         \
   }){x})                    \
       .halves[index])

#define _mm512_cvtps_epi32(x) \
  HALVES(__m256i, _mm256_cvtps_epi32(HALF(__m256, x, 0)), _mm256_cvtps_epi32(HALF(__m256, x, 1)))
#define _mm512_cvtepu8_epi32(x) \
  HALVES(__m256i, _mm256_cvtepu8_epi32(x), _mm256_cvtepu8_epi32(_mm_srli_si128(x, 8)))
#define _mm512_cvtepu16_epi32(x)                              \
  HALVES(__m256i, _mm256_cvtepu16_epi32(HALF(__m128i, x, 0)), \
         _mm256_cvtepu16_epi32(HALF(__m128i, x, 1)))
#define _mm512_cvtph_ps(x) \
  (simde__m512)            \
      HALVES(__m256, _mm256_cvtph_ps(HALF(__m128i, x, 0)), _mm256_cvtph_ps(HALF(__m128i, x, 1)))
#undef _mm512_cvtps_ph
#define _mm512_cvtps_ph(x, rounding)                              \
  _mm256_set_m128i(_mm256_cvtps_ph(HALF(__m256, x, 1), rounding), \
                   _mm256_cvtps_ph(HALF(__m256, x, 0), rounding))

typedef int32_t emulated_ints __attribute__((vector_size(64)));
typedef int8_t emulated_bytes __attribute__((vector_size(16)));
#define _mm512_cvtepi32_epi8(x) \
  ((__m128i) __builtin_convertvector((emulated_ints)(x), emulated_bytes))

/* Copies the lanes, of 16, that are in `mask`. Gives `to`. */
static inline void *copy_lanes(void *to, const void *from, unsigned mask, size_t size) {
  for (size_t i = 0; i < 16; i++) {
    if (mask >> i & 1) memcpy((char *)to + i * size, (const char *)from + i * size, size);
  }
  return to;
}

#define _mm512_maskz_loadu_ps(mask, from) \
  (*(simde__m512 *)copy_lanes(&(simde__m512){0}, from, mask, 4))
#define _mm_maskz_loadu_epi8(mask, from) (*(__m128i *)copy_lanes(&(__m128i){0}, from, mask, 1))
#define _mm512_mask_storeu_ps(to, mask, x) copy_lanes(to, (simde__m512[]){x}, mask, 4)
#define _mm_mask_storeu_epi8(to, mask, x) copy_lanes(to, (__m128i[]){x}, mask, 1)

static inline float reduce_lanes(simde__m512 x, int takes_larger) {
  for (int width = 8; width > 0; width /= 2) {
    for (int i = 0; i < width; i++) {
      x[i] = !takes_larger ? x[i] + x[i + width] : x[i] > x[i + width] ? x[i] : x[i + width];
    }
  }
  return x[0];
}

#define _mm512_reduce_add_ps(x) reduce_lanes(x, 0)
#define _mm512_reduce_max_ps(x) reduce_lanes(x, 1)

#endif
