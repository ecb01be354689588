#include "backends/cpu/kernels/resize.h"

#include "backends/cpu/kernels/simd.h"

INLINE void blend_rows(const float *x, float *out, int64_t width, const weighted_row *taps,
                       int64_t count) {
  const weighted_row first = taps[0], second = taps[count > 1];
  for (int64_t c = 0; c < width; c += LANES) {
    int64_t left = width - c;
    vfloat sum = v_load_up_to(x + first.offset + c, left) * first.weight;
    for (int64_t i = 1; i < count; i++) {
      weighted_row tap = count == 2 ? second : taps[i];
      sum = v_fma(v_load_up_to(x + tap.offset + c, left), v_splat(tap.weight), sum);
    }
    v_store_up_to(out + c, sum, left);
  }
}

INLINE float blend_elements(const float *x, const weighted_row *taps, int64_t count) {
  float sum = x[taps->offset] * taps->weight;
  for (int64_t i = 1; i < count; i++) sum += x[taps[i].offset] * taps[i].weight;
  return sum;
}

static void interpolate(const float *x, float *out, int64_t count, int64_t width,
                        const weighted_row *taps, const int64_t *starts) {
  for (int64_t i = 0; i < count; i++, out += width) {
    const weighted_row *own = taps + starts[i];
    int64_t tap_count = starts[i + 1] - starts[i];
    if (width == 1) {
      *out = tap_count == 2 ? blend_elements(x, own, 2) : blend_elements(x, own, tap_count);
    } else if (tap_count == 2) {
      blend_rows(x, out, width, own, 2);
    } else {
      blend_rows(x, out, width, own, tap_count);
    }
  }
}

static void blend_bytes(const uint8_t *x, float *out, int64_t width, const weighted_row *taps,
                        int64_t tap_count, uint8_t flip) {
  for (int64_t c = 0; c < width; c += LANES) {
    vfloat sum = v_splat(0);
    for (int64_t i = 0; i < tap_count; i++) {
      const uint8_t *from = x + taps[i].offset + c;
      uint8_t last[LANES] = {0};
      if (width - c < LANES) from = memcpy(last, from, (size_t)(width - c));
      const vfloat row = __builtin_convertvector(v_load_bytes(from) ^ flip, vfloat);
      sum = v_fma(row, v_splat(taps[i].weight), sum);
    }
    v_store_up_to(out + c, sum, width - c);
  }
}

static void round_bytes(const float *x, uint8_t *out, int64_t count, uint8_t flip) {
  for (int64_t i = 0; i < count; i += LANES) {
    const vfloat inside =
        v_min(v_splat(UINT8_MAX), v_max(v_load_up_to(x + i, count - i), v_splat(0)));
    uint8_t last[LANES];
    v_store_bytes(count - i < LANES ? last : out + i,
                  __builtin_convertvector(v_round_even(inside), vint) ^ flip);
    if (count - i < LANES) memcpy(out + i, last, (size_t)(count - i));
  }
}

const struct resize_kernels ISA_NAME(resize_kernels) = {interpolate, blend_bytes, round_bytes};
