/* The composites that slide a window, as gathers and scatters. */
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

/* Adds each column's elements into the padded image, and then takes the padding off. */
value *decompose_col2im(graph *g, value_list inputs, const void *options) {
  const pool_options *o = options;
  dim_table *t = g->dims;
  value *columns = inputs.items[0];
  const int axes = o->window.count;
  const dim channels = dim_floor_div(t, columns->shape[1], dim_product(t, o->window.items, axes));
  dim padded[MAX_RANK] = {columns->shape[0], channels};
  value *places = int64_of(g, 0); /* [taps..., positions...] */
  for (int i = 0; i < axes; i++) {
    const dim *padding = &o->padding.items[(ptrdiff_t)2 * i];
    dim shape[MAX_RANK];
    for (int k = 0; k < 2 * axes; k++) shape[k] = 1;
    shape[i] = o->window.items[i];
    shape[axes + i] = col2im_position_count(g, o, i);
    padded[2 + i] = dim_add(t, o->output_sizes.items[i], dim_add(t, padding[0], padding[1]));
    value *own = op_swap_axes(g, places_of(g, o, i, 0, shape[axes + i]), 0, 1);
    own = op_reshape(g, own, (int_list){2 * axes, shape});
    places = op_add(g, op_mul(g, places, int64_of(g, padded[2 + i])), own);
  }
  value *updates = op_reshape(g, columns, INTS(padded[0], channels, value_count(g, places)));
  places = op_expand(g, op_reshape(g, places, INTS(value_count(g, places))), shape_of(updates));
  value *zeros = op_expand(g, scalar_like(g, columns, 0),
                           INTS(padded[0], channels, dim_product(t, padded + 2, axes)));
  value *y = graph_op(g, OP_SCATTER_ELEMENTS, VALUES(zeros, places, updates),
                      &(scatter_options){2, SCATTER_ADD});
  y = op_reshape(g, y, (int_list){2 + axes, padded});
  for (int i = 0; i < axes; i++) {
    y = op_slice_axis(g, y, 2 + i, o->padding.items[(ptrdiff_t)2 * i], o->output_sizes.items[i]);
  }
  return y;
}
