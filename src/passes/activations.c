/* Activations and softmax, recognised from their parts. Most activations are x times a gate. */
#include <math.h>

#include "passes/formulas.h"

/* x * gate = coefficient * activation(x) */
typedef struct {
  op_id activation;
  double coefficient;
} gating;

/* clamp(slope * (x + 3), 0, 6 * slope), in any scale. */
static bool is_hard_gate(const node *n, value *x, double *out_height) {
  if (n->op == OP_HARD_SIGMOID) {
    const alpha_beta_options *line = n->options;
    *out_height = 1;
    return input_of(n, 0) == x && is_near(line->alpha, 1.0 / 6, x->type) && line->beta == 0.5;
  }
  double low = 0;
  polynomial argument;
  return match_clamp(n, &low, out_height) && low == 0 && isfinite(*out_height) &&
         match_polynomial(input_of(n, 0), x, &argument) &&
         has_terms(&argument, (double[POLYNOMIAL_TERMS]){3, 1}, *out_height / 6);
}

static bool match_gate(factor gate, value *x, gating *out) {
  polynomial p;
  if (!match_polynomial(gate.base, NULL, &p) || !p.variable->producer) return false;
  const node *n = p.variable->producer;
  if (!(op_get(n->op)->flags & OP_ELEMENTWISE)) return false;
  double c = p.coefficients[1], height = 0;
  /* A formula cannot hold the options of a clamp, so hardSwish has none. */
  if (gate.power == 1 && has_terms(&p, (double[POLYNOMIAL_TERMS]){0, 1}, c) &&
      is_hard_gate(n, x, &height)) {
    *out = (gating){OP_HARD_SWISH, c * height};
    return true;
  }
  for (int op = 0; op < OP_COUNT; op++) {
    const op_formula *formula = op_get((op_id)op)->formula;
    out->activation = (op_id)op;
    if (formula && match_gated_formula(formula, x, gate, &out->coefficient)) return true;
  }
  return false;
}

/* The constant that undoes a gate's own scale may be applied after the product with x. */
static value *cancel_gate_scale(const monomial *p) {
  value *v = p->factors[0].base;
  if (p->count != 1 || p->factors[0].power != 1 || !is_near(p->coefficient, 1, v->type))
    return NULL;
  const node *n = v->producer;
  bool is_gated = n && (op_get(n->op)->formula || n->op == OP_HARD_SWISH);
  return is_gated ? v : NULL;
}

static value *recognize_activation(graph *g, const node *n) {
  monomial p;
  if (!match_product(result_of(n), &p) || p.count == 0) return NULL;
  for (int i = 0; i < p.count; i++) {
    for (int k = 0; k < p.count; k++) {
      factor x = p.factors[i], gate = p.factors[k];
      gating found;
      if (i == k || x.power != 1 || !match_gate(gate, x.base, &found)) continue;
      product_take(&p, x.base, 1);
      product_take(&p, gate.base, gate.power);
      p.coefficient *= found.coefficient;
      if (is_near(p.coefficient, 1, x.base->type)) p.coefficient = 1;
      return product_apply(g, &p, op_unary(g, found.activation, x.base));
    }
  }
  return cancel_gate_scale(&p);
}

/* Whether `v` reduces `x` with `op` over one axis, which it keeps. */
static bool reduces_one_axis(const value *v, op_id op, const value *x, dim *out_axis) {
  const node *n = value_made_by(v, op);
  if (!n || input_of(n, 0) != x) return false;
  const reduce_options *options = n->options;
  if (!options->keep_dimensions || options->axes.count != 1) return false;
  *out_axis = options->axes.items[0];
  return true;
}

/* x, if `v` is x less its largest along `axis`. */
static value *without_shift(const value *v, dim axis) {
  const node *shift = value_made_by(v, OP_SUB);
  dim found = 0;
  if (!shift || !reduces_one_axis(input_of(shift, 1), OP_REDUCE_MAX, input_of(shift, 0), &found))
    return NULL;
  return found == axis ? input_of(shift, 0) : NULL;
}

static value *drop_softmax_shift(graph *g, const node *n) {
  value *x = without_shift(input_of(n, 0), ((const axis_options *)n->options)->axis);
  return x ? apply_to(g, n, x, n->options) : NULL;
}

static value *recognize_softmax(graph *g, const node *n) {
  const node *exponential = value_made_by(input_of(n, 0), OP_EXP);
  dim axis = 0;
  if (!exponential || !reduces_one_axis(input_of(n, 1), OP_REDUCE_SUM, input_of(n, 0), &axis))
    return NULL;
  value *x = without_shift(input_of(exponential, 0), axis);
  return x ? op_softmax(g, x, (int)axis) : NULL;
}

/* PyTorch exports logsigmoid in two parts, of which the first is 0 below about -88. */
static value *recognize_log_sigmoid(graph *g, const node *n) {
  const node *sigmoid = value_made_by(input_of(n, 0), OP_SIGMOID);
  return sigmoid ? op_neg(g, op_softplus(g, op_neg(g, input_of(sigmoid, 0)))) : NULL;
}

const rule activation_rules[] = {
    RULE(OP_MUL, recognize_activation),   RULE(OP_DIV, recognize_activation),
    RULE(OP_DIV, recognize_softmax),      RULE(OP_LOG, recognize_log_sigmoid),
    RULE(OP_SOFTMAX, drop_softmax_shift), {0},
};
