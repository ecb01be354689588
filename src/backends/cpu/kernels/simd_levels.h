/* Between floats and the levels of a quantised tensor. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_SIMD_LEVELS_H
#define WEFT_BACKENDS_CPU_KERNELS_SIMD_LEVELS_H

#include "backends/cpu/kernels/levels.h"
#include "backends/cpu/kernels/simd_bytes.h"
#include "backends/cpu/kernels/simd_math.h"

/* So many vectors of floats make one of bytes. */
enum { PACKED_VECTORS = 4 };

/* Bytes, one to a lane, less their zero point. */
INLINE vfloat v_centered(vint bytes, affine a) {
  enum { WHOLE_NUMBER_BITS = 0x4B000000 }; /* of the float 2^23, whose last place is 1 */
  return (vfloat)(bytes ^ (WHOLE_NUMBER_BITS | a.flip)) - (0x1p23f + (float)(a.zero + a.flip));
}

/* With a fused multiply-add, one correction by the remainder gives the rounded quotient. */
INLINE vfloat v_divide(vfloat x, float divisor, float inverse) {
#if defined(ISA_PORTABLE)
  (void)inverse;
  return x / divisor;
#else
  vfloat estimate = x * inverse;
  return v_fma(v_fma(estimate, v_splat(-divisor), x), v_splat(inverse), estimate);
#endif
}

/* x / scale, as far as any level reaches. An infinity would have no remainder. */
INLINE vfloat v_quotient(vfloat x, float scale, float inverse) {
  const vfloat limit = v_splat(512 * scale);
  return v_divide(v_min(limit, v_max(-limit, x)), scale, inverse);
}

/* What a vector of columns' sums are multiplied by, and what is then added. */
typedef struct {
  vfloat scales, bias;
} column_factors;

INLINE column_factors factors_of(const rescaling *r, float inverse, int64_t column) {
  const float unit = r->rounds_twice ? 1 : inverse;
  return (column_factors){v_load(r->scales + column) * (r->factor * unit),
                          v_load(r->bias + column) * unit};
}

/* The bounds of x / scale that keep x from `low` to `high`, and the result inside its type. */
typedef struct {
  vfloat low, high;
  vshort zero;  /* flipped */
  vbyte lowest; /* the flipped level of `low` */
  vbyte flip;
  vint order; /* x86 packs inside each 128 bits, and this undoes that */
} levels;

INLINE levels levels_of(affine a, float low, float high) {
  const int32_t zero = a.zero + a.flip;
  const vint lane = v_lane_numbers();
  const vfloat least = v_splat((float)-zero), most = least + UINT8_MAX;
  const vfloat bound = v_min(most, v_max(least, v_splat(low / a.scale)));
  return (levels){bound,
                  v_min(most, v_max(least, v_splat(high / a.scale))),
                  (vshort){0} + (int16_t)zero,
                  (vbyte){0} + (uint8_t)(((vint)(bound + ROUNDER))[0] + zero),
                  (vbyte){0} + a.flip,
                  lane % (LANES / 4) * 4 + lane / (LANES / 4)};
}

/* Rounds quotients to the nearest even, and gives their levels in order. */
INLINE vbyte v_pack_levels(const vfloat x[PACKED_VECTORS], const levels *l) {
#if defined(X86)
  /* Whatever is too low for int32 becomes its least, so the lower bound can wait for the bytes. */
  native whole[PACKED_VECTORS], halves[2];
  UNROLL for (int i = 0; i < PACKED_VECTORS; i++) whole[i] = X86(cvtps_epi32)(v_min(l->high, x[i]));
  UNROLL for (int i = 0; i < 2; i++) {
    halves[i] = X86(adds_epi16)(X86(packs_epi32)(whole[2 * i], whole[2 * i + 1]), (native)l->zero);
  }
  native bytes = X86(max_epu8)(X86(packus_epi16)(halves[0], halves[1]), (native)l->lowest);
  if (LANES > 4) bytes = (native)v_permute((vfloat)bytes, l->order);
  return (vbyte)bytes ^ l->flip;
#elif defined(ISA_NEON)
  int16x8_t halves[2];
  UNROLL for (int i = 0; i < 2; i++) {
    int16x4_t first = vqmovn_s32(vcvtnq_s32_f32(vminq_f32(l->high, x[2 * i])));
    halves[i] = vqaddq_s16(vqmovn_high_s32(first, vcvtnq_s32_f32(vminq_f32(l->high, x[2 * i + 1]))),
                           l->zero);
  }
  return vmaxq_u8(vqmovun_high_s16(vqmovun_s16(halves[0]), halves[1]), l->lowest) ^ l->flip;
#elif defined(ISA_WASM)
  /* With ROUNDER added, a float's low bits are the integer. */
  const vint offset = (vint)v_splat(ROUNDER) - l->zero[0];
  vint whole[PACKED_VECTORS];
  UNROLL for (int i = 0; i < PACKED_VECTORS; i++) {
    whole[i] = (vint)(v_min(l->high, v_max(l->low, x[i])) + ROUNDER) - offset;
  }
  return (vbyte)wasm_u8x16_narrow_i16x8(wasm_i16x8_narrow_i32x4(whole[0], whole[1]),
                                        wasm_i16x8_narrow_i32x4(whole[2], whole[3])) ^
         l->flip;
#else
  vbyte bytes = {0};
  UNROLL for (int i = 0; i < PACKED_VECTORS; i++) {
    vuint level = (vuint)(v_min(l->high, v_max(l->low, x[i])) + ROUNDER) + (uint32_t)l->zero[0];
    UNROLL for (int lane = 0; lane < LANES; lane++) bytes[i * LANES + lane] = (uint8_t)level[lane];
  }
  return bytes ^ l->flip;
#endif
}

/* The first `count` of LANES bytes. */
INLINE void store_piece(uint8_t *to, const uint8_t *piece, int64_t count) {
  if (__builtin_expect(count >= LANES, 1)) {
    memcpy(to, piece, LANES);
    return;
  }
#if defined(ISA_AVX512)
  _mm_mask_storeu_epi8(to, (__mmask16)((1u << count) - 1), _mm_loadu_si128((const void *)piece));
#else
  memcpy(to, piece, (size_t)count);
#endif
}

/* What each of the packed vectors became, up to `rows` of them, in rows `stride` apart. */
INLINE void v_store_pieces(uint8_t *to, int64_t stride, vbyte packed, int64_t rows,
                           int64_t columns) {
  const uint8_t *pieces = (const uint8_t *)&packed;
  UNROLL for (int i = 0; i < PACKED_VECTORS; i++, to += stride) {
    if (i < rows) store_piece(to, pieces + i * LANES, columns);
  }
}

#endif
