/* Pools. */
#include "formats/onnx/operators/pooling.h"

#include "formats/onnx/operators/window.h"

typedef struct {
  value *input;
  window window;
  bool round_up;      /* on some axis, the last window runs past the padding */
  dim_list positions; /* the output's spatial sizes */
} pool_geometry;

static value *pool_input(onnx_node *n) {
  return onnx_ranked_input(n, 0, 3, 5);
}

static pool_geometry read_pool(onnx_node *n, value *x) {
  graph *g = n->graph;
  pool_geometry pool = {x};
  pool.window = window_read(n, pool.input->rank - 2, (int_list){0});
  /* With auto_pad, the operator's two formulas for the output's size come to the same. */
  pool.round_up = onnx_flag(n, "ceil_mode", false) && pool.window.mode == PAD_EXPLICIT;
  window_pad_same(g, &pool.window, pool.input);
  const bool ceil_mode = pool.round_up;
  for (int i = 0; i < pool.window.rank; i++) {
    const window_axis *axis = &pool.window.axes[i];
    const dim size = pool.input->shape[2 + i];
    const dim positions = window_positions(g, axis, size, ceil_mode);
    /* As in ONNX Runtime, an input that is shorter than the window has one clipped window. The
     * graph's pools do that unasked for a dynamic size. */
    const bool may_clip = !ceil_mode && axis->stride > 1;
    pool.round_up |= may_clip && positions == 0;
    const dim overhang =
        dim_sub(g->dims, window_extent(g, axis), dim_add(g->dims, axis->before, axis->after));
    list_add(&pool.positions,
             may_clip ? pool_clipped_size(g, size, overhang, axis->stride) : positions);
  }
  return pool;
}

/* `op` is the 2-D operator. */
static value *apply_pool(graph *g, op_id op, value *x, const pool_geometry *pool,
                         bool count_padding) {
  const window *w = &pool->window;
  window_lists lists = window_to_lists(w);
  dim_list sizes = list_filled(w->rank == 1, 1);
  list_extend(&sizes, LIST(pool->positions));
  pool_options options = {LIST(lists.sizes), LIST(lists.padding), LIST(lists.strides),
                          LIST(lists.dilations), .count_padding = count_padding};
  if (pool->round_up) {
    options.rounding = ROUNDING_CEIL;
    options.output_sizes = LIST(sizes);
  }
  if (w->rank == 3 && op == OP_MAX_POOL2D) op = OP_MAX_POOL3D;
  if (w->rank == 3 && op == OP_AVERAGE_POOL2D) op = OP_AVERAGE_POOL3D;
  return window_drop_height(g, w, graph_op(g, op, VALUES(window_add_height(g, w, x)), &options));
}

value *onnx_average_pool(onnx_node *n, value *x) {
  pool_geometry pool = read_pool(n, x);
  bool padded = false;
  for (int i = 0; i < pool.window.rank; i++) {
    padded = padded || pool.window.axes[i].before != 0 || pool.window.axes[i].after != 0;
  }
  bool count_padding = onnx_flag(n, "count_include_pad", false) && padded;
  return apply_pool(n->graph, OP_AVERAGE_POOL2D, x, &pool, count_padding);
}

value *onnx_max_pool(onnx_node *n, value *x) {
  pool_geometry pool = read_pool(n, x);
  return apply_pool(n->graph, OP_MAX_POOL2D, x, &pool, false);
}

static void import_average_pool(onnx_node *n) {
  onnx_set_output(n, 0, onnx_average_pool(n, pool_input(n)));
}

/* PyTorch pools so, with indices, to find where each channel starts. */
static bool keeps_every_element(const window *w) {
  for (const window_axis *a = w->axes; a < w->axes + w->rank; a++) {
    if (a->size != 1 || a->stride != 1 || a->before != 0 || a->after != 0) return false;
  }
  return true;
}

/* The flat index in the whole input of each window's first maximum. */
static value *maximum_indices(graph *g, const pool_geometry *pool, bool column_major) {
  value *x = pool->input;
  value *compared = type_is_byte(x->type) ? op_cast(g, x, WEFT_FLOAT32) : x;
  value *all = op_iota(g, WEFT_INT64, value_count(g, x));
  value *indices = keeps_every_element(&pool->window)
                       ? op_reshape(g, all, shape_of(x))
                       : apply_pool(g, OP_MAX_POOL_INDICES, compared, pool, false);
  if (!column_major) return indices;
  dim_list order = list_range(0, x->rank), shape = list_from(shape_of(x));
  for (int i = 2; i < x->rank; i++) {
    order.items[i] = x->rank + 1 - i;
    shape.items[i] = x->shape[order.items[i]];
  }
  value *places = op_reshape(g, all, LIST(shape));
  places = merge_axes(g, op_transpose(g, places, LIST(order)), 0, x->rank);
  return op_gather(g, places, indices, 0);
}

static void import_max_pool(onnx_node *n) {
  pool_geometry pool = read_pool(n, pool_input(n));
  bool column_major = onnx_int_in(n, "storage_order", 0, 0, 1);
  onnx_set_output(n, 0, apply_pool(n->graph, OP_MAX_POOL2D, pool.input, &pool, false));
  if (onnx_wants_output(n, 1) && !graph_failed(n->graph)) {
    onnx_set_output(n, 1, maximum_indices(n->graph, &pool, column_major));
  }
}

static value *power(graph *g, value *x, double exponent) {
  return exponent == 1 ? x : op_pow(g, x, scalar_like(g, x, exponent));
}

static void import_lp_pool(onnx_node *n) {
  graph *g = n->graph;
  pool_geometry pool = read_pool(n, pool_input(n));
  double p = (double)onnx_int_in(n, "p", 2, 1, INT32_MAX);
  if (p == 2 && pool.window.rank < 3) {
    onnx_set_output(n, 0, apply_pool(g, OP_L2_POOL2D, pool.input, &pool, false));
    return;
  }
  /* A sum is an average times the window's size, once every window lies within the padding. */
  double count = 1;
  for (int i = 0; i < pool.window.rank; i++) {
    window_axis *axis = &pool.window.axes[i];
    if (pool.round_up || !dim_is_static(pool.positions.items[i])) {
      axis->after = dim_add(g->dims, axis->after, axis->stride - 1);
    }
    count *= (double)axis->size;
  }
  pool.round_up = false;
  value *y = apply_pool(g, OP_AVERAGE_POOL2D, power(g, op_abs(g, pool.input), p), &pool, true);
  for (int i = 0; i < pool.window.rank; i++) {
    y = op_slice_axis(g, y, 2 + i, 0, pool.positions.items[i]);
  }
  onnx_set_output(n, 0, power(g, mul_number(g, y, count), 1 / p));
}

value *reduce_space(graph *g, op_id op, value *x) {
  dim_list axes = list_range(2, x->rank);
  return op_reduce(g, op, x, LIST(axes), true);
}

static void import_global_pool(onnx_node *n) {
  value *x = onnx_ranked_input(n, 0, 2, MAX_RANK);
  onnx_set_output(n, 0, reduce_space(n->graph, (op_id)n->variant, x));
}

static void import_global_lp_pool(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_ranked_input(n, 0, 2, MAX_RANK);
  double p = (double)onnx_int_in(n, "p", 2, 1, INT32_MAX);
  onnx_set_output(n, 0, power(g, reduce_space(g, OP_REDUCE_SUM, power(g, op_abs(g, x), p)), 1 / p));
}

/* The indices count through `output_shape`, or without it the shape that the attributes give. */
static void import_max_unpool(onnx_node *n) {
  graph *g = n->graph;
  dim_table *t = g->dims;
  value *x = onnx_ranked_input(n, 0, 3, MAX_RANK), *indices = onnx_input(n, 1);
  window w = window_read_explicit(n, x->rank - 2, (int_list){0});
  dim_list shape = list_from(sizes_of(x, 0, 2));
  for (int i = 0; i < w.rank; i++) {
    const window_axis *axis = &w.axes[i];
    dim last_start = dim_mul(t, dim_sub(t, x->shape[2 + i], 1), axis->stride);
    dim padded = dim_add(t, last_start, window_extent(g, axis));
    list_add(&shape, dim_sub(t, padded, axis->before + axis->after));
  }
  if (onnx_has_input(n, 2)) {
    shape = onnx_shape_input(n, 2);
    if (!onnx_check_count(n, "output_shape", shape.count, x->rank)) return;
  }
  dim count = dim_product(t, shape.items, shape.count);
  indices = op_checked(g, merge_axes(g, indices, 0, indices->rank), NEEDS_POSITION, INTS(count));
  value_list operands =
      VALUES(op_fill(g, x->type, INTS(count), 0), indices, merge_axes(g, x, 0, x->rank));
  onnx_set_output(n, 0,
                  op_reshape(g, graph_op(g, OP_SCATTER_ELEMENTS, operands, NULL), LIST(shape)));
}

const onnx_operator onnx_pooling_operators[] = {
    {"AveragePool", import_average_pool, 1},
    {"GlobalAveragePool", import_global_pool, 1, OP_REDUCE_MEAN},
    {"GlobalLpPool", import_global_lp_pool, 2, .widen = true},
    {"GlobalMaxPool", import_global_pool, 1, OP_REDUCE_MAX},
    {"LpPool", import_lp_pool, 2, .widen = true},
    {"MaxPool", import_max_pool, 1},
    {"MaxUnpool", import_max_unpool, 9},
    {0},
};
