/* Running results along an axis, in steps that each double how many elements a result covers. */
#include <math.h>

#include "graph/decompose.h"

value *decompose_widened(graph *g, value *x) {
  return type_is_half(x->type) ? op_cast(g, x, WEFT_FLOAT32) : x;
}

value *decompose_shift(graph *g, value *x, int axis, dim distance, double fill) {
  if (graph_failed(g)) return x;
  const dim size = x->shape[axis], gap = distance < 0 ? -distance : distance;
  value filled = *x;
  filled.shape[axis] = gap;
  value *added = op_expand(g, scalar_like(g, x, fill), shape_of(&filled));
  if (gap == size) return added;
  value *kept = op_slice_axis(g, x, axis, distance < 0 ? gap : 0, size - gap);
  return op_concat(g, distance < 0 ? VALUES(kept, added) : VALUES(added, kept), axis);
}

/* Equal infinities have no difference to take. */
static value *log_add_exp(graph *g, value *a, value *b) {
  value *gap = op_neg(g, op_abs(g, op_sub(g, a, b)));
  gap = op_where(g, op_equal(g, a, b), scalar_like(g, a, 0), gap);
  value *excess = op_softplus(g, gap);
  return op_add(g, op_max(g, a, b), excess);
}

/* ---- Products ---- */

/* A step multiplies stretches from the middle of the axis, which may overflow or vanish where no
 * running product does. So a factor is kept as a number near 1 and an exponent of 2. */

/* Exact unless the result is subnormal. It uses a table, as pow may round. */
static value *times_power_of_two(graph *g, value *x, value *exponent) {
  const int most = x->type == WEFT_FLOAT64 ? 1022 : 126;
  void *data;
  value *powers = graph_constant_new(g, x->type, 1, (dim[]){2 * most + 1}, &data);
  for (int i = 0; data && i <= 2 * most; i++)
    element_set_real(x->type, data, i, ldexp(1, i - most));
  exponent = op_clamp(g, exponent, -2 * most, 2 * most);
  value *half = op_floor(g, mul_number(g, exponent, 0.5));
  value *parts[] = {half, op_sub(g, exponent, half)};
  for (int i = 0; i < COUNT_OF(parts); i++) {
    x = op_mul(g, x,
               op_gather(g, powers, op_cast(g, add_number(g, parts[i], most), WEFT_INT32), 0));
  }
  return x;
}

/* Brings `*x` near 1, and gives the exponent that it lost: 0 for 0, an infinity and NaN. */
static value *take_exponent(graph *g, value **x) {
  value *exponent = op_round_even(g, mul_number(g, op_log(g, op_abs(g, *x)), M_LOG2E));
  value *is_finite = op_lesser(g, op_abs(g, exponent), scalar_like(g, exponent, INFINITY));
  exponent = op_where(g, is_finite, exponent, scalar_like(g, exponent, 0));
  *x = times_power_of_two(g, *x, op_neg(g, exponent));
  return exponent;
}

/* ---- The steps ---- */

value *decompose_running(graph *g, op_id op, value *input, int axis, int direction, value *groups) {
  if (graph_failed(g) || input->shape[axis] < 2) return input;
  value *x = decompose_widened(g, input);
  value *exponent = op == OP_MUL && type_is_float(x->type) ? take_exponent(g, &x) : NULL;
  const bool in_logs = op == OP_CUMULATIVE_LOG_SUM_EXP;
  for (dim reach = 1; reach < input->shape[axis]; reach *= 2) {
    const dim distance = direction * reach;
    value *earlier = decompose_shift(g, x, axis, distance, in_logs ? -INFINITY : 1);
    value *both = in_logs ? log_add_exp(g, earlier, x) : op_binary(g, op, earlier, x);
    value *joins =
        groups ? op_equal(g, decompose_shift(g, groups, axis, distance, -1), groups) : NULL;
    if (exponent) {
      value *sum = op_add(g, decompose_shift(g, exponent, axis, distance, 0), exponent);
      sum = op_add(g, sum, take_exponent(g, &both));
      exponent = joins ? op_where(g, joins, sum, exponent) : sum;
    }
    x = joins ? op_where(g, joins, both, x) : both;
  }
  return op_cast(g, exponent ? times_power_of_two(g, x, exponent) : x, input->type);
}

static value *accumulate(graph *g, op_id op, value *x, const cumulative_sum_options *o) {
  const int axis = (int)o->axis, direction = o->reversed ? -1 : 1;
  if (o->exclusive) x = decompose_shift(g, x, axis, direction, op == OP_MUL ? 1 : -INFINITY);
  return decompose_running(g, op, x, axis, direction, NULL);
}

value *decompose_cumulative_product(graph *g, value_list inputs, const void *options) {
  return accumulate(g, OP_MUL, inputs.items[0], options);
}

value *decompose_cumulative_log_sum_exp(graph *g, value_list inputs, const void *options) {
  return accumulate(g, OP_CUMULATIVE_LOG_SUM_EXP, inputs.items[0], options);
}
