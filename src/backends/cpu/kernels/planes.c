#include "backends/cpu/kernels/planes.h"

#include "backends/cpu/kernels/simd_gather.h"

static void find_maxima(const maxima_search *search) {
  const maxima_search s = *search;
  for (int64_t at = 0; at < s.output_width; at += LANES) {
    const vint origins = (v_lane_numbers() + (int32_t)at) * (int32_t)s.stride - (int32_t)s.before;
    vfloat best = v_splat(0);
    vint places = (vint){0} - 1;
    for (int64_t z = 0; z < s.counts[0]; z++) {
      for (int64_t y = 0; y < s.counts[1]; y++) {
        const int32_t line = (int32_t)(z * s.strides[0] + y * s.strides[1]);
        for (int64_t k = 0; k < s.window; k++) {
          const vint x = origins + (int32_t)(k * s.dilation);
          const vint place = (x + line) | (x | ((int32_t)s.input_width - 1 - x)) >> 31;
          const vfloat met = v_gather_floats(s.x, place);
          const vint wins = (place >= 0) & ((places < 0) | (~(met <= best) & ~v_is_nan(best)));
          best = v_select(wins, met, best);
          places = (vint)v_select(wins, (vfloat)place, (vfloat)places);
        }
      }
    }
    typedef int64_t vlong __attribute__((vector_size(8 * LANES)));
    const vlong wide = __builtin_convertvector(places, vlong);
    const vlong indices = (wide + s.first_index) & ~(wide >> 63);
    if (at + LANES <= s.output_width) {
      memcpy(s.out + at, &indices, sizeof indices);
    } else {
      memcpy(s.out + at, &indices, (size_t)(s.output_width - at) * sizeof *s.out);
    }
  }
}

static void add_spaced(const float *x, float *out, int64_t stride, int64_t count) {
  if (stride > 1) {
    for (int64_t i = 0; i < count; i++) out[i * stride] += x[i];
    return;
  }
  for (int64_t i = 0; i < count; i += LANES) {
    const int64_t left = count - i;
    v_store_up_to(out + i, v_load_up_to(out + i, left) + v_load_up_to(x + i, left), left);
  }
}

const struct planes_kernels ISA_NAME(planes_kernels) = {find_maxima, add_spaced};
