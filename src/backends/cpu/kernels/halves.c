#include "backends/cpu/kernels/halves.h"

#include "backends/cpu/kernels/simd_halves.h"

/* The bits of some float32 numbers: float16's least normal and its largest, and infinity. */
enum { LEAST_NORMAL = 0x38800000, LARGEST = 0x477FE000, INFINITE = 0x7F800000 };

/* float32 has so many more bits of fraction than float16, and an exponent bias so much larger. */
enum { EXTRA_BITS = 13, EXTRA_BIAS = 112 };

INLINE vint load_bits(const void *floats, int64_t at, int64_t count) {
  return (vint)v_load_up_to((const char *)floats + at * sizeof(float), count - at);
}

/* A magnitude below float16's normal numbers, in units of its least subnormal one; else 0. */
INLINE vint subnormal_units(vint magnitude) {
  return __builtin_convertvector((vfloat)(magnitude & (magnitude < LEAST_NORMAL)) * 0x1p24f, vint);
}

/* A NaN does not fit, as widening may change its bits. */
INLINE vint fits_float16(vint bits) {
  const vint magnitude = bits & INT32_MAX;
  const vint normal = (magnitude >= LEAST_NORMAL) & (magnitude <= LARGEST) &
                      ((magnitude & ((1 << EXTRA_BITS) - 1)) == 0);
  const vfloat subnormal = __builtin_convertvector(subnormal_units(magnitude), vfloat) * 0x1p-24f;
  return normal | ((vint)subnormal == magnitude) | (magnitude == INFINITE);
}

/* Bytes to fetch ahead in a mapped file, at whose small pages the CPU's own prefetcher halts. */
enum { SCAN_LEAD = 4096 };

static bool fit(const void *floats, int64_t count, half_format format) {
  for (int64_t at = 0; at < count; at += LANES) {
    const vint bits = load_bits(floats, at, count);
    __builtin_prefetch((const char *)floats + at * sizeof(float) + SCAN_LEAD);
    if (v_any(format == HALF_BFLOAT16 ? (bits & 0xFFFF) != 0 : ~fits_float16(bits))) return false;
  }
  return true;
}

INLINE vint to_float16(vint bits) {
  const vint magnitude = bits & INT32_MAX;
  const vint normal = (magnitude >> EXTRA_BITS) - (EXTRA_BIAS << 10);
  return (normal & (magnitude >= LEAST_NORMAL) & 0x7FFF) | subnormal_units(magnitude) |
         ((magnitude == INFINITE) & 0x7C00) | (bits >> 16 & 0x8000);
}

static void narrow(const void *floats, int64_t count, half_format format, uint16_t *halves) {
  for (int64_t at = 0; at < count; at += LANES) {
    const vint bits = load_bits(floats, at, count);
    const vhalf result =
        __builtin_convertvector(format == HALF_BFLOAT16 ? bits >> 16 : to_float16(bits), vhalf);
    if (count - at >= LANES) {
      memcpy(halves + at, &result, sizeof result);
    } else {
      memcpy(halves + at, &result, (size_t)(count - at) * sizeof *halves);
    }
  }
}

/* The last vector overlaps the one before. */
static void widen(const void *halves, int64_t count, half_format format, float *floats) {
  for (int64_t next = 0; next < count; next += LANES) {
    const int64_t at = next + LANES <= count ? next : count - LANES;
    const uint16_t *from = (const uint16_t *)halves + at;
    v_store(floats + at, format == HALF_FLOAT16 ? v_load_float16(from) : v_load_bfloat16(from));
  }
}

const halves_kernels ISA_NAME(halves_kernels) = {fit, narrow, widen};
