/* Transposes and reshapes move past their consumers, until they cancel or a back end reads through
 * them. That keeps images channels-last, and puts arithmetic next to the product that feeds it. */
#include "passes/axes.h"
#include "passes/match.h"

/* ---- Nodes with operands that line up ---- */

/* Whether `v` is not repeated along any axis of `result`, as far as can be known. */
static bool spans(const value *v, const value *result) {
  for (int i = 0; i < result->rank && v->rank == result->rank; i++)
    if (v->shape[i] == 1 && result->shape[i] != 1) return false;
  return v->rank == result->rank;
}

static bool all_inputs_constant(const node *n) {
  for (int i = 0; i < n->inputs.count; i++)
    if (input_of(n, i) && !is_constant(input_of(n, i))) return false;
  return true;
}

/* The node with this operator that makes input `index`. A view of weights counts only where there
 * are no activations, whose layout matters more. */
static const node *leading_view(const node *n, int index, op_id op) {
  const value *v = input_of(n, index);
  const node *view = value_made_by(v, op);
  return view && (!is_constant(v) || all_inputs_constant(n)) ? view : NULL;
}

/* Whether undoing the transpose `lead` on another operand costs nothing. */
static bool follows_freely(const node *lead, const value *operand, const value *result) {
  int_list permutation = permutation_of(lead);
  axis_list back = axes_invert(permutation), shape = {result->rank};
  for (int i = 0, own = operand->rank - result->rank; i < result->rank; i++, own++)
    shape.items[i] = own < 0 ? 1 : operand->shape[own];
  if (is_constant(operand) || keeps_element_order(as_ints(&shape), as_ints(&back))) return true;
  const node *transpose = value_made_by(operand, OP_TRANSPOSE);
  if (!transpose || operand->rank != result->rank)
    return !spans(operand, result) && permutation.items[result->rank - 1] == result->rank - 1;
  axis_list own_back = axes_invert(permutation_of(transpose));
  return same_element_order(as_ints(&shape), as_ints(&own_back), as_ints(&back));
}

/* The transposed operand that the node's other operands should follow. Where layouts meet, one has
 * to be copied, and channels-last wins. */
static const node *find_lead(const node *n) {
  const value *result = result_of(n);
  const node *first = NULL;
  for (int i = 0; i < n->inputs.count; i++) {
    const node *transpose = leading_view(n, i, OP_TRANSPOSE);
    if (!transpose || (n->op != OP_CONCAT && !spans(input_of(n, i), result))) continue;
    if (moves_channels_first(transpose)) return transpose;
    if (!first) first = transpose;
  }
  for (int i = 0; first && i < n->inputs.count; i++) {
    const value *v = input_of(n, i);
    if (v && !follows_freely(first, v, result)) return NULL;
  }
  return first;
}

static value *transpose_afterwards(graph *g, const node *n) {
  const node *lead = find_lead(n);
  if (!lead) return NULL;
  int_list permutation = permutation_of(lead);
  axis_list back = axes_invert(permutation);
  value_list inputs = copy_inputs(g, n);
  for (int i = 0; i < inputs.count; i++) {
    value *v = inputs.items[i];
    if (v && v->rank > 0)
      inputs.items[i] = op_transpose(g, op_raise_rank(g, v, back.count), as_ints(&back));
  }
  const void *options = n->options;
  axis_options along = {0};
  if (n->op == OP_CONCAT) {
    along.axis = permutation.items[((const axis_options *)options)->axis];
    options = &along;
  }
  return op_transpose(g, graph_op(g, n->op, inputs, options), permutation);
}

/* A full-size operand is reshaped only to let the node run on the tiles of the lead's producer. */
static bool follows_reshape(const node *lead, const value *operand) {
  const value *source = input_of(lead, 0);
  if (is_constant(operand) || !spans(operand, result_of(lead))) return true;
  const node *reshape = value_made_by(operand, OP_RESHAPE);
  if (reshape && value_same_shape(input_of(reshape, 0), source)) return true;
  return result_of(lead)->uses == 1 && source->uses == 1 && source->producer &&
         !(op_get(source->producer->op)->flags & OP_MOVES_DATA) &&
         !value_made_by(operand, OP_TRANSPOSE);
}

static value *apply_before_reshape(graph *g, const node *n, const node *lead) {
  const value *source = input_of(lead, 0);
  value_list inputs = copy_inputs(g, n);
  for (int i = 0; i < inputs.count; i++) {
    value *v = inputs.items[i];
    if (!v) continue;
    /* Quantisation parameters have the input's rank, and blocks, which are no broadcast. */
    bool is_parameter = i > 0 && !(op_get(n->op)->flags & OP_ELEMENTWISE);
    if (is_parameter ? static_count(v) != 1 : !follows_reshape(lead, v)) return NULL;
    v = reshape_operand(g, v, shape_of(result_of(n)), shape_of(source), false);
    if (!v) return NULL;
    inputs.items[i] = op_get(n->op)->flags & OP_ELEMENTWISE ? v : op_raise_rank(g, v, source->rank);
  }
  return graph_op(g, n->op, inputs, n->options);
}

static value *reshape_afterwards(graph *g, const node *n) {
  for (int i = 0; i < n->inputs.count; i++) {
    const node *lead = leading_view(n, i, OP_RESHAPE);
    if (!lead || !value_same_shape(input_of(n, i), result_of(n))) continue;
    value *result = apply_before_reshape(g, n, lead);
    if (result) return result;
  }
  return NULL;
}

/* ---- Nodes whose options name axes ---- */

typedef struct {
  value *source;
  int_list permutation;
  axis_list back;
  bool is_image; /* the source is channels-last */
} transposition;

static bool match_transposed_input(const node *n, transposition *out) {
  const node *transpose = value_made_by(input_of(n, 0), OP_TRANSPOSE);
  if (!transpose) return false;
  *out = (transposition){input_of(transpose, 0), permutation_of(transpose),
                         axes_invert(permutation_of(transpose)), moves_channels_first(transpose)};
  return true;
}

/* A list with an item for each axis, in the source's order. */
static axis_list for_source(const transposition *t, int_list items) {
  return axes_permute(items, as_ints(&t->back));
}

static value *apply_before(graph *g, const node *n, const transposition *t, const void *options) {
  return op_transpose(g, apply_to(g, n, t->source, options), t->permutation);
}

static value *slice_first(graph *g, const node *n) {
  transposition t;
  if (!match_transposed_input(n, &t)) return NULL;
  const slice_options *old = n->options;
  axis_list starts = for_source(&t, old->starts), sizes = for_source(&t, old->sizes);
  axis_list strides = for_source(&t, old->strides);
  slice_options options = {as_ints(&starts), as_ints(&sizes), as_ints(&strides)};
  return apply_before(g, n, &t, &options);
}

static value *reverse_first(graph *g, const node *n) {
  transposition t;
  if (!match_transposed_input(n, &t)) return NULL;
  axis_list axes = axes_permute(t.permutation, ((const reverse_options *)n->options)->axes);
  return apply_before(g, n, &t, &(reverse_options){as_ints(&axes)});
}

static value *pad_first(graph *g, const node *n) {
  transposition t;
  if (!match_transposed_input(n, &t) || !t.is_image) return NULL;
  pad_options options = *(const pad_options *)n->options;
  axis_list beginning = for_source(&t, options.beginning), ending = for_source(&t, options.ending);
  options.beginning = as_ints(&beginning);
  options.ending = as_ints(&ending);
  return apply_before(g, n, &t, &options);
}

static value *tile_first(graph *g, const node *n) {
  transposition t;
  if (!match_transposed_input(n, &t) || !t.is_image) return NULL;
  axis_list repetitions = for_source(&t, ((const tile_options *)n->options)->repetitions);
  return apply_before(g, n, &t, &(tile_options){as_ints(&repetitions)});
}

/* `reals` is absent, or one or more lists with an item for each axis. */
static real_list reals_for_source(const transposition *t, real_list reals, double *items) {
  if (!reals.items) return reals;
  int rank = t->back.count;
  for (int i = 0; i < reals.count; i++)
    items[i] = reals.items[i - i % rank + t->back.items[i % rank]];
  return (real_list){reals.count, items};
}

static value *resize_first(graph *g, const node *n) {
  transposition t;
  if (!match_transposed_input(n, &t) || !t.is_image) return NULL;
  resize_options options = *(const resize_options *)n->options;
  axis_list sizes = for_source(&t, options.sizes);
  double scales[MAX_RANK], region[2 * MAX_RANK];
  options.sizes = as_ints(&sizes);
  options.scales = reals_for_source(&t, options.scales, scales);
  options.region = reals_for_source(&t, options.region, region);
  return apply_before(g, n, &t, &options);
}

static value *gather_first(graph *g, const node *n) {
  transposition t;
  if (!match_transposed_input(n, &t) || !t.is_image || input_of(n, 1)->rank != 1) return NULL;
  dim axis = t.permutation.items[((const axis_options *)n->options)->axis];
  return apply_before(g, n, &t, &(axis_options){axis});
}

/* The axes are kept for the transpose; where the node dropped them, a reshape follows. */
static value *reduce_first(graph *g, const node *n) {
  transposition t;
  if (!match_transposed_input(n, &t)) return NULL;
  axis_list axes = axes_permute(t.permutation, ((const reduce_options *)n->options)->axes);
  return apply_before(g, n, &t, &(reduce_options){as_ints(&axes), .keep_dimensions = true});
}

static value *search_first(graph *g, const node *n) {
  transposition t;
  if (!match_transposed_input(n, &t)) return NULL;
  arg_options options = *(const arg_options *)n->options;
  options.axis = t.permutation.items[options.axis];
  options.keep_dimensions = true;
  return apply_before(g, n, &t, &options);
}

/* Kernels are at their best along the last axes, which is worth a copy. */
static bool leaves_last_axes(int_list before, int_list after, int rank) {
  return axes_are_trailing(before, rank) && !axes_are_trailing(after, rank);
}

static value *softmax_first(graph *g, const node *n) {
  transposition t;
  if (!match_transposed_input(n, &t)) return NULL;
  dim old = ((const axis_options *)n->options)->axis, axis = t.permutation.items[old];
  if (leaves_last_axes(INTS(old), INTS(axis), t.back.count)) return NULL;
  return apply_before(g, n, &t, &(axis_options){axis});
}

/* Instance and group normalisation have their parameters outside. */
static bool has_parameters(const node *norm) {
  return input_of(norm, NORM_SCALE) || input_of(norm, NORM_BIAS);
}

static value *normalize_first(graph *g, const node *n) {
  transposition t;
  if (!match_transposed_input(n, &t)) return NULL;
  int_list old = ((const layer_norm_options *)n->options)->axes;
  axis_list axes = axes_permute(t.permutation, old);
  bool is_per_image = t.is_image && !has_parameters(n);
  if (!is_per_image && leaves_last_axes(old, as_ints(&axes), t.back.count)) return NULL;
  return op_transpose(g, normalize_over(g, n, t.source, as_ints(&axes)), t.permutation);
}

/* Group normalisation merges part of the channels with the pixels, which no view can. */
static value *normalize_groups_first(graph *g, const node *n) {
  const node *reshape = value_made_by(input_of(n, 0), OP_RESHAPE);
  const node *transpose = reshape ? value_made_by(input_of(reshape, 0), OP_TRANSPOSE) : NULL;
  shuffle s;
  if (has_parameters(n) || !transpose || !moves_channels_first(transpose) ||
      !match_shuffle(g, transpose, shape_of(result_of(n)), &s))
    return NULL;
  axis_list axes = {0};
  for (int i = 0; i < s.places.count; i++)
    if (ints_contain(((const layer_norm_options *)n->options)->axes, s.factors.to.items[i]))
      axes.items[axes.count++] = s.places.items[i];
  value *normalized = normalize_over(g, n, shuffle_source(g, &s), as_ints(&axes));
  return op_transpose(g, normalized, as_ints(&s.places));
}

/* A linear layer takes its rows in the order in which they are stored. Behind a reshape, that is
 * done only where the rows are gathered from pieces, as from attention heads: there the order is
 * free, while elsewhere it would move a copy to the often larger result. */
static value *multiply_first(graph *g, const node *n) {
  value *x = input_of(n, 0), *weights = input_of(n, 1);
  const node *reshape = value_made_by(x, OP_RESHAPE);
  const node *transpose = value_made_by(reshape ? input_of(reshape, 0) : x, OP_TRANSPOSE);
  shuffle s;
  if (weights->rank != 2 || !match_shuffle(g, transpose, shape_of(x), &s)) return NULL;
  int rows = 0;
  while (rows < s.places.count && s.factors.to.items[rows] < x->rank - 1) rows++;
  int_list row_places = {rows, s.places.items};
  axis_list sorted = axes_sorted(row_places), order = axes_sorting(row_places);
  if (ints_equal(as_ints(&sorted), row_places) || rows == s.places.count ||
      (reshape && rows + 1 == s.places.count))
    return NULL;
  axis_list arrangement = s.places, back = axes_invert(as_ints(&order));
  axis_list shape = axes_permute(as_ints(&s.factors.sizes), as_ints(&order));
  for (int i = 0; i < rows; i++) arrangement.items[i] = sorted.items[i];
  shape.items[shape.count++] = x->shape[x->rank - 1];
  back.items[back.count++] = rows;
  value *stored = op_transpose(g, shuffle_source(g, &s), as_ints(&arrangement));
  value *result = op_matmul(g, op_reshape(g, stored, as_ints(&shape)), weights);
  return op_transpose(g, result, as_ints(&back));
}

const rule sink_rules[] = {
    RULE(ANY_ELEMENTWISE, transpose_afterwards),
    RULE(OP_QUANTIZE_LINEAR, transpose_afterwards),
    RULE(OP_DEQUANTIZE_LINEAR, transpose_afterwards),
    RULE(OP_CONCAT, transpose_afterwards),
    RULE(ANY_ELEMENTWISE, reshape_afterwards),
    RULE(OP_QUANTIZE_LINEAR, reshape_afterwards),
    RULE(OP_DEQUANTIZE_LINEAR, reshape_afterwards),
    RULE(OP_SLICE, slice_first),
    RULE(OP_REVERSE, reverse_first),
    RULE(OP_PAD, pad_first),
    RULE(OP_TILE, tile_first),
    RULE(OP_RESIZE, resize_first),
    RULE(OP_GATHER, gather_first),
    RULE(ANY_REDUCTION, reduce_first),
    RULE(OP_ARG_MAX, search_first),
    RULE(OP_ARG_MIN, search_first),
    RULE(OP_SOFTMAX, softmax_first),
    RULE(OP_LAYER_NORMALIZATION, normalize_first),
    RULE(OP_RMS_NORMALIZATION, normalize_first),
    RULE(OP_LAYER_NORMALIZATION, normalize_groups_first),
    RULE(OP_MATMUL, multiply_first),
    {0},
};
