/* Resize, and Upsample, which it replaced. */
#include <float.h>
#include <math.h>

#include "formats/onnx/operators/compose.h"
#include "formats/onnx/spellings.h"

/* The lists of a resize, with an item for every axis of the input. A vector stands in for one that
 * only a run can tell. */
typedef struct {
  dim_list sizes;
  double scales[MAX_RANK], region[2 * MAX_RANK];
  value *scales_data, *region_data;
} resize_lists;

static value *resize(graph *g, value *x, const resize_lists *lists, resize_options options) {
  options.sizes = LIST(lists->sizes);
  if (!lists->scales_data) options.scales = (real_list){x->rank, lists->scales};
  bool crops = options.coordinates == COORDINATES_TF_CROP_AND_RESIZE;
  bool changes = crops || lists->scales_data;
  if (crops && !lists->region_data) options.region = (real_list){2 * x->rank, lists->region};
  for (int i = 0; i < x->rank; i++) {
    double scale = lists->scales[i];
    changes = changes || lists->sizes.items[i] != x->shape[i] || (scale != 0 && scale != 1);
  }
  if (!changes) return x;
  return graph_op(g, OP_RESIZE, VALUES(x, lists->scales_data, lists->region_data), &options);
}

static resize_lists unchanged(const value *x) {
  resize_lists lists = {list_from(shape_of(x))};
  for (int i = 0; i < x->rank; i++) lists.region[x->rank + i] = 1;
  return lists;
}

static void set_scale(graph *g, resize_lists *lists, dim axis, double scale) {
  if (!(scale > 0 && scale <= INT32_MAX)) {
    graph_fail(g, WEFT_TYPE_ERROR, "a scale is %g, expected a positive number up to 2^31", scale);
    return;
  }
  lists->sizes.items[axis] = dim_scale(g->dims, lists->sizes.items[axis], (float)scale);
  lists->scales[axis] = scale;
}

/* The input, if it may have elements and only a run can tell them; else NULL. */
static value *data_input(onnx_node *n, int index) {
  value *v = onnx_optional_input(n, index);
  return v && !v->data && value_count(n->graph, v) != 0 ? v : NULL;
}

/* `data` has one item for each of `axes`, `lists` times over. This gives one for each axis of the
 * input instead, where the others have the item of `fill` for that list. */
static value *for_all_axes(graph *g, value *data, int_list axes, int rank, int_list fill) {
  const int lists = fill.count, given = lists * axes.count;
  graph_require_equal(g, value_count(g, data), given, "the length of the scales or the roi");
  data = op_reshape(g, data, INTS(given));
  dim_list all = list_range(0, rank);
  if (ints_equal(axes, LIST(all))) return data;
  dim places[2 * MAX_RANK];
  for (int list = 0; list < lists; list++) {
    for (int axis = 0; axis < rank; axis++) places[list * rank + axis] = given + list;
    for (int i = 0; i < axes.count; i++) {
      places[(dim)list * rank + axes.items[i]] = (dim)list * axes.count + i;
    }
  }
  value *rest = op_cast(g, op_dims(g, WEFT_INT32, INTS(lists), fill.items), data->type);
  value *indices = op_dims(g, WEFT_INT32, INTS((dim)lists * rank), places);
  return op_gather(g, op_concat(g, VALUES(data, rest), 0), indices, 0);
}

/* Exporters join the stored scales of the batch and the channels to those that are computed. */
static bool is_stored_one(const value *vector, dim index) {
  const node *concat = value_made_by(vector, OP_CONCAT);
  for (int i = 0; concat && vector->rank == 1 && i < concat->inputs.count; i++) {
    const value *part = concat->inputs.items[i];
    if (!value_is_static(part)) return false;
    if (index < part->shape[0])
      return value_has_numbers(part) && element_real(part->type, part->data, index) == 1;
    index -= part->shape[0];
  }
  return false;
}

/* What resized_size gives for each axis, and then the number of scales that are out of range. */
static value *sizes_from_scales(graph *g, value *scales, int_list sizes) {
  value *old = op_dims(g, WEFT_INT64, INTS(sizes.count), sizes.items);
  value *scaled = op_floor(g, op_mul(g, op_cast(g, old, WEFT_FLOAT32), scales));
  value *kept = op_equal(g, scales, scalar_like(g, scales, 1));
  value *sound = op_logical_and(g, op_greater(g, scales, scalar_like(g, scales, 0)),
                                op_lesser(g, scales, scalar_like(g, scales, 0x1p31)));
  value *faults = op_reduce(g, OP_REDUCE_SUM, op_cast(g, op_logical_not(g, sound), WEFT_FLOAT32),
                            INTS(0), true);
  value *new_sizes = op_where(g, kept, old, op_cast(g, op_clamp(g, scaled, 0, 0x1p60), WEFT_INT64));
  return op_concat(g, VALUES(new_sizes, op_cast(g, faults, WEFT_INT64)), 0);
}

/* The sizes become symbols that the run defines. `scales` has an item for each of `axes`, and is 1
 * wherever `given` has a stored 1. */
static void set_scales_data(graph *g, resize_lists *lists, int_list axes, value *scales,
                            const value *given) {
  const int rank = lists->sizes.count;
  lists->scales_data = for_all_axes(g, op_cast(g, scales, WEFT_FLOAT32), axes, rank, INTS(1));
  int_list read = op_read_dims(g, sizes_from_scales(g, lists->scales_data, LIST(lists->sizes)));
  if (graph_failed(g)) return;
  graph_require_equal(g, read.items[rank], 0,
                      "the number of scales that are not between 0 and 2^31");
  for (int i = 0; i < axes.count; i++) {
    if (is_stored_one(given, i)) continue;
    lists->sizes.items[axes.items[i]] = checked_size(g, read.items[axes.items[i]], "a scaled size");
  }
}

/* Up to opset 10, coordinates are asymmetric, and "nearest" rounds down, except on an axis that
 * Resize shrinks. Upsample is not meant to shrink, but PyTorch exports it so. */
static resize_options upsample_options(bool nearest, bool shrinking) {
  return (resize_options){.mode = nearest ? INTERPOLATE_NEAREST : INTERPOLATE_LINEAR,
                          .coordinates = COORDINATES_ASYMMETRIC,
                          .nearest = shrinking ? NEAREST_CEIL : NEAREST_FLOOR};
}

static value *upsample_by_data(graph *g, value *y, value *scales, bool nearest, bool rounds_up) {
  dim_list all = list_range(0, y->rank);
  for (int shrinking = 0; shrinking <= rounds_up; shrinking++) {
    resize_lists lists = unchanged(y);
    value *own = rounds_up
                     ? op_binary(g, shrinking ? OP_MIN : OP_MAX, scales, scalar_like(g, scales, 1))
                     : scales;
    set_scales_data(g, &lists, LIST(all), own, scales);
    y = resize(g, y, &lists, upsample_options(nearest, shrinking));
  }
  return y;
}

static void import_upsample(onnx_node *n) {
  graph *g = n->graph;
  value *y = onnx_input(n, 0), *data = n->opset >= 9 ? data_input(n, 1) : NULL;
  bool nearest = onnx_choice(n, "mode", CHOICES("nearest", "linear", "bilinear"), 0) == 0;
  const bool rounds_up = nearest && n->opset >= 10;
  if (data) {
    onnx_set_output(n, 0, upsample_by_data(g, y, data, nearest, rounds_up));
    return;
  }
  real_list scales = n->opset >= 9 ? onnx_known_reals(n, 1) : onnx_reals(n, "scales");
  if (!onnx_check_count(n, "scales", scales.count, y->rank)) return;
  for (int shrinking = 0; shrinking < 2; shrinking++) {
    resize_lists lists = unchanged(y);
    for (int i = 0; i < y->rank; i++) {
      if ((rounds_up && scales.items[i] < 1) == shrinking) set_scale(g, &lists, i, scales.items[i]);
    }
    y = resize(g, y, &lists, upsample_options(nearest, shrinking));
  }
  onnx_set_output(n, 0, y);
}

enum { RESIZE_REGION = 1, RESIZE_SCALES, RESIZE_SIZES };

/* One scale for all the axes: the largest that stays within `sizes`, or the least that covers it.
 */
static void keep_aspect(onnx_node *n, resize_lists *lists, int_list axes, bool covering) {
  int_list sizes = onnx_known_ints(n, RESIZE_SIZES);
  for (int i = 0; i < axes.count; i++) {
    if (!dim_is_static(lists->sizes.items[axes.items[i]])) onnx_need_shape(n, 0);
  }
  if (!onnx_check_count(n, "sizes", sizes.count, axes.count)) return;
  double scale = covering ? 0 : FLT_MAX;
  for (int i = 0; i < axes.count; i++) {
    double own = (double)sizes.items[i] / (double)lists->sizes.items[axes.items[i]];
    scale = covering ? fmax(scale, own) : fmin(scale, own);
  }
  for (int i = 0; i < axes.count; i++) {
    dim *size = &lists->sizes.items[axes.items[i]];
    *size = (dim)fmax(fmin(round((double)*size * scale), 2.0 * MAX_ELEMENTS), -1);
    lists->scales[axes.items[i]] = scale;
  }
}

static void read_target(onnx_node *n, resize_lists *lists, int_list axes) {
  int policy = onnx_choice(n, "keep_aspect_ratio_policy",
                           CHOICES("stretch", "not_larger", "not_smaller"), 0);
  value *sizes = onnx_optional_input(n, RESIZE_SIZES), *data = data_input(n, RESIZE_SCALES);
  bool has_sizes = sizes && value_count(n->graph, sizes) != 0;
  if (data && !has_sizes) {
    set_scales_data(n->graph, lists, axes, data, data);
    return;
  }
  /* Beside sizes, scales from data are refused unless a run finds them empty. */
  real_list scales = onnx_known_reals(n, RESIZE_SCALES);
  if ((scales.count > 0) == has_sizes) {
    graph_fail(n->graph, WEFT_TYPE_ERROR, "expected either scales or sizes");
  } else if (scales.count > 0) {
    if (!onnx_check_count(n, "scales", scales.count, axes.count)) return;
    for (int i = 0; i < axes.count; i++) set_scale(n->graph, lists, axes.items[i], scales.items[i]);
  } else if (policy != 0) {
    keep_aspect(n, lists, axes, policy == 2);
  } else {
    dim_list wanted = onnx_shape_input(n, RESIZE_SIZES);
    if (!onnx_check_count(n, "sizes", wanted.count, axes.count)) return;
    for (int i = 0; i < axes.count; i++) lists->sizes.items[axes.items[i]] = wanted.items[i];
  }
}

static void read_region(onnx_node *n, resize_lists *lists, int_list axes) {
  const int rank = lists->sizes.count;
  value *data = data_input(n, RESIZE_REGION);
  if (data) {
    if (data->type != WEFT_FLOAT64) data = op_cast(n->graph, data, WEFT_FLOAT32);
    lists->region_data = for_all_axes(n->graph, data, axes, rank, INTS(0, 1));
    return;
  }
  real_list region = onnx_known_reals(n, RESIZE_REGION);
  bool sound = onnx_check_count(n, "roi", region.count, 2 * axes.count);
  for (int i = 0; sound && i < axes.count; i++) {
    lists->region[axes.items[i]] = region.items[i];
    lists->region[rank + axes.items[i]] = region.items[axes.count + i];
  }
}

static resize_options read_options(onnx_node *n) {
  return (resize_options){
      .mode = onnx_choice(n, "mode", onnx_interpolations, 0),
      .coordinates = onnx_choice(n, "coordinate_transformation_mode", onnx_resize_coordinates, 0),
      .nearest = onnx_choice(n, "nearest_mode", onnx_nearest_modes, 0),
      .cubic_coefficient = onnx_real(n, "cubic_coeff_a", -0.75),
      .extrapolation = onnx_real(n, "extrapolation_value", 0),
      .exclude_outside = onnx_flag(n, "exclude_outside", false),
      .antialias = onnx_flag(n, "antialias", false)};
}

static void import_resize(onnx_node *n) {
  if (n->opset < 11) {
    import_upsample(n);
    return;
  }
  value *x = onnx_input(n, 0);
  resize_options options = read_options(n);
  dim_list all = list_range(0, x->rank);
  int_list axes = onnx_axes(n, onnx_ints(n, "axes"), x->rank);
  if (axes.count == 0) axes = LIST(all);
  resize_lists lists = unchanged(x);
  /* Every other mode leaves the region aside. */
  onnx_input_item(n, RESIZE_REGION);
  if (options.coordinates == COORDINATES_TF_CROP_AND_RESIZE) read_region(n, &lists, axes);
  read_target(n, &lists, axes);
  onnx_set_output(n, 0, resize(n->graph, x, &lists, options));
}

const onnx_operator onnx_resize_operators[] = {
    {"Resize", import_resize, 10},
    {"Upsample", import_upsample, 7},
    {0},
};
