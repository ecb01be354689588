#include "graph/ops/resampling.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "base/integer.h"
#include "graph/ops/rules.h"

enum { MAX_SHIFT = 62 };

/* floor(size * scale), exactly, for a finite positive float32 `scale`. */
static dim resized_dim(graph *g, dim size, double scale) {
  /* scale = numerator * 2^exponent, with an odd numerator. */
  int exponent;
  int64_t numerator = (int64_t)ldexpf(frexpf((float)scale, &exponent), FLT_MANT_DIG);
  for (exponent -= FLT_MANT_DIG; numerator != 0 && numerator % 2 == 0; exponent++) numerator /= 2;
  dim result = dim_mul(g->dims, size, numerator);
  for (int left = exponent < 0 ? -exponent : exponent; left > 0; left -= MAX_SHIFT) {
    int64_t power = (int64_t)1 << min_i64(left, MAX_SHIFT);
    result = exponent < 0 ? dim_floor_div(g->dims, result, power) : dim_mul(g->dims, result, power);
  }
  return result;
}

/* An absent list passes. */
static bool check_reals(graph *g, const char *name, real_list list, int count, double low) {
  rule_reals_length(g, name, list, count);
  for (int i = 0; list.items && i < list.count; i++)
    if (!(list.items[i] >= low && list.items[i] <= FLT_MAX))
      graph_fail(g, WEFT_TYPE_ERROR, "%s[%d] is %g, expected %g to %g", name, i, list.items[i], low,
                 FLT_MAX);
  return !graph_failed(g);
}

/* Nothing can be interpolated from an empty axis. */
static void add_resized_output(graph *g, node *n, const dim *shape) {
  const value *input = n->inputs.items[0];
  for (int i = 0; i < input->rank; i++)
    if (shape[i] != input->shape[i])
      graph_require_at_least(g, input->shape[i], dim_min(g->dims, shape[i], 1),
                             "the size of a resized axis");
  node_add_output(g, n, input->type, input->rank, shape);
}

static void infer_resample(graph *g, node *n) {
  static const double unit_scales[] = {1, 1};
  const value *input = n->inputs.items[0];
  resample_options *options = n->options;
  int_list sizes = options->sizes;
  if (!options->scales.items) options->scales = (real_list){2, unit_scales};
  if (sizes.items && rule_length(g, "sizes", sizes, 2))
    rule_items(g, "sizes", sizes, 0, MAX_ELEMENTS);
  if (!check_reals(g, "scales", options->scales, 2, FLT_TRUE_MIN) ||
      !rule_default_list(g, &options->axes, 2, 2, 1) || !rule_length(g, "axes", options->axes, 2) ||
      !rule_axes(g, "axes", options->axes, input->rank, NULL))
    return;
  dim shape[MAX_RANK];
  memcpy(shape, input->shape, sizeof shape);
  for (int i = 0; i < 2; i++) {
    dim axis = options->axes.items[i];
    shape[axis] =
        sizes.items ? sizes.items[i] : resized_dim(g, shape[axis], options->scales.items[i]);
  }
  add_resized_output(g, n, shape);
}

/* `data` is absent, or a vector that stands in for the list. */
static void check_list_data(graph *g, const char *name, real_list list, const value *data,
                            int count) {
  if (!data) return;
  if (list.items) graph_fail(g, WEFT_TYPE_ERROR, "both %s and %sData are given", name, name);
  if (data->shape[0] != count)
    graph_fail(g, WEFT_TYPE_ERROR, "%sData has %s elements, expected %d", name,
               graph_dim_text(g, data->shape[0]), count);
}

static void infer_resize(graph *g, node *n) {
  int rank = n->inputs.items[0]->rank;
  const resize_options *options = n->options;
  const value *region = n->inputs.items[RESIZE_REGION_DATA];
  check_list_data(g, "scales", options->scales, n->inputs.items[RESIZE_SCALES_DATA], rank);
  check_list_data(g, "region", options->region, region, 2 * rank);
  if (options->coordinates == COORDINATES_TF_CROP_AND_RESIZE && !options->region.items && !region)
    graph_fail(g, WEFT_TYPE_ERROR, "region is missing");
  if (rule_length(g, "sizes", options->sizes, rank) &&
      rule_items(g, "sizes", options->sizes, 0, MAX_ELEMENTS) &&
      check_reals(g, "scales", options->scales, rank, 0) &&
      check_reals(g, "region", options->region, 2 * rank, -FLT_MAX))
    add_resized_output(g, n, options->sizes.items);
}

const op_def resampling_ops[] = {
    {OP_RESAMPLE2D, "resample2d", ONE_INPUT(TYPES_FLOAT | TYPES_BYTE, RANK(4)),
     OPTIONS({"mode", OPTION_ENUM, offsetof(resample_options, mode), 0, INTERPOLATE_NEAREST,
              CHOICES("nearest-neighbor", "linear")},
             {"scales", OPTION_REALS, offsetof(resample_options, scales)},
             {"sizes", OPTION_INTS, offsetof(resample_options, sizes), OPTION_SYMBOLIC},
             {"axes", OPTION_INTS, offsetof(resample_options, axes)}),
     sizeof(resample_options), infer_resample, 0, ONE_OUTPUT(TYPES_FLOAT | TYPES_BYTE, RANK(4))},
    {OP_RESIZE, "resize",
     OPERANDS({"input", TYPES_ANY, ANY_RANK},
              {"scalesData", TYPES_FLOAT, RANK(1), OPERAND_OPTIONAL},
              {"regionData", TYPES_FLOAT, RANK(1), OPERAND_OPTIONAL}),
     OPTIONS(
         {"sizes", OPTION_INTS, offsetof(resize_options, sizes), POSITIONAL_SYMBOLIC},
         {"scales", OPTION_REALS, offsetof(resize_options, scales)},
         {"region", OPTION_REALS, offsetof(resize_options, region)},
         {"mode", OPTION_ENUM, offsetof(resize_options, mode), 0, INTERPOLATE_NEAREST,
          CHOICES("nearest-neighbor", "linear", "cubic")},
         {"coordinates", OPTION_ENUM, offsetof(resize_options, coordinates), 0,
          COORDINATES_HALF_PIXEL,
          CHOICES("half-pixel", "half-pixel-symmetric", "pytorch-half-pixel", "align-corners",
                  "asymmetric", "tf-half-pixel-for-nn", "tf-crop-and-resize")},
         {"nearest", OPTION_ENUM, offsetof(resize_options, nearest), 0, NEAREST_ROUND_PREFER_FLOOR,
          CHOICES("round-prefer-floor", "round-prefer-ceil", "floor", "ceil")},
         {"cubicCoefficient", OPTION_REAL, offsetof(resize_options, cubic_coefficient), 0, -0.75},
         {"extrapolation", OPTION_REAL, offsetof(resize_options, extrapolation)},
         {"excludeOutside", OPTION_BOOL, offsetof(resize_options, exclude_outside)},
         {"antialias", OPTION_BOOL, offsetof(resize_options, antialias)}),
     sizeof(resize_options), infer_resize, 0, ONE_OUTPUT(TYPES_ANY, ANY_RANK)},
    {0},
};
