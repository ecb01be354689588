/* A transpose moves past a consumer whose options name axes. */
#include "passes/axes.h"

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

/* The same for a vector that holds such lists. */
static value *data_for_source(graph *g, const transposition *t, value *data) {
  if (!data) return NULL;
  dim places[2 * MAX_RANK];
  int rank = t->back.count;
  for (int i = 0; i < data->shape[0]; i++) places[i] = i - i % rank + t->back.items[i % rank];
  return op_gather(g, data, op_dims(g, WEFT_INT32, shape_of(data), places), 0);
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
  value *scales_data = data_for_source(g, &t, input_of(n, RESIZE_SCALES_DATA));
  value *region_data = data_for_source(g, &t, input_of(n, RESIZE_REGION_DATA));
  value *resized = graph_op(g, OP_RESIZE, VALUES(t.source, scales_data, region_data), &options);
  return op_transpose(g, resized, t.permutation);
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

const rule sink_axis_rules[] = {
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
