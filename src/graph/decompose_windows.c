/* The composites that slide a window, as gathers. */
#include "graph/decompose.h"

static value *progression_of(graph *g, dim start, dim step, dim count) {
  return graph_op(g, OP_RANGE, (value_list){0}, &(range_options){WEFT_INT64, start, step, count});
}

static value *int64_of(graph *g, dim x) {
  return op_dims(g, WEFT_INT64, NO_INTS, &x);
}

/* Where each tap of each window lies on one axis, as [positions, taps]. */
static value *places_of(graph *g, const pool_options *o, int axis, dim origin, dim positions) {
  value *starts = op_unsqueeze(g, progression_of(g, origin, o->strides.items[axis], positions), 1);
  return op_add(g, starts, progression_of(g, 0, o->dilations.items[axis], o->window.items[axis]));
}

/* `x` as [batch, channels, positions..., taps], where a tap in the padding repeats the nearest one
 * of its own window that is not. */
static value *unfold(graph *g, value *x, const pool_options *o) {
  const int axes = o->window.count;
  dim order[MAX_RANK] = {0, 1}, shape[MAX_RANK] = {x->shape[0], x->shape[1]};
  for (int i = axes - 1; i >= 0; i--) {
    const dim origin = dim_sub(g->dims, 0, o->padding.items[(ptrdiff_t)2 * i]);
    value *places = places_of(g, o, i, origin, o->output_sizes.items[i]);
    value *step = int64_of(g, o->dilations.items[i]);
    value *end = int64_of(g, dim_sub(g->dims, x->shape[2 + i], 1));
    value *first = op_binary(g, OP_MOD, places, step);
    value *last = op_sub(g, end, op_binary(g, OP_MOD, op_sub(g, end, places), step));
    x = op_gather(g, x, op_min(g, op_max(g, places, first), last), 2 + i);
    order[2 + i] = 2 + 2 * i;
    order[2 + axes + i] = 3 + 2 * i;
    shape[2 + i] = o->output_sizes.items[i];
  }
  shape[2 + axes] = dim_product(g->dims, o->window.items, axes);
  return op_reshape(g, op_transpose(g, x, (int_list){2 + 2 * axes, order}),
                    (int_list){3 + axes, shape});
}

value *decompose_max_pool_indices(graph *g, value_list inputs, const void *options) {
  value *x = inputs.items[0];
  value *flat = op_reshape(g, op_iota(g, WEFT_INT64, value_count(g, x)), shape_of(x));
  value *indices = unfold(g, flat, options);
  value *best = graph_op(g, OP_ARG_MAX, VALUES(unfold(g, x, options)),
                         &(arg_options){x->rank, true, WEFT_INT64});
  best = graph_op(g, OP_GATHER_ELEMENTS, VALUES(indices, best), &(axis_options){x->rank});
  return op_squeeze(g, best, x->rank);
}

/* A pixel lies at position * stride + tap * dilation. For each pixel of an axis, this gives the
 * elements of [taps, positions] that may reach it, as [candidates, pixels], and -1, the last
 * element, where one does not. The candidates go through the term with the longer step, so that
 * there are no more of them than of taps or of positions. */
static value *sources_of(graph *g, const pool_options *o, int axis, dim positions) {
  dim_table *t = g->dims;
  const dim steps[] = {o->strides.items[axis], o->dilations.items[axis]};
  const dim ends[] = {dim_sub(t, positions, 1), dim_sub(t, o->window.items[axis], 1)};
  const int coarse = steps[1] > steps[0], fine = !coarse;
  const dim reach = dim_floor_div(t, dim_mul(t, ends[fine], steps[fine]), steps[coarse]);
  const dim most = dim_add(t, dim_min(t, reach, ends[coarse]), 1);
  value *rest =
      progression_of(g, o->padding.items[(ptrdiff_t)2 * axis], 1, o->output_sizes.items[axis]);
  value *indices[2];
  for (int k = 0; k < 2; k++) {
    const int term = k ^ coarse;
    value *step = int64_of(g, steps[term]);
    value *index = op_min(g, op_div(g, rest, step), int64_of(g, ends[term]));
    if (k == 0) index = op_sub(g, index, op_unsqueeze(g, op_iota(g, WEFT_INT64, most), 1));
    rest = op_sub(g, rest, op_mul(g, index, step));
    indices[term] = index;
  }
  /* `rest` is never negative, so this asks that it is 0 and that the index is not below 0. */
  value *reaches = op_equal(g, rest, op_min(g, indices[coarse], int64_of(g, 0)));
  value *place = op_add(g, op_mul(g, indices[1], int64_of(g, positions)), indices[0]);
  return op_where(g, reaches, place, graph_scalar(g, WEFT_INT64, -1));
}

/* Sums the overlapping windows along one axis at a time, from the last. */
value *decompose_col2im(graph *g, value_list inputs, const void *options) {
  const pool_options *o = options;
  dim_table *t = g->dims;
  value *x = inputs.items[0];
  const int axes = o->window.count;
  dim shape[MAX_RANK] = {x->shape[0],
                         dim_floor_div(t, x->shape[1], dim_product(t, o->window.items, axes))};
  dim positions[MAX_RANK];
  for (int i = 0; i < axes; i++) positions[i] = col2im_position_count(g, o, i);
  for (int i = axes - 1; i >= 0; i--) {
    const dim planes = dim_mul(t, dim_product(t, shape, 2), dim_product(t, o->window.items, i));
    const dim lines = dim_product(t, positions, i), taps = o->window.items[i];
    const dim done = dim_product(t, shape + 3 + i, axes - 1 - i);
    x = op_swap_axes(g, op_reshape(g, x, INTS(planes, taps, lines, positions[i], done)), 1, 2);
    x = op_reshape(g, x, INTS(dim_mul(t, planes, lines), dim_mul(t, taps, positions[i]), done));
    x = graph_op(g, OP_PAD, VALUES(x), &(pad_options){INTS(0, 0, 0), INTS(0, 1, 0)});
    x = op_gather(g, x, sources_of(g, o, i, positions[i]), 1);
    x = op_reduce(g, OP_REDUCE_SUM, x, INTS(1), false);
    shape[2 + i] = o->output_sizes.items[i];
  }
  return op_reshape(g, x, (int_list){2 + axes, shape});
}
