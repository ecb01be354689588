/* Vectors of 8- and 16-bit lanes, for the integer kernels. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_SIMD_BYTES_H
#define WEFT_BACKENDS_CPU_KERNELS_SIMD_BYTES_H

#include "backends/cpu/kernels/simd.h"

/* X86(name) is the intrinsic for a whole vector. HAS_BYTE_PRODUCTS means v_byte_products. */
#if defined(ISA_AVX512)
#define HAS_BYTE_PRODUCTS 1
#define X86(name) _mm512_##name
#define DOT_INSTRUCTION "vpdpbusd"
#define VECTOR_REGISTER "v"
typedef __m512i native;
#elif defined(ISA_AVX2)
#define HAS_BYTE_PRODUCTS 1
#define X86(name) _mm256_##name
#define DOT_INSTRUCTION "%{vex%} vpdpbusd"
#define VECTOR_REGISTER "x"
typedef __m256i native;
#elif defined(__wasm_relaxed_simd__)
#define HAS_BYTE_PRODUCTS 1
#elif defined(__SSE2__)
#include <emmintrin.h>
#define X86(name) _mm_##name
#define VECTOR_REGISTER "x"
typedef __m128i native;
#endif

/* After adding a product to a sum. Else the compiler makes all of a tile's products first, and
 * spills them. */
#if defined(X86) && !defined(EMULATED)
#define SETTLE(sum) __asm__ volatile("" : : VECTOR_REGISTER(sum))
#elif defined(ISA_WASM)
#define SETTLE(sum) __asm__ volatile("" : "+r"(sum))
#else
#define SETTLE(sum) (void)(sum)
#endif

enum { VECTOR_BYTES = 4 * LANES };

/* Whether a part of a vector of bytes is as cheap to load and store as the whole. */
enum { HAS_BYTE_MASKS = LANES == 16 };

typedef uint8_t vbyte __attribute__((vector_size(VECTOR_BYTES)));
typedef int16_t vshort __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t vushort __attribute__((vector_size(VECTOR_BYTES)));

/* The four bytes at `from`, in every 32-bit lane. */
INLINE vuint v_splat_unit(const uint8_t *from) {
  uint32_t unit;
  memcpy(&unit, from, sizeof unit);
  return (vuint){0} + unit;
}

/* Multiplies 16-bit lanes, and adds the two products in each 32-bit lane. */
INLINE vuint v_dot_pairs(vshort a, vshort b) {
#if defined(X86)
  return (vuint)X86(madd_epi16)((native)a, (native)b);
#elif defined(ISA_NEON)
  return (vuint)vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b));
#elif defined(ISA_WASM)
  return (vuint)wasm_i32x4_dot_i16x8((v128_t)a, (v128_t)b);
#else
  vint low = ((vint)((vuint)a << 16) >> 16) * ((vint)((vuint)b << 16) >> 16);
  return (vuint)low + (vuint)(((vint)a >> 16) * ((vint)b >> 16));
#endif
}

/* Adds the two 16-bit lanes in each 32-bit lane. */
INLINE vuint v_sum_pairs(vshort x) {
#if defined(ISA_WASM) /* Engines build a constant anew at each use, which is slower than a load. \
                       */
  static const volatile vshort ones = {1, 1, 1, 1, 1, 1, 1, 1};
  return v_dot_pairs(x, ones);
#else
  return v_dot_pairs(x, (vshort){0} + 1);
#endif
}

#if defined(HAS_BYTE_PRODUCTS)
/* Multiplies the unsigned bytes of `a` by the signed ones of `b`, and adds the two products in each
 * 16-bit lane, which must hold them. In WebAssembly, see simd_relaxed.h for `a` above 127. */
INLINE vshort v_byte_products(vbyte a, vbyte b) {
#if defined(X86)
  return (vshort)X86(maddubs_epi16)((native)a, (native)b);
#else
  return (vshort)wasm_i16x8_relaxed_dot_i8x16_i7x16((v128_t)b, (v128_t)a);
#endif
}
#endif

/* Adds to each lane the products of its four bytes, where processor_has_byte_dot_product. Those of
 * `b` are signed, and on NEON those of `a` too. As an intrinsic, the instruction would need the
 * whole file to be compiled for CPUs that have it.
 */
INLINE vuint v_add_quads(vuint sums, vuint a, vuint b) {
#if defined(__wasm_relaxed_simd__)
  sums = (vuint)wasm_i32x4_relaxed_dot_i8x16_i7x16_add((v128_t)b, (v128_t)a, (v128_t)sums);
#elif defined(HAS_BYTE_PRODUCTS) && defined(EMULATED)
  sums = (vuint)X86(dpbusd_epi32)((native)sums, (native)a, (native)b);
#elif defined(HAS_BYTE_PRODUCTS)
  __asm__(DOT_INSTRUCTION " %2, %1, %0"
          : "+" VECTOR_REGISTER(sums)
          : VECTOR_REGISTER(a), VECTOR_REGISTER(b));
#elif defined(ISA_NEON)
  __asm__(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(a), "w"(b));
#else
  (void)a, (void)b;
#endif
  return sums;
}

/* A whole vector if `left` bytes allow, else those. */
INLINE vint v_load_bytes_up_to(const uint8_t *from, int64_t left) {
  if (__builtin_expect(left >= LANES, 1)) return v_load_bytes(from);
#if defined(ISA_AVX512)
  return (vint)_mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8((__mmask16)((1u << left) - 1), from));
#else
  uint8_t whole[LANES] = {0};
  return v_load_bytes(memcpy(whole, from, (size_t)left));
#endif
}

#endif
