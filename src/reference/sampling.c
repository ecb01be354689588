/* gridSample and roiPool. */
#include "graph/ops/sampling.h"

#include <inttypes.h>

#include "reference/family.h"
#include "reference/regions.h"
#include "reference/resampling.h"

/* A pixel of one channel's image, and its share of a sample. */
typedef struct {
  int64_t offset;
  double weight;
} tap;

enum { AXIS_TAPS = 4, MAX_TAPS = AXIS_TAPS * AXIS_TAPS * AXIS_TAPS * AXIS_TAPS };
_Static_assert(MAX_SAMPLED_AXES == 4, "MAX_TAPS has a factor for each axis");

/* ---- gridSample ---- */

/* Folds `x` into [low, high], as between two mirrors. */
static double reflect(double x, double low, double high) {
  double span = high - low;
  if (span <= 0) return low;
  double phase = fmod(fabs(x - low), 2 * span);
  return low + (phase <= span ? phase : 2 * span - phase);
}

/* A coordinate in pixels, brought inside the image unless the outside is zeros. */
static double confine(const grid_sample_options *options, double x, int64_t size) {
  double last = (double)size - 1, margin = options->units == GRID_EDGES ? 0.5 : 0;
  if (options->outside == OUTSIDE_ZEROS) return x;
  if (options->outside == OUTSIDE_REFLECTION) x = reflect(x, -margin, last + margin);
  return fmin(fmax(x, 0), last);
}

/* A float32 grid is converted in float32, so that a tie between two pixels stays one. */
static double to_pixels(grid_units units, data_type type, double x, int64_t size) {
  if (units == GRID_PIXELS) return x;
  double extent = (double)(units == GRID_CORNERS ? size - 1 : size);
  double twice = type == WEFT_FLOAT64 ? (x + 1) * extent : ((float)x + 1) * (float)extent;
  return units == GRID_CORNERS ? twice / 2 : (twice - 1) / 2;
}

static const double cubic_coefficient = -0.75;

static int axis_taps(const grid_sample_options *options, double x, int64_t size, tap *out_taps) {
  int reach = options->mode == INTERPOLATE_CUBIC ? 2 : 1, count = 0;
  bool nearest = options->mode == INTERPOLATE_NEAREST;
  if (nearest) x = nearbyint(confine(options, x, size));
  if (isinf(x)) x = confine(options, x, size);
  for (int i = 1 - reach; i <= (nearest ? 0 : reach); i++) {
    double pixel = floor(x) + i, distance = fabs(x - floor(x) - i);
    pixel = confine(options, pixel, size);
    if (!(pixel >= 0 && pixel < (double)size)) continue;
    double weight = reach == 2 ? cubic_weight(cubic_coefficient, distance) : 1 - distance;
    out_taps[count++] = (tap){(int64_t)pixel, weight};
  }
  return count;
}

/* The products of each axis's taps, for the grid's point `point`. */
static int point_taps(const reference_call *call, int64_t point, tap *taps) {
  const grid_sample_options *options = call->options;
  const tensor *in = &call->inputs[0], *grid = &call->inputs[1];
  int axes = in->rank - 2, count = 1;
  taps[0] = (tap){0, 1};
  for (int i = 0; i < axes; i++) {
    int axis = in->rank - 1 - i;
    double x =
        to_pixels(options->units, grid->type, real_at(grid, point * axes + i), in->shape[axis]);
    tap own[AXIS_TAPS];
    int own_count = axis_taps(options, x, in->shape[axis], own);
    /* Backwards, so that the taps so far are overwritten last. */
    for (int k = own_count; k-- > 0;) {
      for (int t = 0; t < count; t++) {
        taps[k * count + t] = (tap){taps[t].offset + own[k].offset * in->strides[axis],
                                    taps[t].weight * own[k].weight};
      }
    }
    count *= own_count;
  }
  return count;
}

static double weighted_sum(const tensor *in, int64_t image, const tap *taps, int count) {
  double sum = 0;
  for (int t = 0; t < count; t++) sum += taps[t].weight * real_at(in, image + taps[t].offset);
  return sum;
}

static weft_status evaluate_grid_sample(reference_call *call) {
  const tensor *in = &call->inputs[0], *out = &call->outputs[0];
  int64_t channels = in->shape[1], points = tensor_span(out, 2, out->rank);
  tap taps[MAX_TAPS];
  for (int64_t point = 0; point < out->shape[0] * points && !stop_requested(); point++) {
    int count = point_taps(call, point, taps);
    for (int64_t c = 0; c < channels; c++) {
      int64_t image = point / points * channels + c;
      set_real(out, image * points + point % points,
               weighted_sum(in, image * in->strides[1], taps, count));
    }
  }
  return WEFT_OK;
}

/* ---- roiPool ---- */

/* The region's bounds are rounded to float32, where a whole number of pixels to a cell stays so. */
region_axis region_read(const roi_pool_options *options, const tensor *inputs, int64_t region,
                        int axis) {
  const tensor *regions = &inputs[1];
  float shift = options->half_pixel ? 0.5F : 0, scale = (float)options->scale;
  float start = (float)real_at(regions, 4 * region + 1 - axis) * scale - shift;
  float end = (float)real_at(regions, 4 * region + 3 - axis) * scale - shift;
  if (options->mode == REGION_MAX_OF_PIXELS) {
    start = roundf(start);
    end = roundf(end) + 1;
  }
  float extent = options->half_pixel ? end - start : fmaxf(end - start, 1);
  float cell = extent / (float)(axis ? options->width : options->height);
  return (region_axis){inputs[0].shape[2 + axis], start, cell,
                       options->samples ? (double)options->samples : ceilf(cell)};
}

/* [begin, end), cut to [0, limit). NaN gives an empty range. */
static index_range cut(double begin, double end, double limit) {
  limit = fmin(limit, (double)MAX_ELEMENTS);
  if (!(begin < end && limit > 0)) return (index_range){0, 0};
  return (index_range){(int64_t)fmin(fmax(begin, 0), limit), (int64_t)fmin(fmax(end, 0), limit)};
}

index_range region_pixels(const region_axis *a, int64_t cell) {
  float size = (float)a->cell;
  return cut(a->start + floorf((float)cell * size), a->start + ceilf((float)(cell + 1) * size),
             (double)a->size);
}

static void pool_pixels(const tensor *in, int64_t batch, const region_axis axes[2],
                        const int64_t cell[2], double *results) {
  index_range spans[] = {region_pixels(&axes[0], cell[0]), region_pixels(&axes[1], cell[1])};
  for (int64_t c = 0; c < in->shape[1]; c++) {
    for (int64_t y = spans[0].begin; y < spans[0].end; y++) {
      for (int64_t x = spans[1].begin; x < spans[1].end; x++) {
        double pixel = real_at(in, batch + c * in->strides[1] + y * in->strides[2] + x);
        bool first = y == spans[0].begin && x == spans[1].begin;
        results[c] = first ? pixel : real_max(results[c], pixel);
      }
    }
  }
}

static double sample_place(const region_axis *a, int64_t cell, int64_t sample) {
  return a->start + a->cell * ((double)cell + ((double)sample + 0.5) / a->samples);
}

double region_sample_place(const region_axis *a, int64_t cell, int64_t sample) {
  double place = sample_place(a, cell, sample);
  if (!(place >= -1 && place <= (double)a->size) || a->size == 0) return -1;
  return fmin(fmax(place, 0), (double)a->size - 1);
}

index_range region_nearby_samples(const region_axis *a, int64_t cell) {
  double spacing = a->cell / a->samples, first = sample_place(a, cell, 0);
  if (spacing <= 0) return cut(0, a->samples, a->samples);
  return cut(floor((-1 - first) / spacing), ceil(((double)a->size - first) / spacing) + 1,
             a->samples);
}

static bool sample_taps(const region_axis axes[2], const double place[2], tap taps[4]) {
  tap own[2][2];
  for (int i = 0; i < 2; i++) {
    double x = place[i];
    if (x < 0) return false;
    own[i][0] = (tap){(int64_t)x, 1 - (x - floor(x))};
    own[i][1] = (tap){min_i64((int64_t)x + 1, axes[i].size - 1), x - floor(x)};
  }
  for (int t = 0; t < 4; t++) {
    tap row = own[0][t / 2], column = own[1][t % 2];
    taps[t] = (tap){row.offset * axes[1].size + column.offset, row.weight * column.weight};
  }
  return true;
}

/* ONNX's maximum is over each sample's weighted pixels, and not over the samples. */
static void pool_samples(const tensor *in, int64_t batch, const region_axis axes[2],
                         const int64_t cell[2], bool maximum, double *results) {
  index_range rows = region_nearby_samples(&axes[0], cell[0]),
              columns = region_nearby_samples(&axes[1], cell[1]);
  double total = axes[0].samples * axes[1].samples, taken = 0;
  for (int64_t y = rows.begin; y < rows.end && !stop_requested(); y++) {
    for (int64_t x = columns.begin; x < columns.end && keeps_going(x); x++) {
      tap taps[4];
      double place[] = {region_sample_place(&axes[0], cell[0], y),
                        region_sample_place(&axes[1], cell[1], x)};
      if (!sample_taps(axes, place, taps)) continue;
      for (int64_t c = 0; c < in->shape[1]; c++) {
        int64_t image = batch + c * in->strides[1];
        if (!maximum) results[c] += weighted_sum(in, image, taps, 4) / total;
        if (maximum && taken == 0) results[c] = -INFINITY;
        for (int t = 0; maximum && t < 4; t++) {
          results[c] = real_max(results[c], weighted_sum(in, image, &taps[t], 1));
        }
      }
      taken++;
    }
  }
  for (int64_t c = 0; maximum && taken < total && c < in->shape[1]; c++) {
    results[c] = real_max(results[c], 0);
  }
}

weft_status region_check_batch(const tensor *inputs, int64_t region) {
  int64_t batch = int_at(&inputs[2], region), count = inputs[0].shape[0];
  if (batch >= 0 && batch < count) return WEFT_OK;
  return error_set(WEFT_TYPE_ERROR, "a batch index is %" PRId64 ", expected 0 to %" PRId64, batch,
                   count - 1);
}

static weft_status evaluate_roi_pool(reference_call *call) {
  const tensor *in = &call->inputs[0], *out = &call->outputs[0];
  double *results = reference_scratch(call, in->shape[1], sizeof *results);
  TRY_ALLOC(results);
  region_mode mode = ((const roi_pool_options *)call->options)->mode;
  tensor cells = without_axes(out, INTS(1));
  for (walk w = WALK(&cells); !w.done; walk_next(&w)) {
    int64_t batch = int_at(&call->inputs[2], w.index[0]);
    TRY(region_check_batch(call->inputs, w.index[0]));
    region_axis axes[] = {region_read(call->options, call->inputs, w.index[0], 0),
                          region_read(call->options, call->inputs, w.index[0], 1)};
    memset(results, 0, (size_t)in->shape[1] * sizeof *results);
    if (mode == REGION_MAX_OF_PIXELS) {
      pool_pixels(in, batch * in->strides[0], axes, &w.index[1], results);
    } else {
      pool_samples(in, batch * in->strides[0], axes, &w.index[1], mode == REGION_MAX, results);
    }
    for (int64_t c = 0; c < in->shape[1]; c++) {
      set_real(out, w.at[0] + c * out->strides[1], results[c]);
    }
  }
  return WEFT_OK;
}

evaluator *sampling_evaluator(op_id op) {
  return op == OP_GRID_SAMPLE ? evaluate_grid_sample : op == OP_ROI_POOL ? evaluate_roi_pool : NULL;
}
