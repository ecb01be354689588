#include "backends/cpu/kernels/sampling.h"

#include "backends/cpu/kernels/simd_gather.h"

enum { WAYS = 4 };

/* Folds `x` between mirrors at -`margin` and `last` + `margin`. */
INLINE vfloat reflect(vfloat x, float last, float margin) {
  const float period = 2 * (last + 2 * margin);
  if (period == 0) return v_splat(0);
  x += margin;
  return v_abs(v_fma(v_round_even(x / period), v_splat(-period), x)) - margin;
}

INLINE float margin_of(const grid_points *p) {
  return p->in_pixels || p->at_corners ? 0 : 0.5f;
}

__attribute__((noinline)) static vfloat confine(const grid_points *p, vfloat x, float last) {
  if (p->reflects) x = reflect(x, last, margin_of(p));
  return v_min(v_splat(last), v_max(v_splat(0), x));
}

/* A finite number that reads the same pixels as `x`, and a small one between mirrors. NaN reads the
 * first, if the outside has any. */
INLINE vfloat bring_near(const grid_points *p, vfloat x, float last) {
  if (!p->reflects) {
    const vfloat far =
        p->repeats_border ? v_if_less(v_splat(0), x, v_splat(last), v_splat(0)) : v_splat(-4);
    return v_if_less(v_abs(x), v_splat(INFINITY), x, far);
  }
  if (!v_any(~(v_abs(x) < 4 * (float)SAMPLE_MOST_SIZE))) return x;
  const float period = 2 * (last + 2 * margin_of(p));
  for (int i = 0; i < LANES; i++) x[i] = isfinite(x[i]) ? fmodf(x[i], fmaxf(period, 1)) : 0;
  return x;
}

/* The weight of tap `k`, for a point that is `fraction` past a pixel. */
INLINE vfloat tap_weight(int reach, int k, vfloat fraction) {
  const float c = -0.75f;
  if (reach == 1) return v_splat(1);
  if (reach == 2) return k ? fraction : 1 - fraction;
  const vfloat d = v_abs(fraction - (float)(k - 1));
  return k == 1 || k == 2 ? ((c + 2) * d - (c + 3)) * d * d + 1 : c * (d - 1) * (d - 2) * (d - 2);
}

/* Multiplies the `count` taps so far, of the vector of points from `at` on, by those of an axis. */
INLINE void add_axis(const grid_points *p, int axis, vfloat x, point_taps *taps, int count,
                     int64_t at) {
  const float last = (float)(p->sizes[axis] - 1);
  const bool confines = p->repeats_border || p->reflects;
  if (!p->in_pixels) {
    x = (x + 1) * (p->at_corners ? last : last + 1); /* rounded apart, which decides ties */
    x = (x - 2 * margin_of(p)) * 0.5f;
  }
  const vfloat near = bring_near(p, x, last);
  vfloat first = v_round_even(p->reach == 1 && confines ? confine(p, near, last) : near);
  if (p->reach > 1) first = v_if_less(near, first, first - 1, first);
  const vfloat fraction = v_select(v_is_nan(x), x, near - first);
  if (!p->reflects) first = v_min(v_splat(last + 4), v_max(v_splat(-4), first));
  if (p->reach == 4) first -= 1;
  /* Backwards, so that the taps so far are overwritten last. */
  for (int k = p->reach - 1; k >= 0; k--) {
    const vfloat pixel = confines ? confine(p, first + (float)k, last) : first + (float)k;
    const vint index = __builtin_convertvector(pixel, vint);
    const vint outside = (index | (p->sizes[axis] - 1 - index)) >> 31;
    const vint offset = (index & ~outside) * p->strides[axis];
    const vfloat weight = tap_weight(p->reach, k, fraction);
    for (int t = 0; t < count; t++) {
      const vint before = (vint)v_load(taps[t].offsets + at), none = outside | before >> 31;
      const vfloat product = v_load(taps[t].weights + at) * weight;
      v_store(taps[k * count + t].offsets + at, (vfloat)((before + offset) | none));
      v_store(taps[k * count + t].weights + at, (vfloat)((vint)product & ~none));
    }
  }
}

static void find_taps(const grid_points *points, point_taps *out_taps) {
  const grid_points p = *points;
  for (int64_t at = 0; at < p.count; at += LANES) {
    v_store(out_taps->offsets + at, v_splat(0));
    v_store(out_taps->weights + at, v_splat(1));
  }
  for (int axis = 0, count = 1; axis < p.axes; axis++, count *= p.reach) {
    for (int64_t at = 0; at < p.count; at += LANES) {
      const float *from = p.grid + at * p.point_stride + axis * p.axis_stride;
      add_axis(&p, axis, v_load_spaced(from, p.point_stride, p.count - at), out_taps, count, at);
    }
  }
}

static void across_points(const point_sampling *sampling) {
  const point_sampling s = *sampling;
  for (int64_t c = 0; c < s.channels; c++) {
    const float *image = s.image + c * s.channel_stride;
    for (int64_t at = 0; at < s.points; at += LANES) {
      vfloat sum = v_splat(0);
      for (const point_taps *t = s.taps; t < s.taps + s.tap_count; t++) {
        sum = v_fma(v_gather_floats(image, (vint)v_load(t->offsets + at)), v_load(t->weights + at),
                    sum);
      }
      v_store_up_to(s.out + c * s.out_stride + at, sum, s.points - at);
    }
  }
}

/* `ways` whole vectors of channels, or one that may be partial. */
INLINE void sample_channels(const point_sampling *s, int64_t point, int64_t c, int ways) {
  const int64_t left = ways > 1 ? LANES : s->channels - c;
  vfloat sums[WAYS] = {0};
  for (const point_taps *t = s->taps; t < s->taps + s->tap_count; t++) {
    if (t->offsets[point] < 0) continue;
    const float *pixel = s->image + t->offsets[point] + c;
    UNROLL for (int i = 0; i < ways; i++) {
      sums[i] = v_fma(v_load_up_to(pixel + i * LANES, left), v_splat(t->weights[point]), sums[i]);
    }
  }
  UNROLL for (int i = 0; i < ways; i++)
      v_store(s->out + point * s->out_stride + c + i * LANES, sums[i]);
}

static void across_channels(const point_sampling *sampling) {
  const point_sampling s = *sampling;
  for (int64_t point = 0; point < s.points; point++) {
    int64_t c = 0;
    for (; c + WAYS * LANES <= s.channels; c += WAYS * LANES) sample_channels(&s, point, c, WAYS);
    for (; c < s.channels; c += LANES) sample_channels(&s, point, c, 1);
  }
}

/* `ways` whole vectors of neighbouring channels, or one vector of any. */
INLINE void pool_channels(const region_cell *cell, int64_t c, int ways) {
  const int64_t left = ways > 1 ? LANES : cell->channels - c;
  const int64_t stride = ways > 1 ? 1 : cell->channel_stride;
  vfloat totals[WAYS];
  UNROLL for (int i = 0; i < ways; i++) totals[i] = v_splat(cell->start);
  for (const cell_tap *y = cell->rows; y < cell->rows + cell->row_count; y++) {
    for (const cell_tap *x = cell->columns; x < cell->columns + cell->column_count; x++) {
      const float *pixel = cell->image + y->offset + x->offset + c * stride;
      const vfloat weight = v_splat((float)(y->weight * x->weight));
      vfloat values[WAYS];
      UNROLL for (int i = 0; i < ways; i++) values[i] =
          v_load_spaced(pixel + i * LANES, stride, left);
      const float least = (float)(y->least * x->least);
      if (!cell->is_maximum) {
        UNROLL for (int i = 0; i < ways; i++) totals[i] = v_fma(values[i], weight, totals[i]);
        if (least != 0) continue;
        /* A sample that gives an infinity no weight is NaN, which the merged weight would hide. */
        UNROLL for (int i = 0; i < ways; i++) totals[i] += values[i] * 0;
        continue;
      }
      UNROLL for (int i = 0; i < ways; i++) {
        totals[i] = v_max_nan(v_max(values[i] * weight, values[i] * least), totals[i]);
      }
    }
  }
  UNROLL for (int i = 0; i < ways; i++) v_store(cell->out + c + i * LANES, totals[i]);
}

static void pool_cell(const region_cell *cell) {
  int64_t c = 0;
  for (; cell->channel_stride == 1 && c + WAYS * LANES <= cell->channels; c += WAYS * LANES) {
    pool_channels(cell, c, WAYS);
  }
  for (; c < cell->channels; c += LANES) pool_channels(cell, c, 1);
}

const struct sampling_kernels ISA_NAME(sampling_kernels) = {find_taps, across_points,
                                                            across_channels, pool_cell};
