/* The thin layer that float kernels are written over. Arithmetic, comparisons and subscripts are
 * the compiler's own vector operators; only what they cannot say is here. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_SIMD_H
#define WEFT_BACKENDS_CPU_KERNELS_SIMD_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#if defined(ISA_AVX512)
#include <immintrin.h>
#define LANES 16
#define REGISTERS 32
#elif defined(ISA_AVX2)
#include <immintrin.h>
#define LANES 8
#define REGISTERS 16
#elif defined(ISA_NEON)
#include <arm_neon.h>
#define LANES 4
#define REGISTERS 32
#elif defined(ISA_WASM) /* the portable set as WebAssembly has it, with relaxed SIMD or not */
#include <wasm_simd128.h>
#define LANES 4
#define REGISTERS 16 /* of x86, where engines have the fewest */
#else
#define LANES 4
#define REGISTERS 16
#endif

/* `name` with the instruction set appended, for what each compilation exports. */
#define ISA_NAME(name) ISA_JOIN(name, ISA)
#define ISA_JOIN(name, isa) ISA_PASTE(name, isa)
#define ISA_PASTE(name, isa) name##_##isa

/* For a function whose constant arguments, such as a tile's size, must specialise it. */
#if defined(SANITIZED) || defined(EMULATED)
#define INLINE static inline
#else
#define INLINE static inline __attribute__((always_inline))
#endif

/* Before a loop over an array of vectors, so that the array can live in registers. Under a
 * sanitizer or SIMDe it cannot, and unrolling would only make the build slow. */
#if defined(SANITIZED) || defined(EMULATED)
#define UNROLL
#elif defined(__clang__)
#define UNROLL _Pragma("clang loop unroll(full)")
#else
#define UNROLL _Pragma("GCC unroll 32")
#endif

/* Keeps the compiler from working out, and then spilling, every address that follows from `p`. */
#if defined(ISA_WASM)
#define OPAQUE(p) (void)(p)
#else
#define OPAQUE(p) __asm__("" : "+r"(p))
#endif

typedef float vfloat __attribute__((vector_size(4 * LANES)));
typedef int32_t vint __attribute__((vector_size(4 * LANES)));
typedef uint32_t vuint __attribute__((vector_size(4 * LANES)));

INLINE vfloat v_splat(float x) {
  return x - (vfloat){0};
}

/* No alignment is needed. */
INLINE vfloat v_load(const void *from) {
  vfloat x;
  memcpy(&x, from, sizeof x);
  return x;
}

INLINE void v_store(void *to, vfloat x) {
  memcpy(to, &x, sizeof x);
}

INLINE vint v_lane_numbers(void) {
  static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return (vint)v_load(numbers);
}

/* The first `count` lanes, 0 to LANES. No other memory is touched, and other lanes load as 0. */
INLINE vfloat v_load_part(const void *from, int64_t count) {
#if defined(ISA_AVX512)
  return _mm512_maskz_loadu_ps((__mmask16)((1u << count) - 1), from);
#elif defined(ISA_AVX2)
  return _mm256_maskload_ps(from, (__m256i)(v_lane_numbers() < (int32_t)count));
#elif defined(ISA_WASM)
  /* Copying a variable size would call out of WebAssembly. */
  if (count == LANES) return v_load(from);
  const float *at = from;
  v128_t x = count & 1 ? wasm_v128_load32_zero(at + (count & 2)) : (v128_t){0};
  return (vfloat)(count & 2 ? wasm_i64x2_shuffle(wasm_v128_load64_zero(at), x, 0, 2) : x);
#else
  vfloat x = {0};
  memcpy(&x, from, (size_t)count * sizeof(float));
  return x;
#endif
}

INLINE void v_store_part(void *to, vfloat x, int64_t count) {
#if defined(ISA_AVX512)
  _mm512_mask_storeu_ps(to, (__mmask16)((1u << count) - 1), x);
#elif defined(ISA_AVX2)
  /* AMD's masked store is slower than these. */
  float *at = to;
  __m128 rest = _mm256_castps256_ps128(x);
  if (count & 8) v_store(at, x);
  if (count & 4) {
    _mm_storeu_ps(at, rest);
    rest = _mm256_extractf128_ps(x, 1);
    at += 4;
  }
  if (count & 2) {
    memcpy(at, &rest, 2 * sizeof *at);
    rest = _mm_movehl_ps(rest, rest);
    at += 2;
  }
  if (count & 1) memcpy(at, &rest, sizeof *at);
#elif defined(ISA_WASM)
  float *at = to;
  if (count == LANES) v_store(at, x);
  if (count & 2) wasm_v128_store64_lane(at, (v128_t)x, 0);
  if (count == 1) wasm_v128_store32_lane(at, (v128_t)x, 0);
  if (count == 3) wasm_v128_store32_lane(at + 2, (v128_t)x, 2);
#else
  memcpy(to, &x, (size_t)count * sizeof(float));
#endif
}

/* A whole vector if `left` elements allow, else those. */
INLINE vfloat v_load_up_to(const void *from, int64_t left) {
  return __builtin_expect(left >= LANES, 1) ? v_load(from) : v_load_part(from, left);
}

INLINE void v_store_up_to(void *to, vfloat x, int64_t left) {
  if (__builtin_expect(left >= LANES, 1)) {
    v_store(to, x);
  } else {
    v_store_part(to, x, left);
  }
}

/* LANES unsigned bytes, one to a lane. */
INLINE vint v_load_bytes(const uint8_t *from) {
#if defined(ISA_AVX512)
  return (vint)_mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)from));
#elif defined(ISA_AVX2)
  return (vint)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)from));
#elif defined(ISA_WASM)
  return wasm_u32x4_extend_low_u16x8(wasm_u16x8_extend_low_u8x16(wasm_v128_load32_zero(from)));
#else
  return (vint){from[0], from[1], from[2], from[3]};
#endif
}

/* The low byte of each lane. */
INLINE void v_store_bytes(uint8_t *to, vint x) {
#if defined(ISA_AVX512)
  _mm_storeu_si128((void *)to, _mm512_cvtepi32_epi8((__m512i)x));
#elif defined(ISA_AVX2)
  __m256i low = _mm256_shuffle_epi8((__m256i)x, _mm256_set1_epi32(0x0C080400));
  __m128i both = _mm_unpacklo_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1));
  memcpy(to, &both, LANES);
#elif defined(ISA_WASM)
  wasm_v128_store32_lane(to, wasm_i8x16_swizzle(x, wasm_i32x4_splat(0x0C080400)), 0);
#else
  UNROLL for (int i = 0; i < LANES; i++) to[i] = (uint8_t)x[i];
#endif
}

/* a * b + c */
INLINE vfloat v_fma(vfloat a, vfloat b, vfloat c) {
#if defined(ISA_AVX512)
  return _mm512_fmadd_ps(a, b, c);
#elif defined(ISA_AVX2)
  return _mm256_fmadd_ps(a, b, c);
#elif defined(ISA_NEON)
  return (vfloat)vfmaq_f32((float32x4_t)c, (float32x4_t)a, (float32x4_t)b);
#elif defined(__wasm_relaxed_simd__)
  return (vfloat)wasm_f32x4_relaxed_madd((v128_t)a, (v128_t)b, (v128_t)c); /* may round twice */
#else
  return a * b + c;
#endif
}

/* `mask` is the result of a comparison. */
INLINE vfloat v_select(vint mask, vfloat if_true, vfloat if_false) {
#if defined(ISA_AVX2)
  return _mm256_blendv_ps(if_false, if_true, (vfloat)mask);
#elif defined(__wasm_relaxed_simd__)
  return (vfloat)wasm_i32x4_relaxed_laneselect((v128_t)if_true, (v128_t)if_false, mask);
#else
  return (vfloat)((mask & (vint)if_true) | (~mask & (vint)if_false));
#endif
}

/* `if_less` where a < b, else `otherwise`. On AVX-512 this keeps the mask in its own register. */
INLINE vfloat v_if_less(vfloat a, vfloat b, vfloat if_less, vfloat otherwise) {
#if defined(ISA_AVX512)
  return _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, _CMP_LT_OQ), otherwise, if_less);
#else
  return v_select(a < b, if_less, otherwise);
#endif
}

/* These give `x` if either is NaN, so a NaN in `x` passes and one in `bound` is ignored. */
INLINE vfloat v_max(vfloat bound, vfloat x) {
#if defined(ISA_AVX512)
  return _mm512_max_ps(bound, x);
#elif defined(ISA_AVX2)
  return _mm256_max_ps(bound, x);
#elif defined(ISA_WASM)
  return (vfloat)wasm_f32x4_pmax((v128_t)x, (v128_t)bound);
#else
  return v_select(bound > x, bound, x);
#endif
}

INLINE vfloat v_min(vfloat bound, vfloat x) {
#if defined(ISA_AVX512)
  return _mm512_min_ps(bound, x);
#elif defined(ISA_AVX2)
  return _mm256_min_ps(bound, x);
#elif defined(ISA_WASM)
  return (vfloat)wasm_f32x4_pmin((v128_t)x, (v128_t)bound);
#else
  return v_select(bound < x, bound, x);
#endif
}

INLINE vint v_is_nan(vfloat x) {
  return ((vint)x & INT32_MAX) > 0x7F800000;
}

/* These give NaN if either is. */
INLINE vfloat v_max_nan(vfloat a, vfloat b) {
  return v_select(v_is_nan(a), a, v_max(a, b));
}

INLINE vfloat v_min_nan(vfloat a, vfloat b) {
  return v_select(v_is_nan(a), a, v_min(a, b));
}

INLINE vfloat v_abs(vfloat x) {
  return (vfloat)((vint)x & INT32_MAX);
}

/* Adds `part` to `*total`, and gives what rounding lost of it. A long sum that starts its next part
 * from that has an error which does not grow with its length. */
INLINE vfloat v_add_carrying(vfloat *total, vfloat part) {
  const vfloat before = *total;
  *total += part;
  return v_if_less(v_abs(*total), v_splat(INFINITY), part - (*total - before), v_splat(0));
}

INLINE vfloat v_copy_sign(vfloat magnitude, vfloat sign) {
  return (vfloat)(((vint)magnitude & INT32_MAX) | ((vint)sign & INT32_MIN));
}

INLINE vfloat v_sqrt(vfloat x) {
#if defined(ISA_AVX512)
  return _mm512_sqrt_ps(x);
#elif defined(ISA_AVX2)
  return _mm256_sqrt_ps(x);
#elif defined(ISA_WASM)
  return (vfloat)wasm_f32x4_sqrt((v128_t)x);
#else
  UNROLL for (int i = 0; i < LANES; i++) x[i] = sqrtf(x[i]);
  return x;
#endif
}

INLINE vfloat v_round_even(vfloat x) {
#if defined(ISA_AVX512)
  return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
#elif defined(ISA_AVX2)
  return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
#elif defined(ISA_WASM)
  return (vfloat)wasm_f32x4_nearest((v128_t)x);
#else
  vfloat whole = v_splat(0x1p23f); /* from here on, floats have no fraction */
  return v_if_less(v_abs(x), whole, v_copy_sign(v_abs(x) + whole - whole, x), x);
#endif
}

INLINE bool v_any(vint mask) {
#if defined(ISA_AVX512)
  return _mm512_test_epi32_mask((__m512i)mask, (__m512i)mask) != 0;
#elif defined(ISA_AVX2)
  return _mm256_movemask_ps((vfloat)mask) != 0;
#elif defined(ISA_WASM)
  return wasm_v128_any_true(mask);
#else
  return (mask[0] | mask[1] | mask[2] | mask[3]) != 0;
#endif
}

INLINE float v_sum_lanes(vfloat x) {
#if defined(ISA_AVX512)
  return _mm512_reduce_add_ps(x);
#elif defined(ISA_AVX2)
  __m128 half = _mm256_castps256_ps128(x) + _mm256_extractf128_ps(x, 1);
  half += _mm_movehl_ps(half, half);
  return half[0] + half[1];
#else
  return (x[0] + x[2]) + (x[1] + x[3]);
#endif
}

/* For lanes that hold no NaN. */
INLINE float v_max_lanes(vfloat x) {
#if defined(ISA_AVX512)
  return _mm512_reduce_max_ps(x);
#elif defined(ISA_AVX2)
  __m128 half = _mm_max_ps(_mm256_castps256_ps128(x), _mm256_extractf128_ps(x, 1));
  half = _mm_max_ps(half, _mm_movehl_ps(half, half));
  return half[0] > half[1] ? half[0] : half[1];
#else
  float most = x[0];
  UNROLL for (int i = 1; i < LANES; i++) most = x[i] > most ? x[i] : most;
  return most;
#endif
}

/* Lane i is lane `from[i]` of `x`. */
INLINE vfloat v_permute(vfloat x, vint from) {
#if defined(ISA_AVX512)
  return _mm512_permutexvar_ps((__m512i)from, x);
#elif defined(ISA_AVX2)
  return _mm256_permutevar8x32_ps(x, (__m256i)from);
#elif defined(ISA_WASM)
  return (vfloat)wasm_i8x16_swizzle((v128_t)x, from * 0x04040404 + 0x03020100);
#else
  return (vfloat){x[from[0]], x[from[1]], x[from[2]], x[from[3]]};
#endif
}

/* Lane i is lane `from[i]` of `a` followed by `b`. */
INLINE vfloat v_pick(vfloat a, vfloat b, vint from) {
#if defined(ISA_AVX512)
  return _mm512_permutex2var_ps(a, (__m512i)from, b);
#else
  vfloat picked = {0};
  UNROLL for (int i = 0; i < LANES; i++) {
    picked[i] = from[i] < LANES ? a[from[i] % LANES] : b[from[i] % LANES];
  }
  return picked;
#endif
}

/* Transposes a square of LANES vectors. */
INLINE void v_transpose(vfloat rows[LANES]) {
#if defined(ISA_AVX2)
  vfloat pairs[8], quads[8];
  UNROLL for (int i = 0; i < 8; i += 2) {
    pairs[i] = _mm256_unpacklo_ps(rows[i], rows[i + 1]);
    pairs[i + 1] = _mm256_unpackhi_ps(rows[i], rows[i + 1]);
  }
  UNROLL for (int i = 0; i < 8; i += 2) {
    int from = i / 4 * 4 + i / 2 % 2;
    quads[i] = _mm256_shuffle_ps(pairs[from], pairs[from + 2], 0x44);
    quads[i + 1] = _mm256_shuffle_ps(pairs[from], pairs[from + 2], 0xEE);
  }
  UNROLL for (int i = 0; i < 4; i++) {
    rows[i] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x20);
    rows[i + 4] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x31);
  }
#else
  /* Each round of zipping moves one bit of the row's number into the lane's. */
  vint first = v_lane_numbers() / 2 + v_lane_numbers() % 2 * LANES;
  UNROLL for (int round = 0; round < __builtin_ctz(LANES); round++) {
    vfloat zipped[LANES];
    UNROLL for (int i = 0; i < LANES; i++) {
      zipped[i] = v_pick(rows[i / 2], rows[i / 2 + LANES / 2], first + i % 2 * (LANES / 2));
    }
    UNROLL for (int i = 0; i < LANES; i++) rows[i] = zipped[i];
  }
#endif
}

#endif
