#include "backends/cpu/kernels/compressed.h"

#include "backends/cpu/kernels/simd.h"

enum { VECTORS = REGISTERS / 8, WIDTH = VECTORS * LANES, PREFETCH_BYTES = 2048 };

INLINE int bits_of(stored_form form) {
  return form == STORED_4_BITS ? 4 : 8;
}

INLINE vfloat load_halves(stored_form form, const char *from) {
#if defined(ISA_AVX512)
  __m256i halves = _mm256_loadu_si256((const void *)from);
  return form == STORED_FLOAT16 ? (vfloat)_mm512_cvtph_ps(halves)
                                : (vfloat)((vuint)_mm512_cvtepu16_epi32(halves) << 16);
#elif defined(ISA_AVX2)
  __m128i halves = _mm_loadu_si128((const void *)from);
  return form == STORED_FLOAT16 ? (vfloat)_mm256_cvtph_ps(halves)
                                : (vfloat)((vuint)_mm256_cvtepu16_epi32(halves) << 16);
#else
  uint16_t halves[LANES];
  memcpy(halves, from, sizeof halves);
  vuint high = (vuint){halves[0], halves[1], halves[2], halves[3]} << 16;
  if (form == STORED_BFLOAT16) return (vfloat)high;
  /* The factor makes up for the two formats' exponent biases, and normalises subnormals. */
  vfloat magnitude = (vfloat)((high & INT32_MAX) >> 3) * 0x1p112f;
  return v_copy_sign((vfloat)((vint)magnitude | ((magnitude >= 0x1p16f) & 0x7F800000)),
                     (vfloat)high);
#endif
}

INLINE void prefetch_row(const char *row, int bytes) {
  UNROLL for (int i = 0; i < bytes; i += 64) {
    __builtin_prefetch((const void *)((uintptr_t)row + PREFETCH_BYTES + i));
  }
}

INLINE vfloat load_zero_points(const char *block, int vector) {
  const uint8_t *zeros = (const uint8_t *)block + WIDTH * sizeof(float);
  return __builtin_convertvector(v_load_bytes(zeros + vector * LANES), vfloat);
}

INLINE void expand_levels(const compressed_panel *panel, float *out, int bits) {
  const char *at = panel->data;
  for (int64_t block = 0; block < panel->blocks; block++) {
    vfloat scales[VECTORS], zeros[VECTORS];
    UNROLL for (int v = 0; v < VECTORS; v++) {
      scales[v] = v_load(at + v * sizeof(vfloat));
      zeros[v] = load_zero_points(at, v);
    }
    at += WIDTH * BLOCK_HEADER_BYTES;
    for (int64_t k = 0; k < panel->block_depth; k += 32 / bits, at += WIDTH * sizeof(uint32_t)) {
      prefetch_row(at, WIDTH * sizeof(uint32_t));
      for (int shift = 0; shift < 32; shift += bits) {
        UNROLL for (int v = 0; v < VECTORS; v++, out += LANES) {
          vint level = (vint)((vuint)v_load(at + v * sizeof(vfloat)) >> shift & ((1u << bits) - 1));
          v_store(out, (__builtin_convertvector(level, vfloat) - zeros[v]) * scales[v]);
        }
      }
    }
  }
}

INLINE void expand(const compressed_panel *panel, float *out, stored_form form) {
  if (form < STORED_FLOAT16) {
    expand_levels(panel, out, bits_of(form));
    return;
  }
  for (int64_t i = 0, count = panel->blocks * panel->block_depth * WIDTH; i < count; i += LANES) {
    v_store(out + i, load_halves(form, panel->data + 2 * i));
  }
}

/* A level is masked where it lies in its word, which saves a shift, and the row makes up for that.
 * The last is shifted after all, as its top bit would be a sign. */
static void prepare_row(stored_form form, float *row, int64_t blocks, int64_t block_depth) {
  if (form >= STORED_FLOAT16) return;
  float factors[BLOCK_MULTIPLE], *block_sums = row + blocks * block_depth;
  for (int i = 0, bits = bits_of(form); i < BLOCK_MULTIPLE; i++) {
    int shift = i * bits % 32;
    factors[i] = shift + bits == 32 ? 1 : 1 / (float)(1 << shift);
  }
  for (int64_t block = 0; block < blocks; block++) {
    float sums[BLOCK_MULTIPLE] = {0};
    for (int64_t k = 0; k < block_depth; k += BLOCK_MULTIPLE, row += BLOCK_MULTIPLE) {
      for (int i = 0; i < BLOCK_MULTIPLE; i++) sums[i] += row[i];
      for (int i = 0; i < BLOCK_MULTIPLE; i++) row[i] *= factors[i];
    }
    block_sums[block] = 0;
    for (int i = 0; i < BLOCK_MULTIPLE; i++) block_sums[block] += sums[i];
  }
}

INLINE void gemv_levels(const compressed_panel *panel, const float *row, vfloat *totals, int bits) {
  const float *block_sums = row + panel->blocks * panel->block_depth;
  const int in_word = 32 / bits;
  const char *at = panel->data;
  for (int64_t block = 0; block < panel->blocks; block++) {
    const char *header = at;
    vfloat sums[2][VECTORS];
    prefetch_row(at, WIDTH * BLOCK_HEADER_BYTES);
    UNROLL for (int v = 0; v < VECTORS; v++) {
      sums[0][v] = load_zero_points(header, v) * -block_sums[block];
      sums[1][v] = v_splat(0);
    }
    at += WIDTH * BLOCK_HEADER_BYTES;
    for (const float *end = row + panel->block_depth; row < end; at += WIDTH * sizeof(uint32_t)) {
      prefetch_row(at, WIDTH * sizeof(uint32_t));
      UNROLL for (int i = 0; i < in_word; i++, row++) {
        UNROLL for (int v = 0; v < VECTORS; v++) {
          vuint word = (vuint)v_load(at + v * sizeof(vfloat));
          word = (i + 1) * bits == 32 ? word >> i * bits : word & ((1u << bits) - 1) << i * bits;
          vfloat level = __builtin_convertvector((vint)word, vfloat);
          sums[i % 2][v] = v_fma(level, v_splat(*row), sums[i % 2][v]);
        }
      }
    }
    UNROLL for (int v = 0; v < VECTORS; v++) {
      totals[v] = v_fma(sums[0][v] + sums[1][v], v_load(header + v * sizeof(vfloat)), totals[v]);
    }
  }
}

INLINE void gemv(const compressed_panel *panel, const float *row, float *sums, stored_form form) {
  vfloat totals[VECTORS];
  UNROLL for (int v = 0; v < VECTORS; v++) totals[v] = v_load(sums + v * LANES);
  if (form < STORED_FLOAT16) gemv_levels(panel, row, totals, bits_of(form));
  for (int64_t k = 0; form >= STORED_FLOAT16 && k < panel->blocks * panel->block_depth; k++) {
    const char *at = panel->data + 2 * k * WIDTH;
    prefetch_row(at, 2 * WIDTH);
    UNROLL for (int v = 0; v < VECTORS; v++) {
      totals[v] = v_fma(load_halves(form, at + 2 * v * LANES), v_splat(row[k]), totals[v]);
    }
  }
  UNROLL for (int v = 0; v < VECTORS; v++) v_store(sums + v * LANES, totals[v]);
}

#define FORMS(X) X(STORED_4_BITS) X(STORED_8_BITS) X(STORED_FLOAT16) X(STORED_BFLOAT16)
#define DEFINE_FORM(form)                                                                 \
  static void expand_##form(const compressed_panel *panel, float *out) {                  \
    expand(panel, out, form);                                                             \
  }                                                                                       \
  static void gemv_##form(const compressed_panel *panel, const float *row, float *sums) { \
    gemv(panel, row, sums, form);                                                         \
  }
FORMS(DEFINE_FORM)

#define EXPAND(form) expand_##form,
#define GEMV(form) gemv_##form,
const struct compressed_kernels ISA_NAME(compressed_kernels) = {
    WIDTH, {FORMS(EXPAND)}, prepare_row, {FORMS(GEMV)}};
