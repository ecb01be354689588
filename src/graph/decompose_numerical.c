/* Fourier transforms as matrix products, and elimination as fixed steps. */
#include <math.h>

#include "graph/decompose.h"
#include "graph/ops/numerical.h"

/* ---- dft ---- */

/* Up to this length, a transform is one product. */
enum { LONGEST_DIRECT = 512 };

/* The cosine of `step` / `steps` of a turn, less `quarters` of one. Its zeros are exact. */
static double cosine(int64_t step, int64_t steps, int64_t quarters) {
  const int64_t angle = (4 * step - quarters * steps) % (4 * steps);
  if (angle % steps == 0 && angle / steps % 2 != 0) return 0;
  return cos(M_PI / 2 * (double)angle / (double)steps);
}

/* Rotations by `sign` * i * k / `steps` of a turn, as [rows, parts, columns, 2]: what each part of
 * a complex number adds to each part of the result. */
static value *rotations(graph *g, data_type type, dim rows, dim parts, dim columns, dim steps,
                        int sign) {
  void *data;
  value *v = graph_constant_new(g, type, 4, (dim[]){rows, parts, columns, 2}, &data);
  for (int64_t at = 0; data && at < rows * parts * columns * 2; at++) {
    const int64_t k = at / 2 % columns, line = at / 2 / columns;
    element_set_real(type, data, at,
                     cosine(sign * (line / parts) * k, steps, at % 2 - line % parts));
  }
  return v;
}

/* The first `kept` results for `x` [rows, length, parts]. A long transform is done as those of two
 * factors of its length, by Cooley and Tukey's method. */
static value *transform(graph *g, value *x, dim kept, int sign) {
  if (graph_failed(g)) return x;
  const dim rows = x->shape[0], length = x->shape[1], parts = x->shape[2];
  dim a = length > LONGEST_DIRECT ? (dim)sqrt((double)length) : 1;
  while (length % a != 0) a--;
  if (a == 1) {
    value *matrix = rotations(g, x->type, length, parts, kept, length, sign);
    matrix = op_reshape(g, matrix, INTS(length * parts, kept * 2));
    x = op_matmul(g, op_reshape(g, x, INTS(rows, length * parts)), matrix);
    return op_reshape(g, x, INTS(rows, kept, 2));
  }
  const dim b = length / a;
  x = op_swap_axes(g, op_reshape(g, x, INTS(rows, a, b, parts)), 1, 2);
  x = transform(g, op_reshape(g, x, INTS(dim_mul(g->dims, rows, b), a, parts)), a, sign);
  x = op_swap_axes(g, op_reshape(g, x, INTS(rows, b, a, 2, 1)), 2, 3);
  x = op_mul(g, x, rotations(g, x->type, b, 2, a, length, sign));
  x = op_swap_axes(g, op_reduce(g, OP_REDUCE_SUM, x, INTS(2), false), 1, 2);
  x = transform(g, op_reshape(g, x, INTS(dim_mul(g->dims, rows, a), b, 2)), b, sign);
  x = op_swap_axes(g, op_reshape(g, x, INTS(rows, a, b, 2)), 1, 2);
  return op_slice_axis(g, op_reshape(g, x, INTS(rows, length, 2)), 1, 0, kept);
}

value *decompose_dft(graph *g, value_list inputs, const void *given) {
  const dft_options *o = given;
  value *x = decompose_widened(g, inputs.items[0]), *window = inputs.items[DFT_WINDOW];
  dim_table *t = g->dims;
  if (window) {
    const dim spare = dim_sub(t, x->shape[1], window->shape[0]);
    const dim frames = dim_add(t, dim_floor_div(t, spare, o->step), 1);
    value *starts =
        graph_op(g, OP_RANGE, (value_list){0}, &(range_options){WEFT_INT32, 0, o->step, frames});
    starts = op_unsqueeze(g, starts, 1);
    x = op_gather(g, x, op_add(g, starts, op_iota(g, WEFT_INT32, window->shape[0])), 1);
    x = op_mul(g, x, op_unsqueeze(g, decompose_widened(g, window), 1));
  }
  if (graph_failed(g)) return x;
  value result = *x;
  const int axis = x->rank - 2;
  const dim length = x->shape[axis];
  result.shape[axis] = o->one_sided ? length / 2 + 1 : length;
  result.shape[axis + 1] = 2;
  x = op_reshape(g, x, INTS(dim_product(t, x->shape, axis), length, x->shape[axis + 1]));
  x = transform(g, x, result.shape[axis], o->inverse ? 1 : -1);
  if (o->inverse) x = op_div(g, x, scalar_like(g, x, (double)length));
  return op_cast(g, op_reshape(g, x, shape_of(&result)), inputs.items[0]->type);
}

/* ---- Elimination ---- */

/* Gauss and Jordan's method with row pivoting. For an inverse, the identity stands to the right. */
static value *eliminate(graph *g, value *input, bool inverts) {
  const dim size = input->shape[input->rank - 1];
  const dim count = dim_product(g->dims, input->shape, input->rank - 2);
  value *x = op_reshape(g, decompose_widened(g, input), INTS(count, size, size));
  value *one = scalar_like(g, x, 1), *determinant = one, *numbers = op_iota(g, WEFT_INT32, size);
  value *rows = op_unsqueeze(g, numbers, 1);
  if (inverts) {
    value *identity = op_cast(g, op_equal(g, rows, numbers), x->type);
    x = op_concat(g, VALUES(x, op_expand(g, identity, shape_of(x))), 2);
  }
  for (dim k = 0; k < size && !graph_failed(g); k++) {
    value *here = scalar_like(g, rows, (double)k), *is_here = op_equal(g, rows, here);
    value *candidates = op_abs(g, op_slice_axis(g, op_slice_axis(g, x, 2, k, 1), 1, k, size - k));
    value *best = graph_op(g, OP_ARG_MAX, VALUES(candidates), &(arg_options){1, true, WEFT_INT32});
    best = op_add(g, best, here);
    value *order = op_where(g, is_here, best, op_where(g, op_equal(g, rows, best), here, rows));
    order = op_expand(g, order, shape_of(x));
    x = graph_op(g, OP_GATHER_ELEMENTS, VALUES(x, order), &(axis_options){1});
    value *row = op_slice_axis(g, x, 1, k, 1), *pivot = op_slice_axis(g, row, 2, k, 1);
    value *opposite = op_neg(g, pivot);
    determinant = op_mul(g, determinant, op_where(g, op_equal(g, best, here), pivot, opposite));
    if (!inverts) pivot = op_where(g, op_equal(g, pivot, scalar_like(g, x, 0)), one, pivot);
    row = op_div(g, row, pivot);
    x = op_where(g, is_here, row, op_sub(g, x, op_mul(g, op_slice_axis(g, x, 2, k, 1), row)));
  }
  x = inverts ? op_slice_axis(g, x, 2, size, size) : determinant;
  return op_cast(g, op_reshape(g, x, (int_list){input->rank - (inverts ? 0 : 2), input->shape}),
                 input->type);
}

value *decompose_determinant(graph *g, value_list inputs, const void *options) {
  (void)options;
  return eliminate(g, inputs.items[0], false);
}

value *decompose_inverse(graph *g, value_list inputs, const void *options) {
  (void)options;
  return eliminate(g, inputs.items[0], true);
}
