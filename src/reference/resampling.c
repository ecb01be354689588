#include "reference/resampling.h"

#include <float.h>
#include <inttypes.h>

#include "reference/family.h"

static real_list read_list(const tensor *vector, double *items) {
  const int count = (int)vector->shape[0];
  for (int i = 0; i < count; i++) items[i] = real_at(vector, i * vector->strides[0]);
  return (real_list){count, items};
}

static weft_status check_scale(double scale, int64_t input_size, int64_t output_size) {
  if (!(scale > 0 && scale <= INT32_MAX)) {
    return error_set(WEFT_TYPE_ERROR, "a scale is %g, expected a positive number up to 2^31",
                     scale);
  }
  const int64_t size = resized_size(input_size, (float)scale);
  if (size == output_size) return WEFT_OK;
  return error_set(WEFT_TYPE_ERROR, "a scale of %g gives size %" PRId64 ", expected %" PRId64,
                   scale, size, output_size);
}

weft_status resize_read_settings(const resize_options *options, const tensor *inputs,
                                 const tensor *output, resize_settings *out_settings) {
  resize_settings *s = out_settings;
  s->options = *options;
  if (tensor_present(&inputs[RESIZE_SCALES_DATA])) {
    s->options.scales = read_list(&inputs[RESIZE_SCALES_DATA], s->scales);
    for (int i = 0; i < s->options.scales.count; i++) {
      TRY(check_scale(s->scales[i], inputs[0].shape[i], output->shape[i]));
    }
  }
  if (!tensor_present(&inputs[RESIZE_REGION_DATA])) return WEFT_OK;
  s->options.region = read_list(&inputs[RESIZE_REGION_DATA], s->region);
  for (int i = 0; i < s->options.region.count; i++) {
    if (fabs(s->region[i]) <= FLT_MAX) continue;
    return error_set(WEFT_TYPE_ERROR, "the region holds %g, expected a finite float32",
                     s->region[i]);
  }
  return WEFT_OK;
}

/* 0 if the sizes decide it. */
static double given_scale(const resize_axis *a) {
  return a->axis < a->options->scales.count ? a->options->scales.items[a->axis] : 0;
}

static double scale_of(const resize_axis *a) {
  return given_scale(a) != 0 ? given_scale(a) : (double)a->output_size / (double)a->input_size;
}

/* x / scale. Ties decide a nearest neighbour, so a ratio of sizes is applied exactly, and a float32
 * scale in its own precision: 1 / 0.33333334 is meant to be 3. */
static double unscale(const resize_axis *a, double x) {
  if (given_scale(a) == 0) return x * (double)a->input_size / (double)a->output_size;
  return a->options->mode == INTERPOLATE_NEAREST ? (float)(x / given_scale(a)) : x / given_scale(a);
}

static double crop_coordinate(const resize_axis *a, double x) {
  real_list region = a->options->region;
  double start = region.count > 0 ? region.items[a->axis] : 0;
  double end = region.count > 0 ? region.items[a->rank + a->axis] : 1;
  double last = (double)(a->input_size - 1);
  if (a->output_size == 1) return 0.5 * (start + end) * last;
  /* The region is float32, so an end that is meant to be the last element is only near it. */
  return (float)(start * last + x * (end - start) * last / (double)(a->output_size - 1));
}

static double input_coordinate(const resize_axis *a, double x) {
  double in = (double)a->input_size, out = (double)a->output_size;
  switch (a->options->coordinates) {
  case COORDINATES_HALF_PIXEL_SYMMETRIC:
    return (in - unscale(a, out)) / 2 + unscale(a, x + 0.5) - 0.5;
  case COORDINATES_PYTORCH_HALF_PIXEL:
    return out > 1 ? unscale(a, x + 0.5) - 0.5 : 0;
  case COORDINATES_ALIGN_CORNERS:
    return out > 1 ? x * (in - 1) / (out - 1) : 0;
  case COORDINATES_ASYMMETRIC:
    return unscale(a, x);
  case COORDINATES_TF_HALF_PIXEL_FOR_NN:
    return unscale(a, x + 0.5);
  case COORDINATES_TF_CROP_AND_RESIZE:
    return crop_coordinate(a, x);
  default:
    return unscale(a, x + 0.5) - 0.5;
  }
}

static double round_nearest(nearest_mode mode, double x) {
  switch (mode) {
  case NEAREST_ROUND_PREFER_CEIL:
    return floor(x + 0.5);
  case NEAREST_FLOOR:
    return floor(x);
  case NEAREST_CEIL:
    return ceil(x);
  default:
    return ceil(x - 0.5);
  }
}

/* How much wider than usual the filter is. */
static double filter_widening(const resize_axis *a) {
  return a->options->antialias ? fmin(fmax(1 / scale_of(a), 1), (double)a->input_size) : 1;
}

static double filter_radius(const resize_axis *a) {
  return (a->options->mode == INTERPOLATE_CUBIC ? 2 : 1) * filter_widening(a);
}

double cubic_weight(double coefficient, double distance) {
  double x = distance, c = coefficient;
  if (x < 1) return ((c + 2) * x - (c + 3)) * x * x + 1;
  return x >= 2 ? 0 : c * (((x - 5) * x + 8) * x - 4);
}

static double filter_weight(const resize_options *options, double distance) {
  return options->mode == INTERPOLATE_LINEAR
             ? fmax(1 - fabs(distance), 0)
             : cubic_weight(options->cubic_coefficient, fabs(distance));
}

int64_t resize_tap_limit(const resize_axis *a) {
  return a->options->mode == INTERPOLATE_NEAREST ? 1 : 2 * (int64_t)ceil(filter_radius(a));
}

int64_t resize_taps(const resize_axis *a, int64_t position, resize_tap *out_taps) {
  const resize_options *options = a->options;
  int64_t last = a->input_size - 1;
  double x = input_coordinate(a, (double)position);
  bool inside = x >= 0 && x <= (double)last;
  if (options->coordinates == COORDINATES_TF_CROP_AND_RESIZE && !inside) return 0;
  /* An axis that keeps its size and scale is left alone in every mode that does not crop. */
  if (options->coordinates != COORDINATES_TF_CROP_AND_RESIZE && scale_of(a) == 1) {
    x = (double)position;
  }
  x = fmin(fmax(x, -1), (double)a->input_size);
  if (options->mode == INTERPOLATE_NEAREST) {
    out_taps[0] = (resize_tap){clamp_i64((int64_t)round_nearest(options->nearest, x), 0, last), 1};
    return 1;
  }
  int64_t limit = resize_tap_limit(a), first = (int64_t)floor(x) + 1 - limit / 2, count = 0;
  double total = 0, widening = filter_widening(a);
  for (int64_t i = first; i < first + limit; i++) {
    double weight = filter_weight(options, ((double)i - x) / widening);
    if (weight == 0 || (options->exclude_outside && (i < 0 || i > last))) continue;
    out_taps[count++] = (resize_tap){clamp_i64(i, 0, last), weight};
    total += weight;
  }
  for (int64_t i = 0; i < count; i++) out_taps[i].weight /= total;
  return count;
}

typedef struct {
  const tensor *in, *out;
  resize_axis axes[MAX_RANK];
  resize_tap *taps[MAX_RANK]; /* of the current output */
  int64_t counts[MAX_RANK];
} resizer;

/* The weighted sum over every combination of the axes' taps. */
static double interpolate(const resizer *r) {
  tensor combinations = tensor_dense(r->in->type, r->in->rank, r->counts, NULL);
  double sum = 0;
  for (walk w = WALK(&combinations); !w.done; walk_next(&w)) {
    double weight = 1;
    int64_t offset = 0;
    for (int axis = 0; axis < r->in->rank; axis++) {
      weight *= r->taps[axis][w.index[axis]].weight;
      offset += r->taps[axis][w.index[axis]].index * r->in->strides[axis];
    }
    sum += weight * real_at(r->in, offset);
  }
  return sum;
}

static void resize_elements(resizer *r, const resize_options *options) {
  int64_t current[MAX_RANK];
  for (int axis = 0; axis < r->in->rank; axis++) current[axis] = -1;
  for (walk w = WALK(r->out); !w.done; walk_next(&w)) {
    int64_t combinations = 1, first = 0;
    for (int axis = 0; axis < r->in->rank; axis++) {
      if (current[axis] != w.index[axis]) {
        current[axis] = w.index[axis];
        r->counts[axis] = resize_taps(&r->axes[axis], w.index[axis], r->taps[axis]);
      }
      combinations *= min_i64(r->counts[axis], 2);
      first += r->taps[axis][0].index * r->in->strides[axis];
    }
    if (combinations == 1) {
      copy_element(r->out, w.at[0], r->in, first);
    } else {
      double x = combinations == 0 ? options->extrapolation : interpolate(r);
      set_real(r->out, w.at[0], type_is_float(r->out->type) ? x : nearbyint(x));
    }
  }
}

static weft_status resize(reference_call *call, const resize_options *options) {
  const tensor *in = &call->inputs[0], *out = &call->outputs[0];
  if (tensor_count(in) == 0) return error_set(WEFT_TYPE_ERROR, "cannot enlarge an empty input");
  resizer r = {.in = in, .out = out};
  int64_t limit = 0;
  for (int axis = 0; axis < in->rank; axis++) {
    r.axes[axis] = (resize_axis){options, axis, in->rank, in->shape[axis], out->shape[axis]};
    limit = max_i64(limit, resize_tap_limit(&r.axes[axis]));
  }
  resize_tap *taps = reference_scratch(call, limit, in->rank * sizeof *taps);
  TRY_ALLOC(taps);
  for (int axis = 0; axis < in->rank; axis++) r.taps[axis] = taps + axis * limit;
  resize_elements(&r, options);
  return WEFT_OK;
}

static weft_status evaluate_resize(reference_call *call) {
  resize_settings settings;
  TRY(resize_read_settings(call->options, call->inputs, call->outputs, &settings));
  return resize(call, &settings.options);
}

static weft_status evaluate_resample(reference_call *call) {
  const tensor *out = &call->outputs[0];
  resize_options options = resample_as_resize(call->options, (int_list){out->rank, out->shape});
  return resize(call, &options);
}

evaluator *resampling_evaluator(op_id op) {
  if (op == OP_RESIZE) return evaluate_resize;
  return op == OP_RESAMPLE2D ? evaluate_resample : NULL;
}
