#include "passes/cuts.h"

#include "passes/axes.h"
#include "passes/match.h"
#include "passes/quantization.h"

enum { QUERY_AXIS = 2 };

static dim axis_of(const node *n) {
  return ((const axis_options *)n->options)->axis;
}

static bool slices_axis(const node *slice, int axis) {
  const slice_options *options = slice->options;
  return options->starts.items[axis] != 0 ||
         result_of(slice)->shape[axis] != input_of(slice, 0)->shape[axis];
}

static bool match_slice(const node *n, row_choice *out_rows, int *out_axis) {
  const slice_options *options = n->options;
  int sliced = 0;
  for (int axis = 0; axis < options->starts.count; axis++) {
    if (!slices_axis(n, axis)) continue;
    sliced++;
    *out_axis = axis;
    *out_rows = (row_choice){input_of(n, 0)->shape[axis], result_of(n)->shape[axis],
                             options->starts.items[axis], options->sizes.items[axis],
                             options->strides.items[axis]};
  }
  return sliced == 1;
}

static bool match_gather(graph *g, const node *n, row_choice *out_rows, int *out_axis) {
  value *indices = input_of(n, 1);
  *out_axis = (int)axis_of(n);
  *out_rows =
      (row_choice){input_of(n, 0)->shape[*out_axis], value_count(g, indices), .indices = indices};
  const dim count = out_rows->count, length = out_rows->length;
  return count == 1 || dim_less(g->dims, count, length) == 1 ||
         (count != 0 && count != length && exact_quotient(g, length, count) != 0);
}

bool match_row_choice(graph *g, const node *n, row_choice *out_rows, int *out_axis) {
  const bool matches = n->op == OP_SLICE
                           ? match_slice(n, out_rows, out_axis)
                           : n->op == OP_GATHER && match_gather(g, n, out_rows, out_axis);
  return matches && out_rows->count != 0 && out_rows->length != 0 && out_rows->length != 1;
}

/* ---- From a result to the operands ---- */

static bool is_whole_axis(cut c) {
  return c.outer == 1 && c.inner == 1;
}

/* The operand's axis that broadcasts to the cut one, or -1 if it does not vary along that. */
static int aligned_axis(const node *n, cut c, int index) {
  const value *v = input_of(n, index);
  const int axis = v ? c.axis + v->rank - result_of(n)->rank : -1;
  return axis >= 0 && v->shape[axis] != 1 ? axis : -1;
}

static cut cut_through_batch(graph *g, const value *v, const row_choice *rows) {
  for (int axis = 0; axis < v->rank; axis++) {
    if (dim_product(g->dims, v->shape, axis + 1) == rows->length)
      return (cut){rows, axis, 1, 1, axis > 0};
  }
  return (cut){0};
}

/* The axis of `from` that holds the rows whole, which lie as far apart on both sides. */
static cut cut_before_reshape(graph *g, const value *from, const value *to, cut c) {
  if (c.spans_batch) return cut_through_batch(g, from, c.rows);
  dim_table *t = g->dims;
  dim inner = dim_mul(t, c.inner, dim_product(t, to->shape + c.axis + 1, to->rank - c.axis - 1));
  for (int axis = from->rank - 1; axis >= 0 && inner != 0 && from->shape[axis] != 0; axis--) {
    const dim outer = exact_quotient(g, from->shape[axis], dim_mul(t, c.rows->length, inner));
    if (outer != 0) return (cut){c.rows, axis, outer, inner};
    inner = exact_quotient(g, inner, from->shape[axis]);
  }
  return c.axis == 0 && is_whole_axis(c) ? cut_through_batch(g, from, c.rows) : (cut){0};
}

/* Whether the operand's elements meet the result's at the same place on the cut axis. */
static bool is_row_operand(const node *n, int index) {
  switch (n->op) {
  case OP_MATMUL:
  case OP_MATMUL_INTEGER:
    return index % 2 == 0;
  case OP_ATTENTION:
    return index == ATTENTION_QUERY || index == ATTENTION_BIAS || index == ATTENTION_KEEP;
  case OP_LAYER_NORMALIZATION:
  case OP_RMS_NORMALIZATION:
    return index == NORM_INPUT;
  default:
    return true;
  }
}

cut cut_of_operand(graph *g, const node *n, cut c, int index) {
  if (n->op == OP_RESHAPE) return cut_before_reshape(g, input_of(n, 0), result_of(n), c);
  if (n->op == OP_TRANSPOSE) {
    c.axis = (int)permutation_of(n).items[c.axis];
    return c;
  }
  c.axis = is_row_operand(n, index) ? aligned_axis(n, c, index) : -1;
  return c.axis < 0 ? (cut){0} : c;
}

/* Weights are packed whole, so only the rows of activations are worth choosing. */
static bool product_passes(const node *n, cut c) {
  const int rank = result_of(n)->rank;
  return !is_constant(input_of(n, 0)) &&
         (c.axis == rank - 2 || (c.axis < rank - 2 && aligned_axis(n, c, 1) < 0));
}

/* A causal mask can be moved, but not spread out. */
static bool attention_passes(const node *n, cut c) {
  return c.axis == QUERY_AXIS && (!((const attention_options *)n->options)->causal ||
                                  (is_whole_axis(c) && c.rows->stride == 1));
}

static bool keeps_rows_apart(graph *g, const node *n, cut c) {
  switch (n->op) {
  case OP_MATMUL:
  case OP_MATMUL_INTEGER:
    return product_passes(n, c);
  case OP_ATTENTION:
    return attention_passes(n, c);
  case OP_LAYER_NORMALIZATION:
  case OP_RMS_NORMALIZATION:
    return !ints_contain(((const layer_norm_options *)n->options)->axes, c.axis);
  case OP_SOFTMAX:
  case OP_CONCAT:
    return axis_of(n) != c.axis;
  case OP_SLICE:
    return !slices_axis(n, c.axis);
  case OP_RESHAPE:
    return cut_of_operand(g, n, c, 0).rows != NULL;
  case OP_TRANSPOSE:
  case OP_EXPAND:
    return true;
  case OP_QUANTIZE_LINEAR:
  case OP_DEQUANTIZE_LINEAR:
    return aligned_axis(n, c, 1) < 0;
  default:
    if (!is_reduction(n->op)) return op_get(n->op)->flags & OP_ELEMENTWISE;
    const reduce_options *options = n->options;
    return options->keep_dimensions && !ints_contain(options->axes, c.axis);
  }
}

/* Whether the operand has all of the result's axes up to the cut one, or varies along none. */
static bool follows_batch(const value *v, const value *result, int last) {
  bool has_all = v->rank == result->rank, has_none = true;
  for (int axis = 0; axis <= last + v->rank - result->rank; axis++) {
    has_all = has_all && v->shape[axis] == result->shape[axis];
    has_none &= v->shape[axis] == 1;
  }
  return has_all || has_none;
}

/* What more it takes for a cut that spans the batch. */
static bool keeps_items_apart(const node *n, cut c) {
  const bool multiplies = n->op == OP_MATMUL || n->op == OP_MATMUL_INTEGER;
  if (n->op == OP_RESHAPE) return true;
  if (n->op == OP_LAYER_NORMALIZATION || n->op == OP_RMS_NORMALIZATION) {
    const int_list axes = ((const layer_norm_options *)n->options)->axes;
    for (int i = 0; i < axes.count; i++) {
      if (axes.items[i] <= c.axis) return false;
    }
    return true;
  }
  if (!multiplies && !(op_get(n->op)->flags & OP_ELEMENTWISE) && n->op != OP_QUANTIZE_LINEAR &&
      n->op != OP_DEQUANTIZE_LINEAR)
    return false;
  for (int i = 0; i < n->inputs.count; i++) {
    const value *v = input_of(n, i);
    if (v && (is_row_operand(n, i) ? !follows_batch(v, result_of(n), c.axis) : v->rank > 2))
      return false;
  }
  return true;
}

bool cut_passes(graph *g, const node *n, cut c) {
  if (!node_is_pure(n) || !keeps_rows_apart(g, n, c)) return false;
  if (c.spans_batch && !keeps_items_apart(n, c)) return false;
  for (int i = 0; i < n->inputs.count; i++) {
    const value *v = input_of(n, i);
    const cut own = cut_of_operand(g, n, c, i);
    if (!own.rows) continue;
    /* Nibbles cannot be sliced everywhere, and parsing a string fails in whichever row it is. */
    if (type_bits(v->type) < 8 || v->type == WEFT_STRING) return false;
    const int rank = v->rank + (is_whole_axis(own) ? 0 : 2);
    if (rank > MAX_RANK || (c.rows->indices && rank + c.rows->indices->rank - 1 > MAX_RANK))
      return false;
  }
  return true;
}

/* ---- Building ---- */

static axis_list with_size(const value *v, int axis, dim size) {
  axis_list shape = axes_copy(shape_of(v));
  shape.items[axis] = size;
  return shape;
}

/* The shape of `v` with so many rows. */
static axis_list with_rows(graph *g, const value *v, cut c, dim rows) {
  axis_list shape = with_size(v, c.axis, dim_product(g->dims, (dim[]){c.outer, rows, c.inner}, 3));
  for (int axis = 0; c.spans_batch && axis < c.axis; axis++) shape.items[axis] = 1;
  return shape;
}

static value *choose_rows(graph *g, value *v, const row_choice *rows, int axis) {
  if (rows->indices) return op_gather(g, v, rows->indices, axis);
  axis_list starts = {v->rank}, sizes = with_size(v, axis, rows->extent);
  axis_list strides = axes_raised(NO_INTS, v->rank);
  starts.items[axis] = rows->start;
  strides.items[axis] = rows->stride;
  slice_options options = {as_ints(&starts), as_ints(&sizes), as_ints(&strides)};
  return graph_op(g, OP_SLICE, VALUES(v), &options);
}

static value *take_cut(graph *g, value *v, cut c) {
  /* A product of bytes has to find its dequantizeLinear, even if others read all of that. */
  if (is_view_of_dequantized_bytes(v) && cut_passes(g, v->producer, c))
    return cut_compute(g, v->producer, c, copy_inputs(g, v->producer));
  axis_list split = {0}, shape = with_rows(g, v, c, c.rows->count);
  if (c.spans_batch) {
    axis_list flat = with_rows(g, v, c, c.rows->length);
    v = op_reshape(g, v, as_ints(&flat));
  }
  if (is_whole_axis(c)) return op_reshape(g, choose_rows(g, v, c.rows, c.axis), as_ints(&shape));
  for (int axis = 0; axis < v->rank; axis++) {
    if (axis == c.axis) split.items[split.count++] = c.outer;
    if (axis == c.axis) split.items[split.count++] = c.rows->length;
    split.items[split.count++] = axis == c.axis ? c.inner : v->shape[axis];
  }
  value *chosen = choose_rows(g, op_reshape(g, v, as_ints(&split)), c.rows, c.axis + 1);
  return op_reshape(g, chosen, as_ints(&shape));
}

static value *apply_to_cuts(graph *g, const node *n, cut c, value_list inputs, int_list shape) {
  if (n->op == OP_RESHAPE) return inputs.items[0];
  if (n->op == OP_EXPAND) return op_expand(g, inputs.items[0], shape);
  if (n->op == OP_SLICE) {
    slice_options options = *(const slice_options *)n->options;
    axis_list sizes = axes_copy(options.sizes);
    sizes.items[c.axis] = shape.items[c.axis];
    options.sizes = as_ints(&sizes);
    return graph_op(g, OP_SLICE, inputs, &options);
  }
  if (n->op != OP_ATTENTION) return graph_op(g, n->op, inputs, n->options);
  attention_options options = *(const attention_options *)n->options;
  if (options.causal)
    options.causal_offset = dim_add(g->dims, options.causal_offset, c.rows->start);
  return graph_op(g, OP_ATTENTION, inputs, &options);
}

value *cut_compute(graph *g, const node *n, cut c, value_list inputs) {
  const value *result = result_of(n);
  for (int i = 0; i < inputs.count; i++) {
    value *v = inputs.items[i];
    const cut own = cut_of_operand(g, n, c, i);
    if (!own.rows || v != input_of(n, i)) continue;
    if (!cut_fits(g, v, own)) {
      axis_list repeated = with_size(v, own.axis, result->shape[c.axis]);
      v = op_expand(g, v, as_ints(&repeated));
    }
    if (!graph_failed(g)) inputs.items[i] = take_cut(g, v, own);
  }
  if (graph_failed(g)) return result_of(n);
  axis_list shape = with_rows(g, result, c, c.rows->count);
  const char *label = g->label;
  g->label = n->label;
  value *part = apply_to_cuts(g, n, c, inputs, as_ints(&shape));
  g->label = label;
  return op_reshape(g, part, as_ints(&shape));
}

bool cut_fits(graph *g, const value *v, cut c) {
  if (c.spans_batch) return dim_product(g->dims, v->shape, c.axis + 1) == c.rows->length;
  return v->shape[c.axis] == dim_product(g->dims, (dim[]){c.outer, c.rows->length, c.inner}, 3);
}
