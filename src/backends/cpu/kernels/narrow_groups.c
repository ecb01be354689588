/* Several groups of a convolution in one vector. */
#include "backends/cpu/kernels/gemm_parts.h"

/* Vector k of a tap gets, in the lane of each input, its weight for the output k lanes away by
 * exclusive or. */
static void turn_weights(const float *from, int64_t taps, int depth, vfloat *to) {
  const vint lanes = v_lane_numbers();
  for (int64_t tap = 0; tap < taps; tap++, to += depth) {
    for (int k = 0; k < depth; k++) to[k] = v_load(from + (tap * depth + k) * LANES);
    for (int bit = 1; bit < depth; bit *= 2) {
      const vint swaps = (lanes & bit) != 0;
      for (int k = 0; k < depth; k = (k + bit + 1) & ~bit) {
        vfloat first = to[k], second = to[k + bit];
        to[k] = v_select(swaps, second, first);
        to[k + bit] = v_select(swaps, first, second);
      }
    }
    for (int k = 1; k < depth; k++) to[k] = v_permute(to[k], lanes ^ k);
  }
}

/* Each product stays in its input's lane through all of the taps, and only the sums are moved. */
INLINE void multiply_groups(const gemm_tile *t, const vfloat *weights, int64_t count, int vectors) {
  const int fit = REGISTERS * 3 / 4 / (vectors + (REGISTERS < 32)), rows = fit < 6 ? fit : 6;
  const int64_t columns = t->columns, ahead = rows * t->prefetch_step;
  for (int64_t row = 0; row < count; row += rows) {
    vfloat sums[6][LANES / 2];
    EACH_SUM(r, k) sums[r][k] = v_splat(0);
    for (int64_t tap = 0; tap < t->segments; tap++) {
      const float *const *a = t->a + tap * t->a_pitch + row;
      vfloat inputs[6];
      UNROLL for (int r = 0; r < rows; r++) {
        const float *pixel = a[row + r < count ? r : 0] + t->a_offset;
        inputs[r] = load_column(pixel, 0, 1, columns);
        __builtin_prefetch((const char *)pixel + ahead);
      }
      EACH_VECTOR(k) {
        vfloat weight = weights[tap * vectors + k];
        IN_REGISTER(weight);
        UNROLL for (int r = 0; r < rows; r++) sums[r][k] = v_fma(inputs[r], weight, sums[r][k]);
      }
    }
    UNROLL for (int r = 0; r < rows; r++) {
      if (row + r >= count) continue;
      vfloat sum = v_load(t->bias) + sums[r][0];
      UNROLL for (int k = 1; k < vectors; k++) sum += v_permute(sums[r][k], v_lane_numbers() ^ k);
      store_column(t->c + (row + r) * t->c_stride, 0, 1, columns,
                   v_min(v_splat(t->high), v_max(v_splat(t->low), sum)));
    }
  }
}

void ISA_NAME(narrow_groups)(const gemm_tile *t, int64_t rows) {
  vfloat weights[NARROW_MAX_TAPS * LANES / 2];
  turn_weights(t->b, t->segments, (int)t->depth, weights);
  if (t->depth == 2) multiply_groups(t, weights, rows, 2);
#if LANES > 4
  if (t->depth == 4) multiply_groups(t, weights, rows, 4);
#endif
#if LANES > 8
  if (t->depth == 8) multiply_groups(t, weights, rows, 8);
#endif
}
