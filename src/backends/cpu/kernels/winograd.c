#include "backends/cpu/kernels/winograd.h"

#include "backends/cpu/kernels/gemm.h"
#include "backends/cpu/kernels/winograd_parts.h"

/* The points are 0, A, -A, B, -B and infinity. These two lose less precision than the usual 1 and
 * 2, and their powers are exact floats. */
#define A 0.625f
#define B 1.5f

#define SCALE_A (float)(1 / (2. * A * A * (A * A - B * B)))
#define SCALE_B (float)(1 / (2. * B * B * (B * B - A * A)))

static const float point_scales[6] = {
    (float)(1 / (1. * A * A * B * B)), SCALE_A, SCALE_A, SCALE_B, SCALE_B, 1};

INLINE void unscaled_filter_line(vfloat g0, vfloat g1, vfloat g2, vfloat out[6]) {
  vfloat even_a = scale_add(g2, A * A, g0), even_b = scale_add(g2, B * B, g0);
  out[0] = g0;
  out[1] = scale_add(g1, A, even_a);
  out[2] = scale_add(g1, -A, even_a);
  out[3] = scale_add(g1, B, even_b);
  out[4] = scale_add(g1, -B, even_b);
  out[5] = g2;
}

INLINE void filter_line(vfloat g0, vfloat g1, vfloat g2, vfloat out[6]) {
  unscaled_filter_line(g0, g1, g2, out);
  EACH(i, 6) out[i] *= point_scales[i];
}

static void filter(float *planes, int64_t pitch) {
  for (float *at = planes; at < planes + pitch; at += LANES) {
    vfloat columns[3][6], row[6];
    EACH(x, 3) {
      filter_line(v_load(at + x * pitch), v_load(at + (3 + x) * pitch),
                  v_load(at + (6 + x) * pitch), columns[x]);
    }
    EACH(y, 6) {
      filter_line(columns[0][y], columns[1][y], columns[2][y], row);
      EACH(x, 6) v_store(at + (6 * y + x) * pitch, row[x]);
    }
  }
}

INLINE void input_line(const vfloat d[6], vfloat out[6]) {
  vfloat even_a = scale_add(d[2], -B * B, d[4]), odd_a = scale_add(d[1], -B * B, d[3]);
  vfloat even_b = scale_add(d[2], -A * A, d[4]), odd_b = scale_add(d[1], -A * A, d[3]);
  out[0] = scale_add(d[0], A * A * B * B, scale_add(d[2], -(A * A + B * B), d[4]));
  out[1] = scale_add(odd_a, A, even_a);
  out[2] = scale_add(odd_a, -A, even_a);
  out[3] = scale_add(odd_b, B, even_b);
  out[4] = scale_add(odd_b, -B, even_b);
  out[5] = scale_add(d[1], A * A * B * B, scale_add(d[3], -(A * A + B * B), d[5]));
}

INLINE void input_vector(const float *const pixels[], int64_t c, int64_t lanes, float *points,
                         int64_t pitch) {
  vfloat rows[6][6], line[6], result[6];
  EACH(y, 6) {
    EACH(x, 6) line[x] = v_load_up_to(pixels[6 * y + x] + c, lanes);
    input_line(line, rows[y]);
  }
  EACH(x, 6) {
    EACH(y, 6) line[y] = rows[y][x];
    input_line(line, result);
    EACH(y, 6) v_store(points + (6 * y + x) * pitch, result[y]);
  }
}

static void input(const float *const pixels[WINOGRAD_POINTS], int64_t channels, float *points,
                  int64_t pitch, int64_t vector_pitch) {
  int64_t c = 0;
  for (; c + LANES <= channels; c += LANES, points += vector_pitch) {
    input_vector(pixels, c, LANES, points, pitch);
  }
  if (c < channels) input_vector(pixels, c, channels - c, points, pitch);
}

INLINE void output_line(const vfloat m[6], vfloat out[4]) {
  vfloat even_a = m[1] + m[2], odd_a = m[1] - m[2], even_b = m[3] + m[4], odd_b = m[3] - m[4];
  out[0] = m[0] + even_a + even_b;
  out[1] = scale_add(odd_a, A, odd_b * B);
  out[2] = scale_add(even_a, A * A, even_b * (B * B));
  out[3] = scale_add(odd_a, A * A * A, scale_add(odd_b, B * B * B, m[5]));
}

/* A tile's results for each vector of a panel, before the bias. */
typedef vfloat tile_sums[GEMM_MAX_VECTORS][WINOGRAD_TILE][WINOGRAD_TILE];

static void store_sums(const winograd_output *tile, tile_sums sums) {
  const winograd_output t = *tile;
  for (int64_t c = 0; c < t.channels; c += LANES, sums++) {
    for (int64_t y = 0; y < t.height; y++) store_row(&t, y, c, (*sums)[y]);
  }
}

/* The size of the points of the vector of filters from `c` on. Points (1, 1) and (3, 3) have a
 * share of each of the 16 inner pixels, and the other four of the pixels along one edge. Point (3,
 * 3) is small, but the output transform magnifies it. A corner pixel reaches only the output that
 * holds it. */
INLINE vfloat size_of_points(const winograd_output *t, int64_t c) {
  static const int sampled[] = {6 * 1 + 1, 6 * 0 + 1, 6 * 5 + 1, 6 * 1 + 0, 6 * 1 + 5};
  vfloat size = v_splat(0);
  EACH(i, 5) size += v_abs(v_load(t->points + sampled[i] * t->pitch + c));
  return scale_add(v_abs(v_load(t->points + (6 * 3 + 3) * t->pitch + c)), 16, size);
}

/* The largest of those, or NaN. */
INLINE float largest_size(const winograd_output *t) {
  vfloat most = v_splat(0);
  for (int64_t c = 0; c < t->channels; c += LANES) most = v_max_nan(size_of_points(t, c), most);
  return v_any(v_is_nan(most)) ? NAN : v_max_lanes(most);
}

/* On evenly sized data, largest_size is about 80 times the best filter's smallest result. With
 * this limit, an outlier of any size raises the worst error beside it about tenfold at most. */
#define MOST_POINTS_PER_RESULT 256.0f

/* Whether some filter's results are finite, and at least `least` in size at every pixel. */
INLINE bool stands_out(const winograd_output *t, vfloat sums[4][4], float least) {
  vfloat smallest = v_splat(INFINITY), total = v_splat(0);
  for (int64_t y = 0; y < t->height; y++) {
    EACH(x, 4) {
      if (x >= t->width) continue;
      smallest = v_min(v_abs(sums[y][x]), smallest);
      total += sums[y][x];
    }
  }
  return v_any((smallest >= least) & (v_abs(total) < INFINITY));
}

/* A filter that reads a huge channel stands out whatever happens to the others. So each filter's
 * results are also held against its own points. One or two can be this much smaller by chance, and
 * all of them on a flat image; any other number is the mark of an outlier. */
#define LOST_IN_ROUNDING 0x1p-15f

/* An outlier misses the window of some corner, so those are looked at first. */
INLINE bool may_have_lost_results(const winograd_output *t, vfloat sums[4][4], float size) {
  const vfloat *top = sums[0], *bottom = sums[t->height - 1];
  const int64_t last = t->width - 1;
  const vfloat smallest =
      v_min(v_min(v_abs(top[0]), v_abs(top[last])), v_min(v_abs(bottom[0]), v_abs(bottom[last])));
  return v_any(smallest < size * LOST_IN_ROUNDING);
}

static bool has_lost_results(const winograd_output *t, vfloat sums[4][4], int64_t c) {
  const vfloat noise = size_of_points(t, c) * LOST_IN_ROUNDING;
  vint count = {0};
  for (int64_t y = 0; y < t->height; y++) {
    for (int64_t x = 0; x < t->width; x++) count -= v_abs(sums[y][x]) < noise;
  }
  return v_any((count > 2) & (count < (int)(t->height * t->width)));
}

static bool output(const winograd_output *t) {
  const float size = largest_size(t), least = size * (1 / MOST_POINTS_PER_RESULT);
  bool accurate = false;
  tile_sums sums;
  for (int64_t v = 0; v * LANES < t->channels; v++) {
    const float *points = t->points + v * LANES;
    const int64_t pitch = t->pitch;
    vfloat columns[6][4], line[6];
    EACH(x, 6) {
      EACH(y, 6) line[y] = v_load(points + (6 * y + x) * pitch);
      output_line(line, columns[x]);
    }
    EACH(y, 4) {
      EACH(x, 6) line[x] = columns[x][y];
      output_line(line, sums[v][y]);
    }
    if (may_have_lost_results(t, sums[v], size) && has_lost_results(t, sums[v], v * LANES))
      return false;
    accurate = accurate || stands_out(t, sums[v], least);
  }
  if (accurate) store_sums(t, sums);
  return accurate;
}

/* Two rows of a tile, from row `top` on, for the vector of filters at `taps`. */
INLINE void sum_two_rows(const winograd_window *w, int64_t top, const float *taps,
                         vfloat out_sums[2][4]) {
  EACH(y, 2) EACH(x, 4) out_sums[y][x] = v_splat(0);
  for (int i = 0; i < 9 * w->slices; i++) {
    const int slice = i / 9, tap = i % 9;
    const float *const *at = w->pixels[slice] + (top + tap / 3) * 6 + tap % 3;
    const float *weights = taps + (slice * w->channels * 9 + tap) * w->width;
    vfloat sums[2][4] = {0};
    for (int64_t c = 0; c < w->channels; c++, weights += 9 * w->width) {
      const vfloat weight = v_load(weights);
      EACH(y, 2) EACH(x, 4) sums[y][x] = v_fma(v_splat(at[6 * y + x][c]), weight, sums[y][x]);
    }
    EACH(y, 2) EACH(x, 4) out_sums[y][x] += sums[y][x];
  }
}

static void output_plainly(const winograd_output *t, const winograd_window *window) {
  tile_sums sums;
  for (int64_t v = 0; v * LANES < t->channels; v++) {
    for (int64_t y = 0; y < t->height; y += 2) {
      sum_two_rows(window, y, window->taps + v * LANES, &sums[v][y]);
    }
  }
  store_sums(t, sums);
}

#if defined(ISA_AVX512)
/* So many channels' taps, and two rows of their points, fit the first-level cache. */
enum {
  CHUNK = 32,
  GROUP_PITCH = WINOGRAD_GROUP * LANES,
  VECTOR_PITCH = WINOGRAD_POINTS * GROUP_PITCH
};

typedef struct {
  const winograd_product *product;
  int64_t first, count; /* channels */
  const char *prefetch;
  int64_t prefetch_step;
} chunk;

/* One row of points for one group. `lines` has three vectors for each channel, `pitch` apart. */
INLINE void multiply_group(chunk *c, int y, const float *lines, int64_t pitch, const float *points,
                           float *results) {
  const winograd_product *p = c->product;
  const char *prefetch = c->prefetch;
  const int64_t step = c->prefetch_step, plane = p->pitch;
  vfloat sums[6][WINOGRAD_GROUP], weights[6];
  EACH(x, 6) EACH(i, WINOGRAD_GROUP) {
    sums[x][i] = c->first > 0 ? v_load(results + x * plane + i * LANES) : v_splat(0);
  }
  for (int64_t left = c->count; left > 0; left -= LANES, points += VECTOR_PITCH) {
    const float *end = points + (left < LANES ? left : LANES);
    for (const float *at = points; at < end; at++, lines += pitch, prefetch += 2 * step) {
      __builtin_prefetch(prefetch, 0, 2);
      __builtin_prefetch(prefetch + step, 0, 2);
      __builtin_prefetch(lines + 3 * LANES);
      unscaled_filter_line(v_load(lines), v_load(lines + LANES), v_load(lines + 2 * LANES),
                           weights);
      EACH(x, 6) EACH(i, WINOGRAD_GROUP) {
        sums[x][i] = v_fma(v_splat(at[x * GROUP_PITCH + i * LANES]), weights[x], sums[x][i]);
      }
    }
  }
  c->prefetch = prefetch;
  if (c->first + c->count == p->channels) {
    EACH(x, 6) EACH(i, WINOGRAD_GROUP) sums[x][i] *= point_scales[x] * point_scales[y];
  }
  EACH(x, 6) EACH(i, WINOGRAD_GROUP) v_store(results + x * plane + i * LANES, sums[x][i]);
}

__attribute__((noinline)) static void multiply_row(chunk *c, int y, const float *lines,
                                                   int64_t pitch) {
  const winograd_product *p = c->product;
  const int64_t vectors = (p->channels + LANES - 1) / LANES;
  for (int64_t group = 0; group < p->groups; group++) {
    multiply_group(
        c, y, lines, pitch,
        p->points + (group * vectors + c->first / LANES) * VECTOR_PITCH + 6 * y * GROUP_PITCH,
        p->results + 6 * y * p->pitch + group * GROUP_PITCH);
  }
}

/* Rows `y` and `y` + 1, which are those of `point` and its negative. */
static void multiply_pair(chunk *c, int y, float point, const float *taps) {
  vfloat lines[2][CHUNK][3];
  for (int64_t k = 0; k < c->count; k++, taps += 9 * LANES) {
    EACH(x, 3) {
      vfloat even =
          scale_add(v_load(taps + (6 + x) * LANES), point * point, v_load(taps + x * LANES));
      lines[0][k][x] = scale_add(v_load(taps + (3 + x) * LANES), point, even);
      lines[1][k][x] = scale_add(v_load(taps + (3 + x) * LANES), -point, even);
    }
  }
  for (int i = 0; i < 2; i++) multiply_row(c, y + i, (const float *)lines[i], 3 * LANES);
}

static void multiply(const winograd_product *p) {
  for (int64_t first = 0; first < p->channels; first += CHUNK) {
    const float *taps = p->taps + first * 9 * LANES;
    chunk c = {p, first, p->channels - first < CHUNK ? p->channels - first : CHUNK,
               (const char *)(taps + CHUNK * 9 * LANES),
               (9 * (int64_t)sizeof(vfloat) - 1) / (2 * 6 * p->groups) + 1};
    multiply_row(&c, 0, taps, 9 * LANES);
    multiply_row(&c, 5, taps + 6 * LANES, 9 * LANES);
    multiply_pair(&c, 1, A, taps);
    multiply_pair(&c, 3, B, taps);
  }
}
#else
#define multiply NULL
#endif

const winograd_kernels ISA_NAME(winograd_kernels) = {filter, input, output, output_plainly,
                                                     multiply};
