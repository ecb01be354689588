/* topK and scatters that reduce, on a bitonic sorting network. It takes the same steps whatever the
 * data, and leaves no tie for a WebNN implementation to break. */
#include <math.h>

#include "formats/translation/strict.h"
#include "graph/decompose.h"
#include "graph/ops/selection.h"

/* Of equal keys, the one with the lower int32 tag comes first. */
typedef struct {
  value *keys, *tags;
} tagged;

static dim power_of_two_from(dim x) {
  dim power = 1;
  while (power < x) power *= 2;
  return power;
}

/* Orders pairs in each run of 2 * `width`: those `width` apart, or else mirror images. */
static tagged exchange(graph *g, tagged x, op_id precedes, dim width, bool mirrored) {
  int_list shape = INTS(dim_floor_div(g->dims, value_count(g, x.keys), 2 * width), 2, width);
  const reverse_options partners = {mirrored ? INTS(1, 2) : INTS(1)};
  value *keys = op_reshape(g, x.keys, shape), *tags = op_reshape(g, x.tags, shape);
  value *other_keys = graph_op(g, OP_REVERSE, VALUES(keys), &partners);
  value *other_tags = graph_op(g, OP_REVERSE, VALUES(tags), &partners);
  value *earlier = op_lesser(g, tags, other_tags);
  earlier = op_logical_and(g, op_equal(g, keys, other_keys), earlier);
  value *wins = op_logical_or(g, op_binary(g, precedes, keys, other_keys), earlier);
  value *is_second = op_dims(g, wins->type, INTS(2, 1), (dim[]){0, 1});
  value *stays = op_binary(g, OP_LOGICAL_XOR, wins, is_second);
  x.keys = op_where(g, stays, keys, other_keys);
  x.tags = op_where(g, stays, tags, other_tags);
  return x;
}

static value *lengthened(graph *g, value *x, dim length, double fill) {
  if (length == x->shape[1]) return x;
  value *added = op_fill(g, x->type, INTS(x->shape[0], length - x->shape[1]), fill);
  return op_concat(g, VALUES(x, added), 1);
}

/* The first `k` of each line of `x` [lines, size], in order. Sorted runs double in length until
 * they hold k; from then on, each merge keeps its better half. */
static tagged sort_lines(graph *g, tagged x, dim k, bool descending) {
  if (graph_failed(g)) return x;
  const dim lines = x.keys->shape[0], size = power_of_two_from(x.keys->shape[1]);
  const dim kept = power_of_two_from(k);
  const op_id precedes = descending ? OP_GREATER : OP_LESSER;
  const double last = descending ? -INFINITY : INFINITY; /* An integer type saturates. */
  x.keys = lengthened(g, x.keys, size, last);
  x.tags = lengthened(g, x.tags, size, INT32_MAX);
  for (dim span = 1; span < size; span *= 2) {
    dim width = span < kept ? span : kept;
    x = exchange(g, x, precedes, width, true);
    if (span >= kept) {
      x.keys = op_slice_axis(g, x.keys, 1, 0, 1);
      x.tags = op_slice_axis(g, x.tags, 1, 0, 1);
    }
    while ((width /= 2) > 0) x = exchange(g, x, precedes, width, false);
  }
  x.keys = op_slice_axis(g, op_reshape(g, x.keys, INTS(lines, kept)), 1, 0, k);
  x.tags = op_slice_axis(g, op_reshape(g, x.tags, INTS(lines, kept)), 1, 0, k);
  return x;
}

bool translate_top_k(graph *g, const node *n, value **out_values) {
  const top_k_options *o = n->options;
  value *x = n->inputs.items[0];
  const int axis = (int)o->axis, last = x->rank - 1;
  const dim size = x->shape[axis];
  value *moved = op_swap_axes(g, x, axis, last), result = *moved;
  int_list shape = INTS(dim_product(g->dims, moved->shape, last), size);
  tagged all = {op_reshape(g, moved, shape), op_iota(g, WEFT_INT32, size)};
  value *span = graph_scalar(g, WEFT_INT32, (double)size);
  if (type_is_float(x->type)) {
    /* NaN is infinity, with a tag that puts it above the real ones. */
    value *is_nan = op_is_nan(g, all.keys);
    all.keys = op_where(g, is_nan, scalar_like(g, x, INFINITY), all.keys);
    value *raised = op_add(g, all.tags, span);
    all.tags = op_where(g, is_nan, o->largest ? all.tags : raised, o->largest ? raised : all.tags);
  }
  all.tags = op_expand(g, all.tags, shape);
  value *tags = sort_lines(g, all, o->k, o->largest).tags, *lowered = op_sub(g, tags, span);
  tags = op_where(g, op_lesser(g, tags, span), tags, lowered);
  result.shape[last] = o->k;
  tags = op_swap_axes(g, op_reshape(g, tags, shape_of(&result)), axis, last);
  out_values[0] = graph_op(g, OP_GATHER_ELEMENTS, VALUES(x, tags), &(axis_options){axis});
  out_values[1] = op_cast(g, tags, WEFT_INT64);
  return true;
}

/* ---- Scatters ---- */

/* Indices as int32 positions from 0 to `size` - 1. */
static value *positions(graph *g, value *indices, dim size) {
  if (indices->type != WEFT_INT32) indices = op_cast(g, indices, WEFT_INT64);
  value *x = op_cast(g, op_clamp(g, indices, (double)-size, (double)size - 1), WEFT_INT32);
  value *from_end = add_number(g, x, (double)size);
  return op_where(g, op_lesser(g, x, scalar_like(g, x, 0)), from_end, x);
}

/* Where each update goes, when the input's first `axes` axes are taken as one. */
static value *target_rows(graph *g, const node *n, int axes) {
  value *indices = n->inputs.items[1], *rows = NULL;
  for (int axis = 0; axis < axes; axis++) {
    const dim size = n->inputs.items[0]->shape[axis];
    value *place;
    if (n->op == OP_SCATTER_ND) {
      place = positions(g, op_slice_axis(g, indices, indices->rank - 1, axis, 1), size);
    } else if (axis == ((const scatter_options *)n->options)->axis) {
      place = positions(g, indices, size);
    } else {
      place = op_along_axis(g, op_iota(g, WEFT_INT32, indices->shape[axis]), axis, axes);
    }
    rows = rows ? op_add(g, mul_number(g, rows, (double)size), place) : place;
  }
  return rows;
}

/* Sorting brings the updates of one row together. The first takes in the input's row, each takes in
 * those before it, and the last is written. The others go to a spare row. */
bool translate_scatter(graph *g, const node *n, value **out_values) {
  static const op_id combiners[] = {[SCATTER_ADD] = OP_ADD,
                                    [SCATTER_MUL] = OP_MUL,
                                    [SCATTER_MAX] = OP_MAX,
                                    [SCATTER_MIN] = OP_MIN};
  const scatter_mode mode = ((const scatter_options *)n->options)->reduction;
  value *input = n->inputs.items[0], *indices = n->inputs.items[1];
  const int axes = n->op == OP_SCATTER_ND ? (int)indices->shape[indices->rank - 1] : input->rank;
  value *rows = target_rows(g, n, axes);
  if (graph_failed(g)) return false;
  const dim count = value_count(g, rows), height = dim_product(g->dims, input->shape, axes);
  const dim width = value_count(g, input) / height;
  tagged order = {op_reshape(g, rows, INTS(1, count))};
  order.tags = op_unsqueeze(g, op_iota(g, WEFT_INT32, count), 0);
  order = sort_lines(g, order, count, false);
  rows = op_reshape(g, order.keys, INTS(count, 1));
  value *updates = op_reshape(g, n->inputs.items[2], INTS(count, width));
  updates = op_gather(g, updates, op_squeeze(g, order.tags, 0), 0);
  value *x = op_reshape(g, input, INTS(height, width));
  if (mode != SCATTER_REPLACE) {
    value *old = decompose_widened(g, op_gather(g, x, op_squeeze(g, rows, 1), 0));
    value *follows = op_equal(g, decompose_shift(g, rows, 0, 1, -1), rows);
    updates = decompose_widened(g, updates);
    updates = op_where(g, follows, updates, op_binary(g, combiners[mode], old, updates));
    updates = op_cast(g, decompose_running(g, combiners[mode], updates, 0, 1, rows), x->type);
  }
  value *is_followed = op_equal(g, decompose_shift(g, rows, 0, -1, -1), rows);
  rows = op_where(g, is_followed, scalar_like(g, rows, (double)height), rows);
  x = graph_op(g, OP_SCATTER_ND, VALUES(pad_axis(g, x, 0, 0, 1, 0), rows, updates), NULL);
  return replace_with(out_values,
                      op_reshape(g, op_slice_axis(g, x, 0, 0, height), shape_of(input)));
}
