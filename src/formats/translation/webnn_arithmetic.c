/* Element-wise extensions and dimensions in terms of WebNN's arithmetic. */
#include <math.h>

#include "formats/translation/dim_walk.h"
#include "formats/translation/webnn.h"

static value *one_minus(graph *g, value *x) {
  return op_sub(g, scalar_like(g, x, 1), x);
}

/* The formulas below keep float32's accuracy, and need its range. */
static bool is_single(graph *g, const node *n, value **out_x) {
  *out_x = n->inputs.items[0];
  if ((*out_x)->type == WEFT_FLOAT64) return false;
  *out_x = op_cast(g, *out_x, WEFT_FLOAT32);
  return true;
}

static value *hyperbolic_cosine(graph *g, value *x) {
  return op_add(g, op_exp(g, add_number(g, x, -M_LN2)),
                op_exp(g, add_number(g, op_neg(g, x), -M_LN2)));
}

/* x + third x^3 + fifth x^5 near 0, where a logarithm would lose the small result; else `far`. */
static value *series_near_zero(graph *g, value *x, double third, double fifth, value *far) {
  value *square = op_mul(g, x, x);
  value *tail = op_mul(g, square, add_number(g, mul_number(g, square, fifth), third));
  return op_where(g, op_lesser(g, square, scalar_like(g, x, 0.01)),
                  op_mul(g, x, add_number(g, tail, 1)), far);
}

/* log(|x| + sqrt(x^2 + 1)), with the larger of |x| and 1 taken out so that nothing overflows. */
static value *inverse_hyperbolic_sine(graph *g, value *x) {
  value *size = op_abs(g, x), *large = op_clamp(g, size, 1, INFINITY);
  value *a = op_clamp(g, size, 0, 1), *b = op_reciprocal(g, large);
  value *rest = op_add(g, a, op_sqrt(g, op_add(g, op_mul(g, a, a), op_mul(g, b, b))));
  value *far = op_mul(g, op_sign(g, x), op_add(g, op_log(g, large), op_log(g, rest)));
  return series_near_zero(g, x, -1.0 / 6, 3.0 / 40, far);
}

bool translate_hyperbolic(graph *g, const node *n, value **out_values) {
  value *x, *y;
  if (!is_single(g, n, &x)) return false;
  if (n->op == OP_COSH) {
    y = hyperbolic_cosine(g, x);
  } else if (n->op == OP_SINH) {
    y = op_mul(g, op_tanh(g, x), hyperbolic_cosine(g, x));
  } else if (n->op == OP_ASINH) {
    y = inverse_hyperbolic_sine(g, x);
  } else if (n->op == OP_ACOSH) {
    y = mul_number(
        g, inverse_hyperbolic_sine(g, op_sqrt(g, mul_number(g, add_number(g, x, -1), 0.5))), 2);
  } else {
    value *far = mul_number(g, op_log(g, op_div(g, add_number(g, x, 1), one_minus(g, x))), 0.5);
    y = series_near_zero(g, x, 1.0 / 3, 1.0 / 5, far);
  }
  return replace_with(out_values, op_cast(g, y, n->outputs.items[0]->type));
}

/* The angle of the point (run, rise), for run >= 0. The first guess is within 0.08, and each step
 * takes off the tangent of the error, which cubes it. */
static value *angle_of(graph *g, value *rise, value *run) {
  value *angle = mul_number(g, op_div(g, rise, op_add(g, op_abs(g, rise), run)), M_PI_2);
  for (int step = 0; step < 2; step++) {
    value *sine = op_sin(g, angle), *cosine = op_cos(g, angle);
    value *across = op_sub(g, op_mul(g, sine, run), op_mul(g, cosine, rise));
    value *along = op_add(g, op_mul(g, cosine, run), op_mul(g, sine, rise));
    angle = op_sub(g, angle, op_div(g, across, along));
  }
  return angle;
}

bool translate_inverse_trigonometric(graph *g, const node *n, value **out_values) {
  value *x, *y;
  if (!is_single(g, n, &x)) return false;
  if (n->op == OP_ATAN) {
    value *run = op_reciprocal(g, op_clamp(g, op_abs(g, x), 1, INFINITY));
    y = angle_of(g, op_clamp(g, x, -1, 1), run);
  } else {
    value *below = op_sqrt(g, one_minus(g, x)), *above = op_sqrt(g, add_number(g, x, 1));
    y = n->op == OP_ASIN ? angle_of(g, x, op_mul(g, below, above))
                         : mul_number(g, angle_of(g, below, above), 2);
  }
  return replace_with(out_values, op_cast(g, y, n->outputs.items[0]->type));
}

bool translate_integer_remainder(graph *g, const node *n, value **out_values) {
  value *a = n->inputs.items[0], *b = n->inputs.items[1];
  if (type_is_float(a->type)) return false;
  value *rest = op_sub(g, a, op_mul(g, op_div(g, a, b), b));
  return replace_with(out_values, n->op == OP_MOD ? mod_from_remainder(g, rest, b) : rest);
}

/* A quotient of reals is rounded, so this is long division, in which every step is exact. It has a
 * step for each power of 2 from the least subnormal to the greatest number. As no one factor spans
 * that range, each third of it has a base of its own. */
bool translate_real_remainder(graph *g, const node *n, value **out_values) {
  value *a = n->inputs.items[0], *b = n->inputs.items[1];
  const int third = a->type == WEFT_FLOAT16 ? 14 : 93;
  value *rest = op_abs(g, a), *bases[3] = {op_abs(g, b)};
  for (int i = 1; i < 3; i++) bases[i] = mul_number(g, bases[i - 1], ldexp(1, third));
  for (int power = 3 * third - 1; power >= 0; power--) {
    value *part = mul_number(g, bases[power / third], ldexp(1, power % third));
    double known;
    if (value_scalar(part, &known) && isinf(known)) continue;
    value *less = op_sub(g, rest, part);
    rest = op_where(g, op_lesser(g, rest, part), rest, less);
  }
  value *is_defined = op_lesser(g, rest, bases[0]), *undefined = scalar_like(g, a, NAN);
  rest = op_where(g, is_defined, op_mul(g, rest, op_sign(g, a)), undefined);
  return replace_with(out_values, n->op == OP_MOD ? mod_from_remainder(g, rest, b) : rest);
}

/* 1, 2, 4, ... */
static value *powers_of_two(graph *g, data_type type, dim count) {
  void *data;
  value *powers = graph_constant_new(g, type, 1, &count, &data);
  for (int i = 0; data && i < count; i++)
    element_set_int(type, data, i, (int64_t)(UINT64_C(1) << i));
  return powers;
}

/* The bits of `x` along a new last axis. */
static value *bits_of(graph *g, value *x, value *powers) {
  value *shifted = op_div(g, op_unsqueeze(g, op_cast(g, x, powers->type), x->rank), powers);
  return op_binary(g, OP_REMAINDER, shifted, scalar_like(g, powers, 2));
}

bool translate_bitwise(graph *g, const node *n, value **out_values) {
  value *a = n->inputs.items[0];
  if (n->op == OP_BITWISE_NOT) {
    return replace_with(out_values, op_sub(g, op_dims(g, a->type, NO_INTS, (dim[]){-1}), a));
  }
  int width = type_bits(a->type);
  value *powers = powers_of_two(g, width == 64 ? WEFT_UINT64 : WEFT_UINT32, width);
  value *x = bits_of(g, a, powers), *y = bits_of(g, n->inputs.items[1], powers);
  value *bits = n->op == OP_BITWISE_AND  ? op_min(g, x, y)
                : n->op == OP_BITWISE_OR ? op_max(g, x, y)
                                         : op_cast(g, op_not_equal(g, x, y), powers->type);
  value *sum = op_reduce(g, OP_REDUCE_SUM, op_mul(g, bits, powers), INTS(bits->rank - 1), false);
  return replace_with(out_values, op_cast(g, sum, a->type));
}

bool translate_shift(graph *g, const node *n, value **out_values) {
  value *x = n->inputs.items[0], *amount = n->inputs.items[1];
  if (type_is_signed(x->type)) return false;
  int width = type_bits(x->type);
  value *factor = op_gather(g, powers_of_two(g, x->type, width), amount, 0);
  value *shifted = op_binary(g, n->op == OP_SHIFT_LEFT ? OP_MUL : OP_DIV, x, factor);
  value *within = op_lesser(g, amount, scalar_like(g, x, width));
  return replace_with(out_values, op_where(g, within, shifted, scalar_like(g, x, 0)));
}

/* ---- Dimensions ---- */

bool translate_range(graph *g, const node *n, value **out_values) {
  const range_options *o = n->options;
  value *steps = op_expand(g, op_dims(g, WEFT_INT64, NO_INTS, &o->step), INTS(o->count));
  value *x = graph_op(g, OP_CUMULATIVE_SUM, VALUES(steps), &(cumulative_sum_options){0, true});
  if (o->start != 0) x = op_add(g, x, op_dims(g, WEFT_INT64, NO_INTS, &o->start));
  return replace_with(out_values, op_cast(g, x, o->type));
}

static bool is_input_size(const dim_table *t, dim d) {
  return dim_is_symbol(t, d) && !dim_lookup(t, d)->from_data;
}

static bool is_polynomial_of_sizes(const dim_table *t, dim d) {
  const dim_expression *e = dim_lookup(t, d);
  if (!e || e->kind != DIM_POLYNOMIAL) return !e || is_input_size(t, d);
  for (int i = 0; i < e->term_count; i++) {
    for (int k = 0; k < DIM_MAX_FACTORS && e->terms[i].factors[k]; k++) {
      if (!is_input_size(t, e->terms[i].factors[k])) return false;
    }
  }
  return true;
}

/* An int64 tensor of shape [1]. A size becomes data as the sum of that many ones. */
static value *size_as_data(graph *g, dim d) {
  if (dim_is_static(d)) return int_vector(g, WEFT_INT64, INTS(d));
  dim_expression e = *dim_lookup(g->dims, d);
  if (e.kind == DIM_SYMBOL) {
    return op_reduce(g, OP_REDUCE_SUM, op_fill(g, WEFT_INT64, INTS(d), 1), INTS(0), true);
  }
  value *sum = NULL;
  for (int i = 0; i < e.term_count; i++) {
    value *product = size_as_data(g, e.terms[i].coefficient);
    for (int k = 0; k < DIM_MAX_FACTORS && e.terms[i].factors[k]; k++) {
      product = op_mul(g, product, size_as_data(g, e.terms[i].factors[k]));
    }
    sum = sum ? op_add(g, sum, product) : product;
  }
  return sum;
}

bool translate_dims(graph *g, const node *n, value **out_values) {
  const dims_options *o = n->options;
  if (dims_are_static(o->elements)) {
    return replace_with(out_values, op_dims(g, o->type, o->shape, o->elements.items));
  }
  for (int i = 0; i < o->elements.count; i++) {
    if (!is_polynomial_of_sizes(g->dims, o->elements.items[i])) return false;
  }
  value_list parts = {o->elements.count, ARENA_NEW(g->memory, value *, o->elements.count)};
  if (!parts.items) return false;
  for (int i = 0; i < parts.count; i++) parts.items[i] = size_as_data(g, o->elements.items[i]);
  value *all = parts.count == 1 ? parts.items[0] : op_concat(g, parts, 0);
  return replace_with(out_values, op_cast(g, op_reshape(g, all, o->shape), o->type));
}
