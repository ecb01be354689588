/* resize, with fixed scales and without cropping or antialiasing: a nest of loops, one over each
 * resized axis's taps. */
#include "backends/gpu/generator/emitters.h"

enum { MAX_RESIZED_AXES = 4 };

/* Of the float `o`. An input is `over` / `under` times as long as the output. Multiplying first
 * keeps exact the ties that decide a nearest neighbour. */
static const char *const coordinates[] = {
    [COORDINATES_HALF_PIXEL] = "(o + 0.5f) * over / under - 0.5f",
    [COORDINATES_HALF_PIXEL_SYMMETRIC] =
        "(old - new_size * over / under) * 0.5f + (o + 0.5f) * over / under - 0.5f",
    [COORDINATES_PYTORCH_HALF_PIXEL] = "new_size > 1.0f ? (o + 0.5f) * over / under - 0.5f : 0.0f",
    [COORDINATES_ALIGN_CORNERS] = "new_size > 1.0f ? o * (old - 1.0f) / (new_size - 1.0f) : 0.0f",
    [COORDINATES_ASYMMETRIC] = "o * over / under",
    [COORDINATES_TF_HALF_PIXEL_FOR_NN] = "(o + 0.5f) * over / under",
};

static const char *const roundings[] = {
    [NEAREST_ROUND_PREFER_FLOOR] = "ceil(x - 0.5f)",
    [NEAREST_ROUND_PREFER_CEIL] = "floor(x + 0.5f)",
    [NEAREST_FLOOR] = "floor(x)",
    [NEAREST_CEIL] = "ceil(x)",
};

static double given_scale(const resize_options *options, int axis) {
  return axis < options->scales.count ? options->scales.items[axis] : 0;
}

/* Declares the int `size` and the float `x`, the input coordinate. */
static void locate(kernel *k, const view *from, const view *to, int axis) {
  const resize_options *options = k->node->options;
  double scale = given_scale(options, axis);
  kernel_size(k, "size", from->shape[axis]);
  kernel_code(k, "float old = to_float(size), new_size = to_float(%s);\n",
              kernel_int(k, to->shape[axis]));
  kernel_code(k, "float o = to_float(%s);\n", kernel_coordinate(k, to, axis, "at"));
  kernel_code(k, "float over = %s, under = %s;\n", scale != 0 ? "1.0f" : "old",
              scale != 0 ? kernel_float(k, scale) : "new_size");
  kernel_code(k, "float x = over == under ? o : %s;\n", coordinates[options->coordinates]);
  kernel_code(k, "x = fmin(fmax(x, -1.0f), old);\n");
}

/* Opens a block for each tap, in which `place` and `weight` of level `depth` + 1 are set. */
static void begin_taps(kernel *k, int depth, dim stride) {
  const resize_options *options = k->node->options;
  if (options->mode == INTERPOLATE_NEAREST) {
    kernel_code(k, "{\nint i = to_int(%s);\nfloat w = 1.0f;\n", roundings[options->nearest]);
  } else if (options->mode == INTERPOLATE_LINEAR) {
    kernel_code(k,
                "for (int tap = 0; tap < 2; tap++) {\n"
                "int i = to_int(floor(x)) + tap;\n"
                "float w = 1.0f - fabs(to_float(i) - x);\n");
  } else {
    kernel_code(k,
                "for (int tap = -1; tap < 3; tap++) {\n"
                "int i = to_int(floor(x)) + tap;\n"
                "float d = fabs(to_float(i) - x), c = %s;\n"
                "float w = d < 1.0f ? ((c + 2.0f) * d - (c + 3.0f)) * d * d + 1.0f\n"
                "                   : c * (((d - 5.0f) * d + 8.0f) * d - 4.0f);\n",
                kernel_float(k, options->cubic_coefficient));
  }
  if (options->exclude_outside && options->mode != INTERPOLATE_NEAREST) {
    kernel_code(k, "if (i < 0 || i >= size) w = 0.0f;\n");
  }
  kernel_code(k, "int place%d = place%d + clamp_int(i, 0, size - 1) * %s;\n", depth + 1, depth,
              kernel_int(k, stride));
  kernel_code(k, "float weight%d = size > 0 ? weight%d * w : 0.0f;\n", depth + 1, depth);
}

void emit_resize(kernel *k, int part) {
  (void)part;
  const resize_options *options = k->node->options;
  bool nearest = options->mode == INTERPOLATE_NEAREST;
  view from = kernel_view(k, kernel_operand(k, 0));
  view to = view_whole(k->graph, kernel_output(k));
  const char *type = kernel_type(k, from.base->type);
  int resized[MAX_RANK];
  int count = 0;
  view kept = from;
  for (int axis = 0; axis < from.rank; axis++) {
    double scale = given_scale(options, axis);
    if (from.shape[axis] == to.shape[axis] && (scale == 0 || scale == 1)) continue;
    resized[count++] = axis;
    kept.shape[axis] = to.shape[axis];
    kept.strides[axis] = 0;
  }
  k->declined |=
      resize_takes_data(k->node) || options->coordinates == COORDINATES_TF_CROP_AND_RESIZE ||
      (!nearest &&
       (options->antialias || count > MAX_RESIZED_AXES || !type_is_float(from.base->type)));
  if (k->declined) return;

  kernel_for_result(k, 1);
  kernel_code(k, "int place0 = %s;\n", kernel_offset(k, &kept, 0, kept.rank, "at"));
  kernel_code(k, "float weight0 = 1.0f, weights = 0.0f;\n%s sum = to_%s(0);\n", type, type);
  for (int depth = 0; depth < count; depth++) {
    kernel_code(k, "{\n");
    locate(k, &from, &to, resized[depth]);
    begin_taps(k, depth, from.strides[resized[depth]]);
  }
  const char *x = kernel_load(k, &from, kernel_text(k, "place%d", count));
  kernel_code(k, "if (weight%d != 0.0f) sum = %s;\nweights += weight%d;\n", count,
              nearest ? x : kernel_text(k, "sum + weight%d * %s", count, x), count);
  for (int depth = 0; depth < count; depth++) kernel_code(k, "}\n}\n");
  emit_result(k, options->exclude_outside && !nearest ? "sum / weights" : "sum");
}
