/* Operators that read images at places that are data. */
#include "graph/ops/sampling.h"

#include "formats/onnx/operators/window.h"
#include "formats/onnx/spellings.h"

static void import_grid_sample(onnx_node *n) {
  static const interpolation modes[] = {INTERPOLATE_NEAREST, INTERPOLATE_LINEAR, INTERPOLATE_CUBIC,
                                        INTERPOLATE_LINEAR, INTERPOLATE_CUBIC};
  value *x = onnx_input(n, 0), *grid = onnx_ranked_input(n, 1, x->rank, x->rank);
  grid_sample_options options = {
      modes[onnx_choice(n, "mode", CHOICES("nearest", "linear", "cubic", "bilinear", "bicubic"),
                        1)],
      onnx_choice(n, "padding_mode", onnx_grid_paddings, 0),
      onnx_flag(n, "align_corners", false) ? GRID_CORNERS : GRID_EDGES};
  onnx_set_output(n, 0, graph_op(n->graph, OP_GRID_SAMPLE, VALUES(x, grid), &options));
}

/* The centres of `size` pixels, where the image spans -1 to 1. */
static value *pixel_centres(graph *g, data_type type, dim size, bool align_corners) {
  dim_table *t = g->dims;
  value *twice = op_cast(g, index_range(g, dim_sub(t, 1, size), 2, size), type);
  dim span = align_corners ? dim_max(t, dim_sub(t, size, 1), 1) : size;
  return op_div(g, twice, size_scalar(g, type, span));
}

/* grid = theta x (x, y, [z,] 1), summed one column of theta at a time. A line's points and
 * their coordinates are one long axis meanwhile. */
static void import_affine_grid(onnx_node *n) {
  graph *g = n->graph;
  value *theta = onnx_ranked_input(n, 0, 3, 3);
  dim_list size = onnx_shape_input(n, 1);
  bool align_corners = onnx_flag(n, "align_corners", false);
  int axes = size.count == 5 ? 3 : 2;
  if (!onnx_check_count(n, "size", size.count, axes + 2)) return;
  graph_require_equal(g, theta->shape[2], axes + 1, "the number of theta's columns");
  const dim width = size.items[axes + 1];
  dim_list line = list_filled(axes + 2, 1);
  line.items[0] = theta->shape[0];
  line.items[axes + 1] = axes;
  value *columns[4];
  for (int i = 0; i <= axes; i++) {
    columns[i] = op_reshape(g, op_slice_axis(g, theta, 2, i, 1), LIST(line));
  }
  line.items[axes] = width;
  value *x = op_along_axis(g, pixel_centres(g, theta->type, width, align_corners), axes, axes + 2);
  const dim_list run = list_from(INTS(dim_mul(g->dims, width, axes)));
  value *grid = op_add(g, op_mul(g, columns[0], x), columns[axes]);
  grid = reshape_axes(g, grid, axes, axes + 2, LIST(run));
  for (int i = 1; i < axes; i++) {
    value *slope = reshape_axes(g, op_expand(g, columns[i], LIST(line)), axes, axes + 2, LIST(run));
    value *centres = pixel_centres(g, theta->type, size.items[axes + 1 - i], align_corners);
    grid = op_add(g, op_mul(g, slope, op_along_axis(g, centres, axes - i, axes + 1)), grid);
  }
  onnx_set_output(n, 0, reshape_axes(g, grid, axes, axes + 1, INTS(width, axes)));
}

static void import_roi_align(onnx_node *n) {
  value *x = onnx_input(n, 0), *regions = onnx_input(n, 1), *batches = onnx_input(n, 2);
  roi_pool_options options = {
      onnx_int(n, "output_height", 1),
      onnx_int(n, "output_width", 1),
      onnx_choice(n, "mode", CHOICES("avg", "max"), REGION_AVERAGE),
      onnx_real(n, "spatial_scale", 1),
      onnx_int(n, "sampling_ratio", 0),
      onnx_choice(n, "coordinate_transformation_mode", CHOICES("output_half_pixel", "half_pixel"),
                  n->opset >= 16)};
  onnx_set_output(n, 0, graph_op(n->graph, OP_ROI_POOL, VALUES(x, regions, batches), &options));
}

static void import_max_roi_pool(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_input(n, 0), *rows = onnx_ranked_input(n, 1, 2, 2);
  int_list cells = onnx_ints(n, "pooled_shape");
  graph_require_equal(g, rows->shape[1], 5, "the length of a region");
  if (!onnx_check_count(n, "pooled_shape", cells.count, 2)) return;
  value *batches = op_cast(g, op_squeeze(g, op_slice_axis(g, rows, 1, 0, 1), 1), WEFT_INT64);
  roi_pool_options options = {cells.items[0], cells.items[1], REGION_MAX_OF_PIXELS,
                              onnx_real(n, "spatial_scale", 1)};
  value_list operands = VALUES(x, op_slice_axis(g, rows, 1, 1, 4), batches);
  onnx_set_output(n, 0, graph_op(g, OP_ROI_POOL, operands, &options));
}

/* Where each element of each window lies once moved by `offsets` [B, window, axes, positions], as
 * a grid [B, window, positions, axes]. */
static value *deformed_grid(graph *g, const window *w, int_list positions, value *offsets) {
  value *coordinates[MAX_RANK];
  dim_list shape = {0};
  for (int i = 0; i < w->rank; i++) list_add(&shape, w->axes[i].size);
  list_extend(&shape, positions);
  for (int i = 0; i < w->rank; i++) {
    value *places = op_expand(g, window_spread_places(g, w, i, positions.items[i]), LIST(shape));
    places = op_reshape(g, places, INTS(offsets->shape[1], 1, offsets->shape[3]));
    coordinates[w->rank - 1 - i] =
        op_add(g, op_slice_axis(g, offsets, 2, i, 1), op_cast(g, places, offsets->type));
  }
  return op_swap_axes(g, op_concat(g, (value_list){w->rank, coordinates}, 2), 2, 3);
}

/* Samples the input under each deformed window, and multiplies by the filter as a matrix. */
static void import_deform_conv(onnx_node *n) {
  graph *g = n->graph;
  dim_table *t = g->dims;
  value *x = onnx_ranked_input(n, 0, 3, 2 + MAX_SAMPLED_AXES), *filter = onnx_input(n, 1);
  value *offsets = onnx_ranked_input(n, 2, x->rank, x->rank);
  value *bias = onnx_optional_input(n, 3), *mask = onnx_optional_input(n, 4);
  dim groups = onnx_int_in(n, "group", 1, 1, INT32_MAX);
  dim offset_groups = onnx_int_in(n, "offset_group", 1, 1, INT32_MAX);
  window w = window_read(n, x->rank - 2, sizes_of(filter, 2, filter->rank));
  if (graph_failed(g)) return;
  window_pad_same(g, &w, x);
  int_list positions = sizes_of(offsets, 2, offsets->rank);
  for (int i = 0; i < w.rank; i++) {
    graph_require_equal(g, positions.items[i],
                        window_positions(g, &w.axes[i], x->shape[2 + i], false),
                        "a spatial size of the offsets");
  }
  dim images = dim_mul(t, x->shape[0], offset_groups),
      taps = size_between(g, filter, 2, filter->rank);
  dim points = size_between(g, offsets, 2, offsets->rank),
      depth = size_between(g, filter, 1, filter->rank);
  value *grid =
      deformed_grid(g, &w, positions, op_reshape(g, offsets, INTS(images, taps, w.rank, points)));
  value *parts =
      reshape_axes(g, x, 0, 2, INTS(images, dim_floor_div(t, x->shape[1], offset_groups)));
  grid_sample_options sampling = {INTERPOLATE_LINEAR, OUTSIDE_ZEROS, GRID_PIXELS};
  value *columns = graph_op(g, OP_GRID_SAMPLE, VALUES(parts, grid), &sampling);
  if (mask) columns = op_mul(g, columns, op_reshape(g, mask, INTS(images, 1, taps, points)));
  value *rows =
      op_reshape(g, filter, INTS(groups, dim_floor_div(t, filter->shape[0], groups), depth));
  value *y = op_matmul(g, rows, op_reshape(g, columns, INTS(x->shape[0], groups, depth, points)));
  y = reshape_axes(g, merge_axes(g, y, 1, 3), 2, 3, positions);
  onnx_set_output(n, 0, bias ? op_add(g, y, op_along_axis(g, bias, 1, x->rank)) : y);
}

const onnx_operator onnx_sampling_operators[] = {
    {"AffineGrid", import_affine_grid, 20, .widen = true},
    {"DeformConv", import_deform_conv, 19, .widen = true},
    {"GridSample", import_grid_sample, 16},
    {"MaxRoiPool", import_max_roi_pool, 1},
    {"RoiAlign", import_roi_align, 10},
    {0},
};
