/* Data movement in its plainest form. A transpose comes last in a run of views where it can, so
 * that consumers see it, and sink or cancel it. */
#include "passes/axes.h"

static value *simplify_transpose(graph *g, const node *n) {
  value *x = input_of(n, 0);
  const node *inner = value_made_by(x, OP_TRANSPOSE);
  if (inner) {
    axis_list both = axes_permute(permutation_of(inner), permutation_of(n));
    return op_transpose(g, input_of(inner, 0), as_ints(&both));
  }
  return keeps_element_order(shape_of(x), permutation_of(n)) ? x : NULL;
}

/* Rotary position tables are made as a transposed outer product, and read by every layer. */
static value *transpose_outer_product(graph *g, const node *n) {
  const node *product = private_producer(input_of(n, 0), OP_MATMUL);
  if (!product || input_of(product, 0)->shape[input_of(product, 0)->rank - 1] != 1 ||
      input_of(product, 1)->shape[input_of(product, 1)->rank - 2] != 1)
    return NULL;
  int_list permutation = permutation_of(n);
  value *sides[2];
  for (int i = 0; i < 2; i++) {
    sides[i] = op_raise_rank(g, input_of(product, i), permutation.count);
    if (graph_failed(g) || !keeps_element_order(shape_of(sides[i]), permutation)) return NULL;
  }
  return op_mul(g, op_transpose(g, sides[0], permutation), op_transpose(g, sides[1], permutation));
}

static value *merge_reshapes(graph *g, const node *n) {
  (void)g;
  value *x = input_of(n, 0);
  if (value_same_shape(x, result_of(n))) return x;
  return value_made_by(x, OP_RESHAPE) ? input_of(x->producer, 0) : NULL;
}

/* The result's axes, by where the first or else the last of their factors lies in the source. An
 * axis of size 1 stays in front, or else goes with a neighbour. */
static axis_list source_order(const shuffle *s, int rank, bool by_first) {
  axis_list keys = {rank};
  bool placed[MAX_RANK] = {false};
  for (int i = 0; i < s->places.count; i++) {
    dim axis = s->factors.to.items[i], place = s->places.items[i];
    if (!placed[axis] || (place < keys.items[axis]) == by_first) keys.items[axis] = place;
    placed[axis] = true;
  }
  for (int axis = rank - 2; axis > 0; axis--) {
    if (placed[axis] || !placed[axis + 1]) continue;
    keys.items[axis] = keys.items[axis + 1];
    placed[axis] = true;
  }
  for (int axis = 0; axis < rank; axis++)
    if (!placed[axis]) keys.items[axis] = axis == 0 ? -1 : keys.items[axis - 1];
  return axes_sorting(as_ints(&keys));
}

/* The shuffle's result, as a transpose of a value that has its axes in `order`. */
static value *shuffle_through(graph *g, const shuffle *s, int_list shape, int_list order) {
  axis_list back = axes_invert(order), stored_shape = axes_permute(shape, order);
  axis_list stored_axes = axes_permute(as_ints(&back), as_ints(&s->factors.to));
  axis_list factor_order = axes_sorting(as_ints(&stored_axes));
  axis_list inner = axes_permute(as_ints(&s->places), as_ints(&factor_order));
  value *stored = op_transpose(g, shuffle_source(g, s), as_ints(&inner));
  return op_transpose(g, op_reshape(g, stored, as_ints(&stored_shape)), as_ints(&back));
}

static bool merges_only_neighbours(const shuffle *s) {
  for (int i = 1; i < s->places.count; i++) {
    bool merged = s->factors.to.items[i] == s->factors.to.items[i - 1];
    if (merged && s->places.items[i] != s->places.items[i - 1] + 1) return false;
  }
  return true;
}

static value *reshape_before_transposing(graph *g, const node *n) {
  int_list shape = shape_of(result_of(n));
  shuffle s;
  if (!match_shuffle(g, value_made_by(input_of(n, 0), OP_TRANSPOSE), shape, &s)) return NULL;
  axis_list by_first = source_order(&s, shape.count, true);
  if (merges_only_neighbours(&s)) return shuffle_through(g, &s, shape, as_ints(&by_first));
  /* Channel and pixel shuffles have to copy, and copy channels-last images to channels-last. */
  int_list channels_last = INTS(0, 2, 3, 1);
  if (shape.count != channels_last.count || keeps_element_order(shape, channels_last)) return NULL;
  axis_list by_last = source_order(&s, shape.count, false);
  if (!same_element_order(shape, as_ints(&by_first), channels_last) &&
      !same_element_order(shape, as_ints(&by_last), channels_last))
    return NULL;
  return shuffle_through(g, &s, shape, channels_last);
}

static value *simplify_expand(graph *g, const node *n) {
  value *x = input_of(n, 0), *result = result_of(n);
  if (value_made_by(x, OP_EXPAND)) return op_expand(g, input_of(x->producer, 0), shape_of(result));
  value *raised = op_raise_rank(g, x, result->rank);
  return value_same_shape(raised, result) ? raised : NULL;
}

/* A slice, pad or tile that keeps the shape keeps every element in place. */
static value *drop_if_same_shape(graph *g, const node *n) {
  (void)g;
  return value_same_shape(input_of(n, 0), result_of(n)) ? input_of(n, 0) : NULL;
}

static value *tile_to_expand(graph *g, const node *n) {
  value *x = input_of(n, 0), *result = result_of(n);
  for (int i = 0; i < x->rank; i++)
    if (x->shape[i] != 1 && x->shape[i] != result->shape[i]) return NULL;
  return op_expand(g, x, shape_of(result));
}

static value *drop_empty_parts(graph *g, const node *n) {
  int axis = (int)((const axis_options *)n->options)->axis;
  int filled = 0;
  for (int i = 0; i < n->inputs.count; i++) filled += input_of(n, i)->shape[axis] != 0;
  if (filled == 0 || (filled == n->inputs.count && filled > 1)) return NULL;
  value_list parts = copy_inputs(g, n), kept = {0, parts.items};
  for (int i = 0; i < parts.count; i++)
    if (parts.items[i]->shape[axis] != 0) kept.items[kept.count++] = parts.items[i];
  return kept.count == 1 ? kept.items[0] : op_concat(g, kept, axis);
}

static value *gather_to_slice(graph *g, const node *n) {
  value *x = input_of(n, 0);
  int axis = (int)((const axis_options *)n->options)->axis;
  dim size = x->shape[axis];
  int64_t count = static_count(input_of(n, 1));
  const dim *indices = NULL;
  if (count == 0 || size == 0 || !fold_known_ints(g, input_of(n, 1), &indices)) return NULL;
  dim start = indices[0];
  if (!dim_is_static(start) || start < -MAX_ELEMENTS || start > MAX_ELEMENTS) return NULL;
  for (int64_t i = 1; i < count; i++)
    if (start < 0 || indices[i] != start + i || indices[i] >= dim_low(g->dims, size)) return NULL;
  dim_table *t = g->dims;
  if (start < 0) {
    start = dim_max(t, dim_add(t, size, start), 0);
  } else if (start > 0) {
    start = dim_min(t, start, dim_max(t, dim_sub(t, size, 1), 0));
  }
  return op_slice_axis(g, x, axis, start, count);
}

const rule view_rules[] = {
    RULE(OP_TRANSPOSE, simplify_transpose),
    RULE(OP_TRANSPOSE, transpose_outer_product),
    RULE(OP_RESHAPE, merge_reshapes),
    RULE(OP_RESHAPE, reshape_before_transposing),
    RULE(OP_EXPAND, simplify_expand),
    RULE(OP_SLICE, drop_if_same_shape),
    RULE(OP_PAD, drop_if_same_shape),
    RULE(OP_TILE, tile_to_expand),
    RULE(OP_CONCAT, drop_empty_parts),
    RULE(OP_GATHER, gather_to_slice),
    {0},
};
