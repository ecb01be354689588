/* Resize, and Upsample, which it replaced. */
#include <float.h>
#include <math.h>

#include "formats/onnx/operators/compose.h"
#include "formats/onnx/spellings.h"

/* The lists of a resize, with an item for every axis of the input. */
typedef struct {
  dim_list sizes;
  double scales[MAX_RANK], region[2 * MAX_RANK];
} resize_lists;

static value *resize(graph *g, value *x, const resize_lists *lists, resize_options options) {
  options.sizes = LIST(lists->sizes);
  options.scales = (real_list){x->rank, lists->scales};
  bool crops = options.coordinates == COORDINATES_TF_CROP_AND_RESIZE, changes = crops;
  if (crops) options.region = (real_list){2 * x->rank, lists->region};
  for (int i = 0; i < x->rank; i++) {
    double scale = lists->scales[i];
    changes = changes || lists->sizes.items[i] != x->shape[i] || (scale != 0 && scale != 1);
  }
  return changes ? graph_op(g, OP_RESIZE, VALUES(x), &options) : x;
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

/* Up to opset 10, coordinates are asymmetric, and "nearest" rounds down on an axis that grows and
 * up on one that shrinks. */
static void import_upsample(onnx_node *n) {
  graph *g = n->graph;
  value *y = onnx_input(n, 0);
  real_list scales = n->opset >= 9 ? onnx_known_reals(n, 1) : onnx_reals(n, "scales");
  bool nearest = onnx_choice(n, "mode", CHOICES("nearest", "linear", "bilinear"), 0) == 0;
  if (!onnx_check_count(n, "scales", scales.count, y->rank)) return;
  for (int shrinking = 0; shrinking < 2; shrinking++) {
    resize_lists lists = unchanged(y);
    for (int i = 0; i < y->rank; i++) {
      if ((nearest && scales.items[i] < 1) == shrinking) set_scale(g, &lists, i, scales.items[i]);
    }
    y = resize(g, y, &lists,
               (resize_options){.mode = nearest ? INTERPOLATE_NEAREST : INTERPOLATE_LINEAR,
                                .coordinates = COORDINATES_ASYMMETRIC,
                                .nearest = shrinking ? NEAREST_CEIL : NEAREST_FLOOR});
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
  real_list scales = onnx_known_reals(n, RESIZE_SCALES);
  value *sizes = onnx_optional_input(n, RESIZE_SIZES);
  if ((scales.count > 0) == (sizes && value_count(n->graph, sizes) != 0)) {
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
  if (options.coordinates == COORDINATES_TF_CROP_AND_RESIZE) {
    real_list region = onnx_known_reals(n, RESIZE_REGION);
    bool sound = onnx_check_count(n, "roi", region.count, 2 * axes.count);
    for (int i = 0; sound && i < axes.count; i++) {
      lists.region[axes.items[i]] = region.items[i];
      lists.region[x->rank + axes.items[i]] = region.items[axes.count + i];
    }
  }
  read_target(n, &lists, axes);
  onnx_set_output(n, 0, resize(n->graph, x, &lists, options));
}

const onnx_operator onnx_resize_operators[] = {
    {"Resize", import_resize, 10},
    {"Upsample", import_upsample, 7},
    {0},
};
