#include "backends/cpu/kernels/normalize.h"

#include "backends/cpu/kernels/simd_math.h"

/* A sum restarts after each block, which bounds its rounding error. */
enum { BLOCK_VECTORS = 64, BLOCK = BLOCK_VECTORS * LANES };

/* The last `left` elements of a row, followed by minus infinity. */
INLINE vfloat load_tail(const float *x, int64_t left) {
  return v_select(v_lane_numbers() < (int32_t)left, v_load_part(x, left), v_splat(-INFINITY));
}

/* NaN is left out here, and comes back through the sum. */
INLINE float largest_of(const float *x, int64_t count) {
  vfloat even = v_splat(-INFINITY), odd = even;
  int64_t at = 0;
  for (; at + 2 * LANES <= count; at += 2 * LANES) {
    even = v_max(v_load(x + at), even);
    odd = v_max(v_load(x + at + LANES), odd);
  }
  if (at + LANES <= count) even = v_max(v_load(x + at), even);
  if (count % LANES) odd = v_max(load_tail(x + count / LANES * LANES, count % LANES), odd);
  return v_max_lanes(v_max(even, odd));
}

INLINE void exponentiate_rows(const float *x, float *out, int64_t rows, int64_t count, bool logs) {
  int64_t left = count % LANES, whole = count - left;
  for (int64_t r = 0; r < rows; r++, x += count, out += count) {
    vfloat largest = v_splat(largest_of(x, count));
    vfloat tail = left ? v_exp_nonpositive(load_tail(x + whole, left) - largest) : v_splat(0);
    vfloat total = tail, sum = {0};
    for (int64_t at = 0; at < whole;) {
      for (int64_t end = at + BLOCK < whole ? at + BLOCK : whole; at < end; at += LANES) {
        vfloat e = v_exp_nonpositive(v_load(x + at) - largest);
        if (!logs) v_store(out + at, e);
        sum += e;
      }
      sum = v_add_carrying(&total, sum);
    }
    if (logs) {
      const float shift = logf(v_sum_lanes(total));
      for (int64_t at = 0; at < count; at += LANES) {
        v_store_up_to(out + at, v_load_up_to(x + at, count - at) - largest - shift, count - at);
      }
      continue;
    }
    float factor = 1 / v_sum_lanes(total);
    for (int64_t at = 0; at < whole; at += LANES) v_store(out + at, v_load(out + at) * factor);
    if (left) v_store_part(out + whole, tail * factor, left);
  }
}

static void softmax_rows(const float *x, float *out, int64_t rows, int64_t count) {
  exponentiate_rows(x, out, rows, count, false);
}

static void log_softmax_rows(const float *x, float *out, int64_t rows, int64_t count) {
  exponentiate_rows(x, out, rows, count, true);
}

static void softmax_columns(const float *x, float *out, int64_t rows, int64_t stride,
                            int64_t width) {
  vfloat largest[SOFTMAX_STRIP / LANES], sums[SOFTMAX_STRIP / LANES], totals[SOFTMAX_STRIP / LANES];
  for (int64_t c = 0; c < width; c += LANES) {
    largest[c / LANES] = v_splat(-INFINITY);
    sums[c / LANES] = totals[c / LANES] = v_splat(0);
  }
  for (int64_t r = 0; r < rows; r++) {
    for (int64_t c = 0, i = 0; c < width; c += LANES, i++) {
      largest[i] = v_max(v_load_up_to(x + r * stride + c, width - c), largest[i]);
    }
  }
  for (int64_t r = 0; r < rows; r++) {
    for (int64_t c = 0, i = 0; c < width; c += LANES, i++) {
      vfloat e = v_exp_nonpositive(v_load_up_to(x + r * stride + c, width - c) - largest[i]);
      v_store_up_to(out + r * stride + c, e, width - c);
      sums[i] += e;
      if (r % BLOCK_VECTORS == BLOCK_VECTORS - 1) sums[i] = v_add_carrying(&totals[i], sums[i]);
    }
  }
  for (int64_t c = 0; c < width; c += LANES)
    sums[c / LANES] = 1 / (totals[c / LANES] + sums[c / LANES]);
  for (int64_t r = 0; r < rows; r++) {
    for (int64_t c = 0, i = 0; c < width; c += LANES, i++) {
      float *at = out + r * stride + c;
      v_store_up_to(at, v_load_up_to(at, width - c) * sums[i], width - c);
    }
  }
}

/* Rows that are normalised side by side, as each one's statistics are a long chain of waits. */
enum { ROWS = 4 };

/* For each row, the mean of its elements' distances from its centre, or of their squares. */
INLINE void average(const float *const x[ROWS], int64_t count, const float centres[ROWS],
                    bool squares, float means[ROWS]) {
  vfloat totals[ROWS] = {0}, sums[ROWS] = {0};
  const int64_t left = count % LANES, whole = count - left;
  for (int64_t at = 0; at < whole;) {
    for (int64_t end = at + BLOCK < whole ? at + BLOCK : whole; at < end; at += LANES) {
      UNROLL for (int r = 0; r < ROWS; r++) {
        vfloat y = v_load(x[r] + at);
        sums[r] = squares ? v_fma(y - centres[r], y - centres[r], sums[r]) : sums[r] + y;
      }
    }
    UNROLL for (int r = 0; r < ROWS; r++) sums[r] = v_add_carrying(&totals[r], sums[r]);
  }
  UNROLL for (int r = 0; r < ROWS; r++) {
    if (left) {
      vfloat y = v_select(v_lane_numbers() < (int32_t)left,
                          v_load_part(x[r] + whole, left) - centres[r], v_splat(0));
      totals[r] += squares ? y * y : y;
    }
    means[r] = v_sum_lanes(totals[r]) / (float)count;
  }
}

/* The variance is taken about the mean, in a second pass, so a large mean cannot swamp it. */
static void normalize_rows(const float *x, float *out, int64_t rows, int64_t count,
                           const row_normalization *how) {
  const float *scale = how->scale, *bias = how->bias;
  for (int64_t first = 0; first < rows; first += ROWS) {
    /* Past the last row, that one is done again. */
    const float *from[ROWS], origins[ROWS] = {0};
    float *to[ROWS], means[ROWS] = {0}, factors[ROWS];
    UNROLL for (int r = 0; r < ROWS; r++) {
      int64_t start = (first + r < rows ? first + r : rows - 1) * count;
      from[r] = x + start;
      to[r] = out + start;
    }
    if (how->centres) average(from, count, origins, false, means);
    average(from, count, means, true, factors);
    UNROLL for (int r = 0; r < ROWS; r++) factors[r] = 1 / sqrtf(factors[r] + how->epsilon);
    for (int64_t at = 0; at < count; at += LANES) {
      const int64_t left = count - at;
      const vfloat gain = scale ? v_load_up_to(scale + at, left) : v_splat(1);
      const vfloat shift = bias ? v_load_up_to(bias + at, left) : v_splat(-0.0f);
      vfloat y[ROWS];
      UNROLL for (int r = 0; r < ROWS; r++) {
        y[r] = v_fma((v_load_up_to(from[r] + at, left) - means[r]) * factors[r], gain, shift);
      }
      UNROLL for (int r = 0; r < ROWS; r++) v_store_up_to(to[r] + at, y[r], left);
    }
  }
}

static void standardize(const float *x, float *out, int64_t count, const float *means,
                        const float *factors, float scale, float bias) {
  for (int64_t at = 0; at < count; at += LANES) {
    int64_t left = count - at;
    vfloat centred = v_load_up_to(x + at, left) - v_load_up_to(means + at, left);
    vfloat y = centred * v_load_up_to(factors + at, left);
    v_store_up_to(out + at, v_fma(y, v_splat(scale), v_splat(bias)), left);
  }
}

const struct normalize_kernels ISA_NAME(normalize_kernels) = {
    softmax_rows, log_softmax_rows, softmax_columns, normalize_rows, standardize};
