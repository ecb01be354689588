/* Convolutions. */
#include "formats/onnx/operators/convolution.h"

#include "formats/onnx/operators/window.h"

static window filter_window(onnx_node *n, const value *x, const value *filter) {
  if (x->rank < 3 || x->rank > 5) {
    graph_fail(n->graph, WEFT_NOT_SUPPORTED_ERROR, "the input has rank %d, expected 3 to 5",
               x->rank);
  }
  return window_read(n, x->rank - 2, sizes_of(filter, 2, filter->rank));
}

value *onnx_convolve(onnx_node *n, op_id op, value *x, value *filter, value *third, value *fourth) {
  graph *g = n->graph;
  window w = filter_window(n, x, filter);
  window_pad_same(g, &w, x);
  window_lists lists = window_to_lists(&w);
  conv_options options = {LIST(lists.padding), LIST(lists.strides), LIST(lists.dilations),
                          onnx_int_in(n, "group", 1, 1, INT32_MAX)};
  value_list operands =
      VALUES(window_add_height(g, &w, x), window_add_height(g, &w, filter), third, fourth);
  if (op == OP_CONV2D && w.rank == 3) op = OP_CONV3D;
  return window_drop_height(g, &w, graph_op(g, op, operands, &options));
}

static void import_conv(onnx_node *n) {
  value *x = onnx_input(n, 0), *filter = onnx_input(n, 1), *bias = onnx_optional_input(n, 2);
  onnx_set_output(n, 0, onnx_convolve(n, OP_CONV2D, x, filter, bias, NULL));
}

/* The padding is whatever it takes to get an output of size `wanted`; it may be negative. */
static void pad_to_output(graph *g, window_axis *axis, auto_pad mode, dim input, dim extra,
                          dim wanted) {
  dim_table *t = g->dims;
  dim last_start = dim_mul(t, dim_sub(t, input, 1), axis->stride);
  dim full = dim_add(t, dim_add(t, last_start, window_extent(g, axis)), extra);
  dim total = dim_sub(t, full, wanted);
  window_share_padding(g, axis, mode, dim_max(t, total, 0));
  axis->after = dim_sub(t, total, axis->before);
}

value *onnx_convolve_transposed(onnx_node *n, value *bias, int_list pads) {
  graph *g = n->graph;
  value *x = onnx_input(n, 0), *filter = onnx_input(n, 1);
  window w = filter_window(n, x, filter);
  if (pads.items) onnx_check_count(n, "Pads", pads.count, 2 * w.rank);
  int_list extras = onnx_ints(n, "output_padding"), shape = onnx_ints(n, "output_shape");
  /* Some exporters give the batch and the channels too. */
  if (shape.count == w.rank + 2) shape = (int_list){w.rank, shape.items + 2};
  if (extras.count) onnx_check_count(n, "output_padding", extras.count, w.rank);
  if (shape.count) onnx_check_count(n, "output_shape", shape.count, w.rank);
  if (graph_failed(g)) return x;
  for (int i = 0; i < w.rank; i++) {
    window_axis *axis = &w.axes[i];
    if (pads.items && w.mode == PAD_EXPLICIT) {
      axis->before = checked_size(g, pads.items[i], "a padding");
      axis->after = checked_size(g, pads.items[w.rank + i], "a padding");
    }
    dim input = x->shape[2 + i], extra = extras.count ? extras.items[i] : 0;
    graph_require_at_least(g, extra, 0, "output_padding");
    if (shape.count || w.mode == PAD_SAME_UPPER || w.mode == PAD_SAME_LOWER) {
      dim wanted = shape.count ? shape.items[i] : dim_mul(g->dims, input, axis->stride);
      pad_to_output(g, axis, w.mode, input, extra, wanted);
    }
    axis->after = dim_sub(g->dims, axis->after, extra);
  }
  /* WebNN has no negative padding, so what it can say as output padding is said so. */
  window_lists lists = window_to_lists(&w);
  dim_list output_padding = list_filled(lists.sizes.count, 0);
  for (int i = 0; i < lists.sizes.count; i++) {
    dim *after = &lists.padding.items[2 * i + 1];
    if (!dim_is_static(*after) || *after >= 0 || *after <= -lists.strides.items[i]) continue;
    output_padding.items[i] = -*after;
    *after = 0;
  }
  conv_transpose_options options = {LIST(lists.padding), LIST(lists.strides), LIST(lists.dilations),
                                    LIST(output_padding),
                                    .groups = onnx_int_in(n, "group", 1, 1, INT32_MAX)};
  value_list operands = VALUES(window_add_height(g, &w, x), window_add_height(g, &w, filter), bias);
  op_id op = w.rank == 3 ? OP_CONV_TRANSPOSE3D : OP_CONV_TRANSPOSE2D;
  return window_drop_height(g, &w, graph_op(g, op, operands, &options));
}

static void import_conv_transpose(onnx_node *n) {
  onnx_set_output(n, 0, onnx_convolve_transposed(n, onnx_optional_input(n, 2), (int_list){0}));
}

static void import_col2im(onnx_node *n) {
  graph *g = n->graph;
  value *columns = onnx_ranked_input(n, 0, 3, 3);
  dim_list image = onnx_shape_input(n, 1), block = onnx_shape_input(n, 2);
  if (image.count > MAX_RANK / 2) {
    graph_fail(g, WEFT_NOT_SUPPORTED_ERROR, "the image has %d axes, expected at most %d",
               image.count, MAX_RANK / 2);
  }
  window w = window_read_explicit(n, image.count, LIST(block));
  if (graph_failed(g)) return;
  window_lists lists = window_to_lists(&w);
  dim_list sizes = list_filled(w.rank == 1, 1);
  list_extend(&sizes, LIST(image));
  pool_options options = {LIST(lists.sizes), LIST(lists.padding), LIST(lists.strides),
                          LIST(lists.dilations), .output_sizes = LIST(sizes)};
  onnx_set_output(n, 0,
                  window_drop_height(g, &w, graph_op(g, OP_COL2IM, VALUES(columns), &options)));
}

const onnx_operator onnx_convolution_operators[] = {
    {"Col2Im", import_col2im, 18, .widen = true},
    {"Conv", import_conv, 1},
    {"ConvTranspose", import_conv_transpose, 1},
    {0},
};
