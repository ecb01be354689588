#include "formats/onnx/operators/window.h"

#include <inttypes.h>

/* A list attribute of `count` items from `least` up, which is also the default. */
static dim_list read_list(onnx_node *n, const char *name, int count, dim least) {
  int_list given = onnx_ints(n, name);
  if (given.count == 0 || !onnx_check_count(n, name, given.count, count)) {
    return list_filled(count, least);
  }
  for (int i = 0; i < count; i++) {
    if (given.items[i] >= least && given.items[i] <= INT32_MAX) continue;
    graph_fail(n->graph, WEFT_TYPE_ERROR, "%s has %" PRId64 ", expected %d to %d", name,
               given.items[i], (int)least, INT32_MAX);
  }
  return list_from(given);
}

window window_read(onnx_node *n, int rank, int_list sizes) {
  graph *g = n->graph;
  if (!sizes.items) onnx_require_attribute(n, "kernel_shape");
  if (graph_failed(g)) return (window){0};
  if (sizes.items && !onnx_check_count(n, "the window", sizes.count, rank)) return (window){0};
  bool declared = onnx_ints(n, "kernel_shape").count > 0;
  if (!sizes.items && !declared) onnx_check_count(n, "kernel_shape", 0, rank);
  dim_list kernel = read_list(n, "kernel_shape", rank, 1), pads = read_list(n, "pads", 2 * rank, 0);
  dim_list strides = read_list(n, "strides", rank, 1);
  dim_list dilations = read_list(n, "dilations", rank, 1);
  window w = {.rank = rank};
  const attribute_proto *mode = onnx_attribute(n, "auto_pad", ONNX_STRING);
  if (mode && *mode->string) {
    w.mode = onnx_choice(n, "auto_pad", CHOICES("NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"), 0);
  }
  if (w.mode != PAD_EXPLICIT) pads = list_filled(2 * rank, 0);
  for (int i = 0; i < rank; i++) {
    dim size = sizes.items ? sizes.items[i] : kernel.items[i];
    if (declared) size = graph_require_equal(g, kernel.items[i], size, "a size in kernel_shape");
    w.axes[i] = (window_axis){size, strides.items[i], dilations.items[i], pads.items[i],
                              pads.items[rank + i]};
  }
  return graph_failed(g) ? (window){0} : w;
}

window window_read_explicit(onnx_node *n, int rank, int_list sizes) {
  onnx_choice(n, "auto_pad", CHOICES("NOTSET"), 0);
  return window_read(n, rank, sizes);
}

dim window_extent(graph *g, const window_axis *axis) {
  dim_table *t = g->dims;
  return dim_add(t, dim_mul(t, dim_sub(t, axis->size, 1), axis->dilation), 1);
}

void window_share_padding(graph *g, window_axis *axis, auto_pad mode, dim total) {
  dim half = dim_floor_div(g->dims, total, 2), rest = dim_sub(g->dims, total, half);
  axis->before = mode == PAD_SAME_UPPER ? half : rest;
  axis->after = mode == PAD_SAME_UPPER ? rest : half;
}

void window_pad_same(graph *g, window *w, const value *x) {
  dim_table *t = g->dims;
  if (w->mode != PAD_SAME_UPPER && w->mode != PAD_SAME_LOWER) return;
  for (int i = 0; i < w->rank; i++) {
    window_axis *axis = &w->axes[i];
    dim input = x->shape[2 + i], positions = dim_ceil_div(t, input, axis->stride);
    dim last_start = dim_mul(t, dim_sub(t, positions, 1), axis->stride);
    dim total = dim_sub(t, dim_add(t, last_start, window_extent(g, axis)), input);
    window_share_padding(g, axis, w->mode, dim_max(t, total, 0));
  }
}

dim window_positions(graph *g, const window_axis *axis, dim input, bool round_up) {
  dim_table *t = g->dims;
  dim padded_start = dim_add(t, input, axis->before);
  dim slack = dim_sub(t, dim_add(t, padded_start, axis->after), window_extent(g, axis));
  if (!round_up) return dim_add(t, dim_floor_div(t, slack, axis->stride), 1);
  dim last = dim_ceil_div(t, slack, axis->stride);
  return dim_add(t, last, dim_less(t, dim_mul(t, last, axis->stride), padded_start));
}

static value *window_places(graph *g, const window_axis *axis, dim positions) {
  value *starts = index_range(g, dim_sub(g->dims, 0, axis->before), axis->stride, positions);
  return op_add(g, op_unsqueeze(g, starts, 1), index_range(g, 0, axis->dilation, axis->size));
}

value *window_spread_places(graph *g, const window *w, int index, dim positions) {
  dim_list shape = list_filled(2 * w->rank, 1);
  shape.items[index] = w->axes[index].size;
  shape.items[w->rank + index] = positions;
  value *places = op_swap_axes(g, window_places(g, &w->axes[index], positions), 0, 1);
  return op_reshape(g, places, LIST(shape));
}

window_lists window_to_lists(const window *w) {
  static const window_axis height = {.size = 1, .stride = 1, .dilation = 1};
  window_lists lists = {0};
  for (int i = w->rank == 1 ? -1 : 0; i < w->rank; i++) {
    const window_axis *axis = i < 0 ? &height : &w->axes[i];
    list_add(&lists.sizes, axis->size);
    list_add(&lists.strides, axis->stride);
    list_add(&lists.dilations, axis->dilation);
    list_extend(&lists.padding, INTS(axis->before, axis->after));
  }
  return lists;
}

value *window_add_height(graph *g, const window *w, value *x) {
  return w->rank == 1 ? op_unsqueeze(g, x, 2) : x;
}

value *window_drop_height(graph *g, const window *w, value *y) {
  return w->rank == 1 ? op_squeeze(g, y, 2) : y;
}
