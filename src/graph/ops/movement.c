#include "graph/ops/movement.h"

#include <string.h>

#include "base/integer.h"
#include "graph/compose.h"
#include "graph/ops/rules.h"

/* Adds an output of the first operand's type and rank. */
static void add_output(graph *g, node *n, const dim *shape) {
  node_add_output(g, n, n->inputs.items[0]->type, n->inputs.items[0]->rank, shape);
}

/* `list` has a size, which may be 0, for each axis of the first operand. */
static bool check_per_axis(graph *g, const node *n, const char *name, int_list list) {
  return rule_length(g, name, list, n->inputs.items[0]->rank) &&
         rule_items(g, name, list, 0, MAX_ELEMENTS);
}

static bool check_new_shape(graph *g, int_list shape) {
  return rule_range(g, "the length of newShape", shape.count, 0, MAX_RANK) &&
         rule_items(g, "newShape", shape, 0, MAX_ELEMENTS);
}

static void infer_reshape(graph *g, node *n) {
  const value *input = n->inputs.items[0];
  shape_options *options = n->options;
  if (!rule_default_list(g, &options->shape, 0, 0, 0)) return;
  int_list shape = options->shape;
  if (!check_new_shape(g, shape)) return;
  graph_require_equal(g, dim_product(g->dims, shape.items, shape.count), value_count(g, input),
                      "the element count of newShape");
  node_add_output(g, n, input->type, shape.count, shape.items);
}

static void infer_expand(graph *g, node *n) {
  shape_options *options = n->options;
  if (!rule_default_list(g, &options->shape, 0, 0, 0)) return;
  int_list shape = options->shape;
  if (check_new_shape(g, shape) && rule_broadcasts_to(g, n, 0, shape))
    node_add_output(g, n, n->inputs.items[0]->type, shape.count, shape.items);
}

static void infer_transpose(graph *g, node *n) {
  const value *input = n->inputs.items[0];
  int_list *permutation = &((transpose_options *)n->options)->permutation;
  if (!rule_default_list(g, permutation, input->rank, input->rank - 1, -1) ||
      !rule_length(g, "permutation", *permutation, input->rank) ||
      !rule_axes(g, "permutation", *permutation, input->rank, NULL))
    return;
  dim shape[MAX_RANK];
  for (int i = 0; i < input->rank; i++) shape[i] = input->shape[permutation->items[i]];
  add_output(g, n, shape);
}

/* Whether two parts have different fixed sizes on axis `i`, leaving out those known to be empty. */
static bool fixed_sizes_differ(value_list parts, int axis, int i) {
  dim seen = -1;
  for (int k = 0; k < parts.count; k++) {
    const dim *shape = parts.items[k]->shape;
    if (shape[axis] == 0 || !dim_is_static(shape[i])) continue;
    if (seen >= 0 && shape[i] != seen) return true;
    seen = shape[i];
  }
  return false;
}

/* Whether `part` could be new rows for a cache: those are computed by weights, which fix a size. */
static bool may_be_new_rows(const value *part, int axis) {
  for (int i = 0; part->producer && i < part->rank; i++) {
    if (i != axis && dim_is_static(part->shape[i])) return true;
  }
  return false;
}

/* A concatenation's size on axis `i`, which is not the one that it joins along. A part that adds
 * nothing may have any size there, and the result takes its size from another. A fixed size
 * that no other contradicts is kept, since kernels are chosen by such sizes. */
static dim size_off_axis(graph *g, value_list parts, int axis, int i) {
  static const char what[] = "an input's size off the axis";
  dim_table *t = g->dims;
  const value *last = parts.items[parts.count - 1];
  dim size = last->shape[i];
  const bool keeps_fixed = !fixed_sizes_differ(parts, axis, i);
  bool is_sure = false, last_is_oldest = keeps_fixed;
  for (int k = 0; k < parts.count; k++) {
    const value *part = parts.items[k];
    last_is_oldest &= last->shape[i] <= part->shape[i];
    if (!(keeps_fixed && dim_is_static(part->shape[i])) && dim_low(t, part->shape[axis]) <= 0)
      continue;
    if (part->shape[axis] == 0) continue;
    size = is_sure ? graph_require_equal(g, part->shape[i], size, what) : part->shape[i];
    is_sure = true;
  }
  /* Rows that are computed and put after a cache keep their own size, so that it stays provably
   * that of the values which they came from. */
  is_sure |= last_is_oldest && may_be_new_rows(last, axis);
  for (int k = parts.count - 2; k >= 0 && !is_sure; k--) {
    size = dim_select(t, parts.items[k]->shape[axis], parts.items[k]->shape[i], size);
  }
  for (int k = 0; k < parts.count; k++) {
    const value *part = parts.items[k];
    graph_require_equal(g, dim_select(t, part->shape[axis], part->shape[i], size), size, what);
  }
  return size;
}

static void infer_concat(graph *g, node *n) {
  if (!rule_range(g, "the number of inputs", n->inputs.count, 1, INT32_MAX)) return;
  const value *first = n->inputs.items[0];
  dim axis = ((const axis_options *)n->options)->axis;
  if (!rule_axis(g, axis, first->rank)) return;
  dim shape[MAX_RANK];
  memcpy(shape, first->shape, sizeof shape);
  for (int k = 1; k < n->inputs.count; k++) {
    const value *part = n->inputs.items[k];
    if (part->rank != first->rank) {
      graph_fail(g, WEFT_TYPE_ERROR, "inputs[%d] has rank %d, expected %d", k, part->rank,
                 first->rank);
      return;
    }
    shape[axis] = dim_add(g->dims, shape[axis], part->shape[axis]);
  }
  for (int i = 0; i < first->rank; i++) {
    if (i != axis) shape[i] = size_off_axis(g, n->inputs, (int)axis, i);
  }
  add_output(g, n, shape);
}

static void infer_slice(graph *g, node *n) {
  const value *input = n->inputs.items[0];
  slice_options *options = n->options;
  if (!check_per_axis(g, n, "starts", options->starts) ||
      !check_per_axis(g, n, "sizes", options->sizes) ||
      !rule_default_list(g, &options->strides, input->rank, 1, 0) ||
      !rule_length(g, "strides", options->strides, input->rank) ||
      !rule_items(g, "strides", options->strides, 1, INT64_MAX))
    return;
  dim shape[MAX_RANK], strides[MAX_RANK];
  for (int i = 0; i < input->rank; i++) {
    dim size = options->sizes.items[i];
    graph_require_at_least(g, input->shape[i], dim_add(g->dims, options->starts.items[i], size),
                           "the input's size on a sliced axis");
    /* Any stride past the extent takes one element, and a huge one would overflow an offset. */
    strides[i] =
        min_i64(options->strides.items[i], clamp_i64(dim_high(g->dims, size), 1, MAX_ELEMENTS));
    shape[i] = dim_ceil_div(g->dims, size, strides[i]);
  }
  options->strides = rule_copy_list(g, (int_list){input->rank, strides});
  add_output(g, n, shape);
}

static void infer_split(graph *g, node *n) {
  const value *input = n->inputs.items[0];
  const split_options *options = n->options;
  int_list splits = options->splits;
  if (!rule_axis(g, options->axis, input->rank) ||
      !rule_range(g, "the length of splits", splits.count, 1, INT32_MAX) ||
      !rule_items(g, "splits", splits, 0, MAX_ELEMENTS))
    return;
  dim total = 0, shape[MAX_RANK];
  for (int i = 0; i < splits.count; i++) total = dim_add(g->dims, total, splits.items[i]);
  graph_require_equal(g, total, input->shape[options->axis], "the sum of splits");
  memcpy(shape, input->shape, sizeof shape);
  for (int i = 0; i < splits.count; i++) {
    shape[options->axis] = splits.items[i];
    add_output(g, n, shape);
  }
}

static void infer_pad(graph *g, node *n) {
  const value *input = n->inputs.items[0];
  const pad_options *options = n->options;
  if (!check_per_axis(g, n, "beginningPadding", options->beginning) ||
      !check_per_axis(g, n, "endingPadding", options->ending))
    return;
  dim shape[MAX_RANK];
  for (int i = 0; i < input->rank; i++) {
    dim added = dim_add(g->dims, options->beginning.items[i], options->ending.items[i]);
    if (options->mode != PAD_CONSTANT)
      graph_require_at_least(g, input->shape[i], dim_min(g->dims, added, 1),
                             "the size of a padded axis");
    shape[i] = dim_add(g->dims, input->shape[i], added);
  }
  add_output(g, n, shape);
}

static void check_pad(graph *g, const node *n) {
  const value *input = n->inputs.items[0];
  const pad_options *options = n->options;
  if (options->mode != PAD_REFLECTION) return;
  for (int i = 0; i < input->rank; i++) {
    dim widest = dim_max(g->dims, options->beginning.items[i], options->ending.items[i]);
    graph_require_at_least(g, input->shape[i], dim_add(g->dims, widest, 1),
                           "the size of an axis that is padded by reflection");
  }
}

static void infer_reverse(graph *g, node *n) {
  int rank = n->inputs.items[0]->rank;
  int_list *axes = &((reverse_options *)n->options)->axes;
  if (rule_default_list(g, axes, rank, 0, 1) && rule_axes(g, "axes", *axes, rank, NULL))
    rule_same_as_input(g, n);
}

static void infer_tile(graph *g, node *n) {
  const value *input = n->inputs.items[0];
  int_list repetitions = ((const tile_options *)n->options)->repetitions;
  if (!check_per_axis(g, n, "repetitions", repetitions)) return;
  dim shape[MAX_RANK];
  for (int i = 0; i < input->rank; i++)
    shape[i] = dim_mul(g->dims, input->shape[i], repetitions.items[i]);
  add_output(g, n, shape);
}

static void infer_triangular(graph *g, node *n) {
  triangular_options *options = n->options;
  options->diagonal = rule_bounded_offset(options->diagonal);
  rule_same_as_input(g, n);
}

static const operand_def any_input[] = {{"input", TYPES_MOVABLE, ANY_RANK}, {0}};
static const operand_def any_output[] = {{"output", TYPES_MOVABLE, ANY_RANK}, {0}};
static const option_def new_shape[] = {
    {"newShape", OPTION_INTS, offsetof(shape_options, shape), POSITIONAL_SYMBOLIC}, {0}};

const op_def movement_ops[] = {
    {OP_RESHAPE, "reshape", any_input, new_shape, sizeof(shape_options), infer_reshape,
     OP_MOVES_DATA, any_output},
    {OP_EXPAND, "expand", any_input, new_shape, sizeof(shape_options), infer_expand, OP_MOVES_DATA,
     any_output},
    {OP_TRANSPOSE, "transpose", any_input,
     OPTIONS({"permutation", OPTION_INTS, offsetof(transpose_options, permutation)}),
     sizeof(transpose_options), infer_transpose, OP_MOVES_DATA, any_output},
    {OP_CONCAT, "concat",
     OPERANDS({"inputs", TYPES_MOVABLE, RANK_FROM(1), OPERAND_VARIADIC | OPERAND_SAME_TYPE}),
     OPTIONS({"axis", OPTION_INT, offsetof(axis_options, axis), OPTION_POSITIONAL}),
     sizeof(axis_options), infer_concat, OP_MOVES_DATA, ONE_OUTPUT(TYPES_MOVABLE, RANK_FROM(1))},
    {OP_SLICE, "slice", any_input,
     OPTIONS({"starts", OPTION_INTS, offsetof(slice_options, starts), POSITIONAL_SYMBOLIC},
             {"sizes", OPTION_INTS, offsetof(slice_options, sizes), POSITIONAL_SYMBOLIC},
             {"strides", OPTION_INTS, offsetof(slice_options, strides)}),
     sizeof(slice_options), infer_slice, OP_MOVES_DATA, any_output},
    {OP_SPLIT, "split", ONE_INPUT(TYPES_MOVABLE, RANK_FROM(1)),
     OPTIONS({"splits", OPTION_INTS, offsetof(split_options, splits), POSITIONAL_SYMBOLIC},
             {"axis", OPTION_INT, offsetof(split_options, axis)}),
     sizeof(split_options), infer_split, OP_MOVES_DATA | OP_RETURNS_LIST,
     OPERANDS({"outputs", TYPES_MOVABLE, RANK_FROM(1), OPERAND_VARIADIC})},
    {OP_PAD, "pad", ONE_INPUT(TYPES_ANY, ANY_RANK),
     OPTIONS(
         {"beginningPadding", OPTION_INTS, offsetof(pad_options, beginning), POSITIONAL_SYMBOLIC},
         {"endingPadding", OPTION_INTS, offsetof(pad_options, ending), POSITIONAL_SYMBOLIC},
         {"mode", OPTION_ENUM, offsetof(pad_options, mode), 0, PAD_CONSTANT,
          CHOICES("constant", "edge", "reflection", "wrap"), PAD_WRAP},
         {"value", OPTION_NUMBER, offsetof(pad_options, value)}),
     sizeof(pad_options), infer_pad, 0, ONE_OUTPUT(TYPES_ANY, ANY_RANK), check_pad},
    {OP_REVERSE, "reverse", any_input,
     OPTIONS({"axes", OPTION_INTS, offsetof(reverse_options, axes)}), sizeof(reverse_options),
     infer_reverse, OP_MOVES_DATA, any_output},
    {OP_TILE, "tile", any_input,
     OPTIONS(
         {"repetitions", OPTION_INTS, offsetof(tile_options, repetitions), POSITIONAL_SYMBOLIC}),
     sizeof(tile_options), infer_tile, OP_MOVES_DATA, any_output},
    {OP_TRIANGULAR, "triangular", ONE_INPUT(TYPES_ANY, RANK_FROM(2)),
     OPTIONS({"upper", OPTION_BOOL, offsetof(triangular_options, upper), 0, true},
             {"diagonal", OPTION_INT, offsetof(triangular_options, diagonal),
              OPTION_SIGNED | OPTION_SYMBOLIC}),
     sizeof(triangular_options), infer_triangular, 0, ONE_OUTPUT(TYPES_ANY, RANK_FROM(2))},
    {0},
};
