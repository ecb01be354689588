#include "backends/cpu/kernels/integer_gemm.h"

#include "backends/cpu/kernels/simd.h"

#if defined(ISA_AVX512)
#define HAS_QUADS 1
#define X86(name) _mm512_##name
#define DOT_INSTRUCTION "vpdpbusd"
#define VECTOR_REGISTER "v"
typedef __m512i native;
enum { VECTORS = 4, ROWS = 6 };
#elif defined(ISA_AVX2)
#include <cpuid.h>
#define HAS_QUADS 1
#define X86(name) _mm256_##name
#define DOT_INSTRUCTION "%{vex%} vpdpbusd"
#define VECTOR_REGISTER "x"
typedef __m256i native;
enum { VECTORS = 2, ROWS = 5 };
#elif defined(__SSE2__)
#include <emmintrin.h>
#define X86(name) _mm_##name
#define VECTOR_REGISTER "x"
typedef __m128i native;
enum { VECTORS = 2, ROWS = 4 };
#else
enum { VECTORS = 2, ROWS = REGISTERS / 4 };
#endif

INLINE vuint add_products(unit_form form, vuint sums, vuint a, vuint b) {
#if defined(HAS_QUADS)
  if (form == UNIT_QUADS) {
    /* As an intrinsic it would need the whole file to be compiled for VNNI. */
    __asm__(DOT_INSTRUCTION " %2, %1, %0"
            : "+" VECTOR_REGISTER(sums)
            : VECTOR_REGISTER(a), VECTOR_REGISTER(b));
    return sums;
  }
  if (form == UNIT_SMALL_QUADS) {
    a = (vuint)X86(maddubs_epi16)((native)a, (native)b);
    b = (vuint)X86(set1_epi16)(1);
  }
#endif
  (void)form;
#if defined(X86)
  sums += (vuint)X86(madd_epi16)((native)a, (native)b);
  /* Else the compiler makes all of the products first, and spills them. */
  __asm__ volatile("" : "+" VECTOR_REGISTER(sums));
  return sums;
#else
  vint low = ((vint)(a << 16) >> 16) * ((vint)(b << 16) >> 16);
  return sums + (vuint)low + (vuint)(((vint)a >> 16) * ((vint)b >> 16));
#endif
}

/* Past the panel's last row, a tile repeats it. */
INLINE void tile(const integer_panel *p, int64_t first, uintptr_t *prefetch, unit_form form,
                 int rows, int vectors) {
  vuint sums[ROWS][VECTORS];
  const uint8_t *a[ROWS];
  UNROLL for (int r = 0; r < rows; r++) {
    a[r] = p->a[first + r < p->rows ? first + r : p->rows - 1];
    UNROLL for (int v = 0; v < vectors; v++) sums[r][v] = (vuint)v_load(p->initial + v * LANES);
  }
  const char *b = p->b;
  const uintptr_t prefetch_step = p->prefetch_step;
  int64_t segment = 0;
  do {
    int64_t at = p->segments[segment], end = at + p->units * UNIT_BYTES;
    do {
      vuint weights[VECTORS];
      UNROLL for (int v = 0; v < vectors; v++, b += sizeof(vuint)) weights[v] = (vuint)v_load(b);
      __builtin_prefetch((const void *)*prefetch, 0, 2);
      *prefetch += prefetch_step;
      UNROLL for (int r = 0; r < rows; r++) {
        uint32_t unit;
        memcpy(&unit, a[r] + at, sizeof unit);
        UNROLL for (int v = 0; v < vectors; v++) {
          sums[r][v] = add_products(form, sums[r][v], (vuint){0} + unit, weights[v]);
        }
      }
    } while ((at += UNIT_BYTES) < end);
  } while (++segment < p->segment_count);
  int32_t *out = p->sums + first * vectors * LANES;
  UNROLL for (int r = 0; r < rows; r++) {
    UNROLL for (int v = 0; v < vectors; v++, out += LANES) v_store(out, (vfloat)sums[r][v]);
  }
}

INLINE void panel(const integer_panel *p, unit_form form, int vectors) {
  uintptr_t prefetch = p->prefetch;
  int64_t row = 0;
  for (; row + ROWS * 2 / 3 <= p->rows; row += ROWS) tile(p, row, &prefetch, form, ROWS, vectors);
  for (; row < p->rows; row++) tile(p, row, &prefetch, form, 1, vectors);
}

#if defined(ISA_AVX512)
#define WIDTHS(X, form) X(form, 1) X(form, 2) X(form, 3) X(form, 4)
#else
#define WIDTHS(X, form) X(form, 1) X(form, 2)
#endif
#if defined(HAS_QUADS)
#define PANELS(X) WIDTHS(X, UNIT_PAIRS) WIDTHS(X, UNIT_SMALL_QUADS) WIDTHS(X, UNIT_QUADS)
#else
#define PANELS(X) WIDTHS(X, UNIT_PAIRS)
#endif

#define DEFINE_PANEL(form, vectors)                              \
  static void panel_##form##_##vectors(const integer_panel *p) { \
    panel(p, form, vectors);                                     \
  }
PANELS(DEFINE_PANEL)

static bool has_form(unit_form form) {
#if defined(ISA_AVX512)
  return form != UNIT_QUADS || __builtin_cpu_supports("avx512vnni");
#elif defined(ISA_AVX2)
  enum { FEATURE_LEAF = 7, AVX_VNNI_BIT = 4 };
  unsigned eax = 0, other;
  if (form == UNIT_QUADS) __get_cpuid_count(FEATURE_LEAF, 1, &eax, &other, &other, &other);
  return form != UNIT_QUADS || (eax >> AVX_VNNI_BIT & 1);
#else
  return form == UNIT_PAIRS;
#endif
}

#define LIST_PANEL(form, vectors) [form][(vectors)-1] = panel_##form##_##vectors,
const struct integer_gemm_kernels ISA_NAME(integer_gemm_kernels) = {
    VECTORS, ROWS, {PANELS(LIST_PANEL)}, has_form};
