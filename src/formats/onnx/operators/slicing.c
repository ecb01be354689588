/* Operators that cut, join and pad. */
#include "base/integer.h"
#include "formats/onnx/operators/compose.h"
#include "formats/onnx/spellings.h"

/* The axes that an operator's lists apply to: those given, or else the first `count`. */
static dim_list listed_axes(onnx_node *n, int_list given, int count, int rank) {
  dim_list first = list_range(0, count);
  return list_from(onnx_axes(n, given.items ? given : LIST(first), rank));
}

/* An index that counts from the end if it is negative, clamped to [low, size + shift]. */
static dim clamped_index(dim_table *t, dim index, dim size, dim low, dim shift) {
  dim high = dim_add(t, size, shift);
  if (dim_is_static(index) && index >= MAX_ELEMENTS) return high;
  if (dim_is_static(index) && index <= -MAX_ELEMENTS) return dim_min(t, low, high);
  dim negative = dim_less(t, index, 0);
  if (negative != 0) {
    /* A sentinel such as INT64_MIN would overflow a sum. */
    dim back = dim_max(t, dim_min(t, index, -1), -MAX_ELEMENTS - 1);
    dim from_end = dim_max(t, dim_add(t, back, size), low);
    index = dim_select(t, negative, from_end, dim_max(t, index, 0));
  }
  return dim_min(t, index, high);
}

/* Forwards, or after a reversal, the first element to take and the extent from there. */
static void slice_bounds(dim_table *t, dim size, dim start, dim end, bool backward, dim *out_start,
                         dim *out_extent) {
  if (backward) {
    start = clamped_index(t, start, size, 0, -1);
    end = clamped_index(t, end, size, -1, -1);
    *out_start = dim_sub(t, dim_sub(t, size, 1), start);
    *out_extent = dim_max(t, dim_sub(t, start, end), 0);
  } else {
    /* The bounds of a size do not always show that it is not negative, so this says so. */
    if (end != size) end = clamped_index(t, end, size, 0, 0);
    *out_start = start == 0 ? 0 : clamped_index(t, start, size, 0, 0);
    *out_extent = start == 0 ? end : dim_max(t, dim_sub(t, end, *out_start), 0);
  }
}

static void import_slice(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_input(n, 0);
  bool as_inputs = n->opset >= 10;
  int_list given_axes = onnx_axes_argument(n, 3, 10);
  int_list steps = as_inputs ? onnx_known_ints(n, 4) : (int_list){0};
  int_list starts = as_inputs ? onnx_sizes(n, 1) : onnx_ints(n, "starts");
  int_list ends = as_inputs ? onnx_sizes(n, 2) : onnx_ints(n, "ends");
  if (!starts.items) graph_fail(g, WEFT_DATA_ERROR, "starts is missing");
  dim_list axes = listed_axes(n, given_axes, starts.count, x->rank);
  onnx_check_count(n, "axes", axes.count, starts.count);
  if (steps.items) onnx_check_count(n, "steps", steps.count, starts.count);
  if (!onnx_check_count(n, "ends", ends.count, starts.count)) return;

  dim_list firsts = list_filled(x->rank, 0), extents = list_from(shape_of(x));
  dim_list strides = list_filled(x->rank, 1), reversed = {0};
  bool whole = true;
  for (int i = 0; i < axes.count; i++) {
    dim axis = axes.items[i];
    int64_t step = steps.items ? clamp_i64(steps.items[i], -INT32_MAX, INT32_MAX) : 1;
    if (step == 0) graph_fail(g, WEFT_TYPE_ERROR, "a step is 0");
    if (step < 0) list_add(&reversed, axis);
    strides.items[axis] = step < 0 ? -step : step;
    slice_bounds(g->dims, x->shape[axis], starts.items[i], ends.items[i], step < 0,
                 &firsts.items[axis], &extents.items[axis]);
    whole = whole && strides.items[axis] == 1 && extents.items[axis] == x->shape[axis];
  }
  if (reversed.count) x = graph_op(g, OP_REVERSE, VALUES(x), &(reverse_options){LIST(reversed)});
  slice_options options = {LIST(firsts), LIST(extents), LIST(strides)};
  onnx_set_output(n, 0, whole ? x : graph_op(g, OP_SLICE, VALUES(x), &options));
}

/* Equal parts, of which the last ones are shorter if `size` does not divide. */
static int_list even_parts(onnx_node *n, dim size, int count) {
  dim_table *t = n->graph->dims;
  dim *parts = onnx_alloc(n, count, sizeof(dim));
  if (!parts) return (int_list){0};
  bool ragged = n->opset >= 18;
  dim part = ragged ? dim_ceil_div(t, size, count) : dim_floor_div(t, size, count);
  for (int i = 0; i < count; i++) {
    dim left = dim_max(t, dim_sub(t, size, dim_mul(t, part, i)), 0);
    parts[i] = ragged && i > 0 ? dim_min(t, part, left) : part;
  }
  return (int_list){count, parts};
}

static void import_split(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_input(n, 0);
  int axis = onnx_axis(n, onnx_int(n, "axis", 0), x->rank), count = n->proto->outputs.count;
  int_list parts = n->opset >= 13 ? onnx_sizes(n, 1) : onnx_ints(n, "split");
  graph_require_equal(g, count, onnx_int(n, "num_outputs", count), "the number of outputs");
  if (count == 0) return;
  if (parts.count == 0) parts = even_parts(n, x->shape[axis], count);
  if (!onnx_check_count(n, "split", parts.count, count)) return;
  value_list pieces = graph_apply(g, OP_SPLIT, VALUES(x), &(split_options){parts, axis});
  for (int i = 0; i < pieces.count; i++) onnx_set_output(n, i, pieces.items[i]);
}

static void import_concat(onnx_node *n) {
  graph *g = n->graph;
  value_list parts = onnx_inputs(n);
  int64_t axis = onnx_required_int(n, "axis");
  if (graph_failed(g)) return;
  /* PyTorch lets an empty tensor join whatever its other sizes are, and exports it so. */
  value *first = parts.items[0];
  int kept = 0;
  for (int i = 0; i < parts.count; i++) {
    value *part = parts.items[i];
    bool adds_nothing =
        part->rank == 1 ? part->shape[0] == 0 : part->shape[onnx_axis(n, axis, part->rank)] == 0;
    if (!adds_nothing || part->type != first->type) parts.items[kept++] = part;
  }
  parts.count = kept;
  if (kept > 0) first = parts.items[0];
  int along = onnx_axis(n, axis, first->rank);
  onnx_set_output(n, 0, kept > 1 ? op_concat(g, parts, along) : first);
}

/* A constant padding may take off more than there is at one end, and the rest then comes off what
 * the other end adds. This gives paddings with the same result that take off only what there is. */
static void limit_cropping(graph *g, dim size, dim *before, dim *after) {
  dim_table *t = g->dims;
  const bool crops = dim_low(t, *before) < 0 || dim_low(t, *after) < 0;
  if (!crops || (dim_high(t, *before) <= 0 && dim_high(t, *after) <= 0)) return;
  const dim growth = dim_add(t, *before, *after);
  const dim total = checked_size(g, dim_add(t, size, growth), "a size after cropping");
  *before = dim_min(t, dim_max(t, *before, dim_sub(t, 0, size)), total);
  *after = dim_sub(t, growth, *before);
}

/* Takes off what negative paddings call for, and leaves those at 0. */
static value *crop(graph *g, value *x, dim_list *before, dim_list *after) {
  dim_table *t = g->dims;
  for (int axis = 0; axis < x->rank; axis++) {
    dim front = dim_max(t, dim_sub(t, 0, before->items[axis]), 0);
    dim back = dim_max(t, dim_sub(t, 0, after->items[axis]), 0);
    dim left = dim_sub(t, x->shape[axis], dim_add(t, front, back));
    before->items[axis] = dim_max(t, before->items[axis], 0);
    after->items[axis] = dim_max(t, after->items[axis], 0);
    if (front == 0 && back == 0) continue;
    x = op_slice_axis(g, x, axis, front, checked_size(g, left, "a size after cropping"));
  }
  return x;
}

/* `fill` is a scalar of the type of `x`. */
static value *pad(graph *g, value *x, dim_list before, dim_list after, pad_mode mode, value *fill) {
  x = crop(g, x, &before, &after);
  bool grows = false;
  for (int i = 0; i < x->rank; i++) grows = grows || before.items[i] != 0 || after.items[i] != 0;
  if (!grows) return x;
  pad_options options = {LIST(before), LIST(after), mode, SIGNED_NUMBER(0)};
  if (value_has_numbers(fill)) options.value = element_number(fill->type, fill->data, 0);
  value *y = graph_op(g, OP_PAD, VALUES(x), &options);
  if (fill->data || mode != PAD_CONSTANT) return y;
  value *inside = graph_op(g, OP_PAD, VALUES(op_fill(g, WEFT_BOOL, shape_of(x), 1)), &options);
  return op_where(g, inside, y, fill);
}

static void import_pad(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_input(n, 0), *fill = onnx_optional_input(n, 2);
  dim_list axes = listed_axes(n, onnx_known_ints(n, 3), x->rank, x->rank);
  int_list pads = n->opset >= 11 ? onnx_sizes(n, 1) : onnx_ints(n, "pads");
  pad_mode mode = onnx_choice(n, "mode", onnx_pad_modes, 0);
  if (fill && value_count(g, fill) != 0) {
    fill = op_cast(g, op_reshape(g, fill, NO_INTS), x->type);
  } else {
    fill = scalar_like(g, x, n->opset < 11 ? onnx_real(n, "value", 0) : 0);
  }
  if (!onnx_check_count(n, "pads", pads.count, 2 * axes.count)) return;
  dim_list before = list_filled(x->rank, 0), after = before;
  for (int i = 0; i < axes.count; i++) {
    before.items[axes.items[i]] = pads.items[i];
    after.items[axes.items[i]] = pads.items[axes.count + i];
  }
  for (int i = 0; mode == PAD_CONSTANT && i < x->rank; i++) {
    limit_cropping(g, x->shape[i], &before.items[i], &after.items[i]);
  }
  onnx_set_output(n, 0, pad(g, x, before, after, mode, fill));
}

/* An odd difference puts the extra element at the end, whether it is cropped or padded. */
static void import_center_crop_pad(onnx_node *n) {
  graph *g = n->graph;
  dim_table *t = g->dims;
  value *x = onnx_input(n, 0);
  dim_list axes = listed_axes(n, onnx_ints(n, "axes"), x->rank, x->rank);
  dim_list sizes = onnx_shape_input(n, 1), before = list_filled(x->rank, 0), after = before;
  if (!onnx_check_count(n, "shape", sizes.count, axes.count)) return;
  for (int i = 0; i < axes.count; i++) {
    dim axis = axes.items[i], growth = dim_sub(t, sizes.items[i], x->shape[axis]);
    before.items[axis] = dim_floor_div(t, dim_add(t, growth, dim_less(t, growth, 0)), 2);
    after.items[axis] = dim_sub(t, growth, before.items[axis]);
  }
  onnx_set_output(n, 0, pad(g, x, before, after, PAD_CONSTANT, scalar_like(g, x, 0)));
}

static void import_trilu(onnx_node *n) {
  value *x = onnx_input(n, 0);
  dim_table *t = n->graph->dims;
  dim diagonal = dim_min(t, dim_max(t, onnx_size(n, 1, 0), -INT32_MAX), INT32_MAX);
  triangular_options options = {onnx_flag(n, "upper", true), diagonal};
  onnx_set_output(n, 0, graph_op(n->graph, OP_TRIANGULAR, VALUES(x), &options));
}

const onnx_operator onnx_slicing_operators[] = {
    {"CenterCropPad", import_center_crop_pad, 18},
    {"Concat", import_concat, 4},
    {"Pad", import_pad, 2},
    {"Slice", import_slice, 1},
    {"Split", import_split, 2},
    {"Trilu", import_trilu, 14},
    {0},
};
