/* ONNX Runtime's general operators on tensors, some of which the standard took up later. */
#include "formats/onnx/operators/compose.h"
#include "formats/onnx/operators/convolution.h"
#include "graph/ops/selection.h"

/* The standard operator of the same name; the variant is the opset whose meaning it has. */
static void import_standard(onnx_node *n) {
  onnx_import_as(n, n->proto->op_type, n->variant);
}

static void import_expand_dims(onnx_node *n) {
  value *x = onnx_input(n, 0);
  onnx_require_input(n, 1);
  int axis = onnx_axis(n, onnx_known_int(n, 1, 0), x->rank + 1);
  onnx_set_output(n, 0, op_unsqueeze(n->graph, x, axis));
}

static void import_unique(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_ranked_input(n, 0, 1, 1);
  value_list results = graph_apply(g, OP_UNIQUE, VALUES(x), &(unique_options){.sorted = false});
  onnx_set_output(n, 0, op_gather(g, x, graph_result(g, results, 0), 0));
  for (int i = 1; i < results.count; i++) onnx_set_output(n, i, results.items[i]);
}

/* PyTorch's Tensor.unfold: windows along one axis, whose elements are on a new last axis. */
static void import_unfold(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_input(n, 0);
  int axis = onnx_axis(n, onnx_int(n, "dim", -1), x->rank);
  dim size = onnx_int_in(n, "size", 0, 1, INT32_MAX),
      step = onnx_int_in(n, "step", 1, 1, INT32_MAX);
  graph_require_at_least(g, x->shape[axis], size, "the size of the unfolded axis");
  if (graph_failed(g)) return;
  dim count = dim_floor_div(g->dims, dim_add(g->dims, x->shape[axis], step - size), step);
  value *starts = op_unsqueeze(g, index_range(g, 0, step, dim_max(g->dims, count, 0)), 1);
  value *y = op_gather(g, x, op_add(g, starts, op_iota(g, WEFT_INT64, size)), axis);
  onnx_set_output(n, 0, move_axis(g, y, axis + 1, x->rank));
}

static void import_conv_transpose(onnx_node *n) {
  value *bias = onnx_optional_input(n, 3);
  onnx_set_output(n, 0, onnx_convolve_transposed(n, bias, onnx_known_ints(n, 2)));
}

/* |a - b|^2 = |a|^2 - 2 a.b + |b|^2, which rounding can take below 0. */
static void import_distances(onnx_node *n) {
  graph *g = n->graph;
  value *a = onnx_ranked_input(n, 0, 2, 2), *b = onnx_ranked_input(n, 1, 2, 2);
  bool root = onnx_choice(n, "metric", CHOICES("sqeuclidean", "euclidean"), 0);
  value *y = mul_number(g, op_matmul(g, a, op_swap_axes(g, b, 0, 1)), -2);
  y = op_add(g, y, reduce_axis(g, OP_REDUCE_SUM_SQUARE, a, 1, true));
  y = op_relu(g, op_add(g, y, reduce_axis(g, OP_REDUCE_SUM_SQUARE, b, 1, false)));
  onnx_set_output(n, 0, root ? op_sqrt(g, y) : y);
}

static void import_inverse(onnx_node *n) {
  onnx_set_output(n, 0, op_unary(n->graph, OP_INVERSE, onnx_input(n, 0)));
}

/* ---- CropAndResize ---- */

/* Where one axis of each crop reads the image, shaped to broadcast to [crops, height, width]. */
typedef struct {
  value *low, *high; /* the pixels on either side, as int64 */
  value *fraction, *inside;
} crop_axis;

/* `boxes` [crops, 4] have y1, x1, y2 and x2, where the outer pixels' centres are 0 and 1. */
static crop_axis crop_places(graph *g, value *boxes, int axis, dim pixels, dim size, bool nearest) {
  data_type type = boxes->type;
  value *end = size_scalar(g, type, dim_sub(g->dims, pixels, 1)), *zero = scalar_like(g, boxes, 0);
  value *from = op_slice_axis(g, boxes, 1, axis, 1), *to = op_slice_axis(g, boxes, 1, 2 + axis, 1);
  value *gaps = size_scalar(g, type, dim_sub(g->dims, size, 1));
  value *steps = op_cast(g, op_iota(g, WEFT_INT64, size), type);
  value *pitch = op_div(g, op_mul(g, op_sub(g, to, from), end), gaps);
  value *at = op_add(g, op_mul(g, from, end), op_mul(g, steps, pitch));
  /* The last place is not left to rounding, which could put it outside. A lone one is central. */
  value *last = op_where(g, op_equal(g, gaps, zero), mul_number(g, op_add(g, from, to), 0.5), to);
  at = op_unsqueeze(g, op_where(g, op_equal(g, steps, gaps), op_mul(g, last, end), at), 2 - axis);
  value *inside =
      op_logical_and(g, op_greater_or_equal(g, at, zero), op_lesser_or_equal(g, at, end));
  at = op_where(g, inside, at, zero);
  value *low = op_floor(g, nearest ? add_number(g, at, 0.5) : at);
  return (crop_axis){op_cast(g, low, WEFT_INT64), op_cast(g, op_ceil(g, at), WEFT_INT64),
                     op_unsqueeze(g, op_sub(g, at, low), 3), inside};
}

static value *between(graph *g, value *a, value *b, value *fraction) {
  return op_add(g, a, op_mul(g, op_sub(g, b, a), fraction));
}

/* `pixels` is [all pixels, channels], and `lines` counts the lines of all images. */
static value *read_lines(graph *g, value *pixels, dim width, value *lines, crop_axis x,
                         bool nearest) {
  value *starts = op_mul(g, lines, size_scalar(g, WEFT_INT64, width));
  value *left = op_gather(g, pixels, op_add(g, starts, x.low), 0);
  if (nearest) return left;
  return between(g, left, op_gather(g, pixels, op_add(g, starts, x.high), 0), x.fraction);
}

static void import_crop_and_resize(onnx_node *n) {
  graph *g = n->graph;
  value *images = onnx_ranked_input(n, 0, 4, 4), *boxes = onnx_ranked_input(n, 1, 2, 2);
  value *batches = onnx_ranked_input(n, 2, 1, 1);
  dim_list size = onnx_shape_input(n, 3);
  bool nearest = onnx_choice(n, "mode", CHOICES("bilinear", "nearest"), 0);
  graph_require_equal(g, boxes->shape[1], 4, "the length of a region");
  graph_require_equal(g, batches->shape[0], boxes->shape[0], "the number of batch indices");
  if (!onnx_check_count(n, "crop_size", size.count, 2)) return;
  dim height = images->shape[2], width = images->shape[3];
  crop_axis y = crop_places(g, boxes, 0, height, size.items[0], nearest);
  crop_axis x = crop_places(g, boxes, 1, width, size.items[1], nearest);
  batches = op_cast(g, op_checked(g, batches, NEEDS_POSITION, sizes_of(images, 0, 1)), WEFT_INT64);
  value *first = op_mul(g, op_along_axis(g, batches, 0, 3), size_scalar(g, WEFT_INT64, height));
  value *pixels = merge_axes(g, move_axis(g, images, 1, 3), 0, 3);
  value *crops = read_lines(g, pixels, width, op_add(g, first, y.low), x, nearest);
  if (!nearest) {
    value *below = read_lines(g, pixels, width, op_add(g, first, y.high), x, false);
    crops = between(g, crops, below, y.fraction);
  }
  value *outside = scalar_like(g, images, onnx_real(n, "extrapolation_value", 0));
  crops = op_where(g, op_unsqueeze(g, op_logical_and(g, y.inside, x.inside), 3), crops, outside);
  onnx_set_output(n, 0, move_axis(g, crops, 3, 1));
}

const onnx_operator microsoft_tensor_operators[] = {
    {"CDist", import_distances, 1},
    {"ConvTransposeWithDynamicPads", import_conv_transpose, 1},
    {"CropAndResize", import_crop_and_resize, 1, .widen = true},
    {"ExpandDims", import_expand_dims, 1},
    {"GatherND", import_standard, 1, 11},
    {"GridSample", import_standard, 1, 16},
    {"Inverse", import_inverse, 1, .widen = true},
    {"Pad", import_standard, 1, 11},
    {"Range", import_standard, 1, 1},
    {"Trilu", import_standard, 1, 14},
    {"UnfoldTensor", import_unfold, 1},
    {"Unique", import_unique, 1},
    {0},
};
