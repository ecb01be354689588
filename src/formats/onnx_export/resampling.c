/* Writing resample2d and resize, both as Resize. */
#include "formats/onnx_export/writer.h"

/* Runtimes interpolate only along the last two axes, and round integers each in its own way. */
static bool translate_resample(graph *g, const node *n, value **out_values) {
  const resample_options *o = n->options;
  value *x = n->inputs.items[0];
  data_type type = x->type;
  bool rounds = o->mode == INTERPOLATE_LINEAR && !type_is_float(type);
  dim permutation[MAX_RANK], inverse[MAX_RANK], sizes[MAX_RANK];
  int rank = x->rank;
  axes_to_end(rank, o->axes, permutation, inverse);
  for (int axis = 0; axis < rank; axis++)
    sizes[axis] = n->outputs.items[0]->shape[permutation[axis]];
  x = op_transpose(g, rounds ? op_cast(g, x, WEFT_FLOAT32) : x, (int_list){rank, permutation});
  x = graph_op(g, OP_RESIZE, VALUES(x), &(resize_options){.sizes = {rank, sizes}, .mode = o->mode});
  x = op_transpose(g, x, (int_list){rank, inverse});
  return replace_with(out_values, rounds ? op_cast(g, op_round_even(g, x), type) : x);
}

static bool has_scales(const resize_options *o) {
  for (int i = 0; i < o->scales.count; i++) {
    if (o->scales.items[i] != 0) return true;
  }
  return false;
}

/* Resize takes scales or sizes, and works out the others. */
static bool scales_give_sizes(graph *g, const node *n) {
  const resize_options *o = n->options;
  const value *x = n->inputs.items[0];
  for (int axis = 0; has_scales(o) && axis < x->rank; axis++) {
    double scale = o->scales.items[axis] != 0 ? o->scales.items[axis] : 1;
    if (!(scale > 0 && scale <= INT32_MAX) ||
        dim_scale(g->dims, x->shape[axis], (float)scale) != o->sizes.items[axis])
      return false;
  }
  return true;
}

/* ONNX dropped tf_half_pixel_for_nn. Its coordinates are those of half_pixel plus a half, which
 * another rounding can make up for. */
static bool translate_tf_nearest(graph *g, const node *n, value **out_values) {
  resize_options options = *(const resize_options *)n->options;
  const bool floors = options.nearest == NEAREST_FLOOR;
  if (options.mode != INTERPOLATE_NEAREST) return false;
  if (!floors && options.nearest != NEAREST_ROUND_PREFER_FLOOR) return false;
  options.coordinates = COORDINATES_HALF_PIXEL;
  options.nearest = floors ? NEAREST_ROUND_PREFER_CEIL : NEAREST_CEIL;
  return rebuild(g, n, n->inputs, &options, out_values);
}

static bool translate_resize(graph *g, const node *n, value **out_values) {
  const resize_options *o = n->options;
  if (o->coordinates != COORDINATES_TF_HALF_PIXEL_FOR_NN && scales_give_sizes(g, n)) return false;
  if (translate_resize_to_gathers(g, n, out_values)) return true;
  if (o->coordinates != COORDINATES_TF_HALF_PIXEL_FOR_NN) return false;
  return translate_tf_nearest(g, n, out_values) ||
         refuse_export(g, n, "it uses tf_half_pixel_for_nn on a dynamic axis");
}

/* `zero` stands in for an item that is 0. */
static const char *float_vector(onnx_writer *w, real_list list, double zero) {
  void *data;
  value *v = graph_constant_new(w->graph, WEFT_FLOAT32, 1, (dim[]){list.count}, &data);
  for (int i = 0; data && i < list.count; i++) {
    element_set_real(WEFT_FLOAT32, data, i, list.items[i] != 0 ? list.items[i] : zero);
  }
  return name_of(w, v);
}

static void write_resize(onnx_writer *w, const node *n) {
  const resize_options *o = n->options;
  bool crops = o->coordinates == COORDINATES_TF_CROP_AND_RESIZE;
  bool by_scales = has_scales(o) && scales_give_sizes(w->graph, n);
  bool nearest = o->mode == INTERPOLATE_NEAREST, cubic = o->mode == INTERPOLATE_CUBIC;
  const char *input = operand(w, 0), *region = operand(w, RESIZE_REGION_DATA);
  if (crops && o->region.items) region = float_vector(w, o->region, 0);
  const value *data = n->inputs.items[RESIZE_SCALES_DATA];
  const char *scales = by_scales ? float_vector(w, o->scales, 1) : operand(w, RESIZE_SCALES_DATA);
  if (data && data->type != WEFT_FLOAT32) scales = emit_cast(w, scales, data->type, WEFT_FLOAT32);
  finish(
      w, NAMES(input, region, scales, by_scales || data ? "" : dims_vector(w, o->sizes)),
      ATTRIBUTES(STRING_ATTRIBUTE("mode", onnx_interpolations[o->mode]),
                 STRING_ATTRIBUTE("coordinate_transformation_mode",
                                  onnx_resize_coordinates[o->coordinates]),
                 STRING_ATTRIBUTE(nearest ? "nearest_mode" : NULL, onnx_nearest_modes[o->nearest]),
                 REAL_ATTRIBUTE(cubic ? "cubic_coeff_a" : NULL, o->cubic_coefficient),
                 REAL_ATTRIBUTE(crops ? "extrapolation_value" : NULL, o->extrapolation),
                 INT_ATTRIBUTE(o->exclude_outside ? "exclude_outside" : NULL, 1),
                 INT_ATTRIBUTE(o->antialias && !nearest ? "antialias" : NULL, 1)));
}

const export_def resampling_exports[] = {
    {OP_RESAMPLE2D, "Resize", 0, NULL, translate_resample},
    {OP_RESIZE, "Resize", EXPORT_SIGNED | EXPORT_BYTES, write_resize, translate_resize},
    {OP_COUNT},
};
