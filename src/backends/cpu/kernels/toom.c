#include "backends/cpu/kernels/toom.h"

#include "backends/cpu/kernels/gemm.h"
#include "backends/cpu/kernels/winograd_parts.h"

/* The points for r taps are each of these and its negative, then 0 if r is odd, then infinity.
 * Among eighths, whose powers are exact floats, these lose the least precision. */
static const float pairs_by_taps[TOOM_MOST_TAPS + 1][3] = {
    [3] = {0.625f, 1.5f}, {0.375f, 0.75f, 2}, {0.5f, 1, 2}};

#define PAIRS (2 + r / 4)
#define HAS_ZERO (r % 2)
#define POINTS (r + 3)

/* 1 over the product of the distances from `a` to the other finite points. */
INLINE float scale_of(int r, double a) {
  double product = a == 0 ? 1 : HAS_ZERO ? 2 * a * a : 2 * a;
  EACH(k, PAIRS) {
    const double b = pairs_by_taps[r][k];
    if (a * a != b * b) product *= a * a - b * b;
  }
  return (float)(1 / product);
}

INLINE void filter(int r, const float *taps, int64_t tap_pitch, int64_t count, int64_t size,
                   float *points, int64_t pitch) {
  for (const float *end = taps + size; taps < end; taps += LANES, points += LANES) {
    vfloat g[TOOM_MOST_TAPS];
    EACH(i, r) g[i] = i < count ? v_load(taps + i * tap_pitch) : v_splat(0);
    EACH(k, PAIRS) {
      const float a = pairs_by_taps[r][k];
      const vfloat even = scale_add(r > 4 ? scale_add(g[4], a * a, g[2]) : g[2], a * a, g[0]);
      const vfloat odd = r > 3 ? scale_add(g[3], a * a, g[1]) : g[1];
      v_store(points + 2 * k * pitch, scale_add(odd, a, even) * scale_of(r, a));
      v_store(points + (2 * k + 1) * pitch, scale_add(odd, -a, even) * scale_of(r, -a));
    }
    if (HAS_ZERO) v_store(points + 2 * PAIRS * pitch, g[0] * scale_of(r, 0));
    if (count == r) v_store(points + (POINTS - 1) * pitch, g[r - 1]);
  }
}

/* Weighs the pixels from `d` on by the coefficients of the polynomial whose roots are all the pairs
 * but number `skipped`. */
INLINE vfloat without_pair(int r, const vfloat *d, int skipped) {
  vfloat terms[4];
  int count = skipped < PAIRS ? PAIRS : PAIRS + 1;
  EACH(i, 4) if (i < count) terms[i] = d[2 * i];
  EACH(k, PAIRS) {
    if (k == skipped) continue;
    const float a = pairs_by_taps[r][k];
    count--;
    EACH(i, 3) if (i < count) terms[i] = scale_add(terms[i], -a * a, terms[i + 1]);
  }
  return terms[0];
}

INLINE void input(int r, const float *const *pixels, int64_t channels, float *planes,
                  int64_t pitch) {
  const float *from[TOOM_MOST_POINTS];
  EACH(i, POINTS) from[i] = pixels[i];
  for (int64_t done = 0; done < channels; done += LANES) {
    /* The last vector may overlap the one before it. */
    const int64_t c = done + LANES <= channels ? done : channels - LANES;
    float *points = planes + c;
    vfloat d[TOOM_MOST_POINTS];
    EACH(i, POINTS) d[i] = v_load(from[i] + c);
    EACH(k, PAIRS) {
      const vfloat low = without_pair(r, d + HAS_ZERO, k);
      const vfloat high = without_pair(r, d + HAS_ZERO + 1, k);
      v_store(points + 2 * k * pitch, scale_add(low, pairs_by_taps[r][k], high));
      v_store(points + (2 * k + 1) * pitch, scale_add(low, -pairs_by_taps[r][k], high));
    }
    if (HAS_ZERO) v_store(points + 2 * PAIRS * pitch, without_pair(r, d, PAIRS));
    v_store(points + (POINTS - 1) * pitch, without_pair(r, d + HAS_ZERO, PAIRS));
  }
}

/* Gives the size of the terms that the results are made of, which their errors follow. */
INLINE vfloat output_vector(int r, const float *points, int64_t pitch, vfloat out[TOOM_TILE]) {
  out[0] = HAS_ZERO ? v_load(points + 2 * PAIRS * pitch) : v_splat(0);
  out[1] = out[2] = v_splat(0);
  out[3] = v_load(points + (POINTS - 1) * pitch);
  vfloat size = v_abs(out[0]) + v_abs(out[3]);
  EACH(k, PAIRS) {
    const float a = pairs_by_taps[r][k];
    const vfloat plus = v_load(points + 2 * k * pitch),
                 minus = v_load(points + (2 * k + 1) * pitch);
    out[0] += plus + minus;
    out[1] = scale_add(plus - minus, a, out[1]);
    out[2] = scale_add(plus + minus, a * a, out[2]);
    out[3] = scale_add(plus - minus, a * a * a, out[3]);
    size = scale_add(v_abs(plus) + v_abs(minus), a > 1 ? a * a * a : 1, size);
  }
  return size;
}

/* On evenly sized data a filter's terms are about ten times a result. Beside an outlier, most
 * filters have a result that is small against their terms. If only a few read its channel, every
 * filter has one that is small against the largest terms. With this limit, an outlier raises the
 * error beside it about tenfold at most. */
#define SMALL_RESULT 0x1p-8f

/* A filter that reads a huge channel passes that last test for all the others. But one result
 * this small is rare enough by chance to count alone. */
#define LOST_RESULT 0x1p-18f

/* Four results and the size of their terms, for each vector of a panel. */
typedef struct {
  vfloat sums[TOOM_TILE], size;
} results;

__attribute__((noinline)) static bool store_if_accurate(const winograd_output *tile,
                                                        const results *all) {
  const winograd_output t = *tile;
  vfloat votes = v_splat(0), largest = v_splat(0), best = v_splat(0);
  vint kept = ~(vint){0};
  for (int64_t v = 0; v * LANES < t.channels; v++) {
    const vfloat size = all[v].size;
    vfloat smallest = v_abs(all[v].sums[0]);
    EACH(x, TOOM_TILE) if (x > 0 && x < t.width) smallest = v_min(v_abs(all[v].sums[x]), smallest);
    const vfloat if_large = v_if_less(v_splat(0), size, v_splat(-1), v_splat(0));
    votes += v_if_less(smallest, size * SMALL_RESULT, v_splat(1), if_large);
    largest = v_max(size, largest);
    best = v_max(smallest, best);
    /* This fails too if the size is NaN or infinite. */
    kept &= smallest - size * LOST_RESULT >= 0;
  }
  if (v_any(~kept) || v_sum_lanes(votes) > 0) return false;
  if (v_max_lanes(best) < v_max_lanes(largest) * SMALL_RESULT) return false;
  for (int64_t c = 0; c < t.channels; c += LANES) store_row(&t, 0, c, all++->sums);
  return true;
}

INLINE bool output(int r, const winograd_output *t) {
  results all[GEMM_MAX_VECTORS];
  for (int64_t v = 0; v * LANES < t->channels; v++) {
    all[v].size = output_vector(r, t->points + v * LANES, t->pitch, all[v].sums);
  }
  return store_if_accurate(t, all);
}

#define EACH_TAPS(X) X(3) X(4) X(5)
#define DEFINE(r)                                                                           \
  static void filter_##r(const float *taps, int64_t tap_pitch, int64_t count, int64_t size, \
                         float *points, int64_t pitch) {                                    \
    filter(r, taps, tap_pitch, count, size, points, pitch);                                 \
  }                                                                                         \
  static void input_##r(const float *const *pixels, int64_t channels, float *points,        \
                        int64_t pitch) {                                                    \
    input(r, pixels, channels, points, pitch);                                              \
  }                                                                                         \
  static bool output_##r(const winograd_output *tile) {                                     \
    return output(r, tile);                                                                 \
  }
#define LIST(r) [r] = {filter_##r, input_##r, output_##r},
EACH_TAPS(DEFINE)

const toom_kernels ISA_NAME(toom_kernels) = {{EACH_TAPS(LIST)}};
