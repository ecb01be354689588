#include "passes/match.h"

#include <math.h>

enum { MAX_VISITS = 32 };

bool is_constant(const value *v) {
  for (int depth = 0; v && v->producer && depth < MAX_CONSTANT_VIEWS; depth++) {
    op_id op = v->producer->op;
    if (op != OP_TRANSPOSE && op != OP_RESHAPE && op != OP_SLICE && op != OP_EXPAND) return false;
    if (!options_are_static(op_get(op)->options, v->producer->options)) return false;
    v = input_of(v->producer, 0);
  }
  return v && v->data;
}

bool has_constants_from(const node *n, int first) {
  for (int i = first; i < n->inputs.count; i++)
    if (input_of(n, i) && !is_constant(input_of(n, i))) return false;
  return true;
}

bool match_uniform(const value *v, double *out_x) {
  if (value_made_by(v, OP_EXPAND)) v = input_of(v->producer, 0);
  if (!value_has_numbers(v) || static_count(v) == 0 || static_count(v) > SMALL_ELEMENTS)
    return false;
  *out_x = element_real(v->type, v->data, 0);
  for (int64_t i = static_count(v) - 1; i > 0; i--)
    if (element_real(v->type, v->data, i) != *out_x) return false;
  return true;
}

bool is_near(double found, double expected, data_type type) {
  double tolerance = 2e-5;
  if (type == WEFT_FLOAT64) tolerance = 1e-14;
  if (type == WEFT_FLOAT16) tolerance = 2e-3;
  if (type == WEFT_BFLOAT16) tolerance = 1e-2;
  return fabs(found - expected) <= tolerance * fabs(expected);
}

value *match_operand(const node *n, op_id op, const node **out_producer) {
  for (int i = 0; i < 2; i++) {
    *out_producer = value_made_by(input_of(n, i), op);
    if (*out_producer) return input_of(n, 1 - i);
  }
  return NULL;
}

bool match_scalar_operand(const node *n, value **out_other, double *out_x) {
  for (int i = 0; n && i < 2; i++) {
    *out_other = input_of(n, i);
    if (value_scalar(input_of(n, 1 - i), out_x)) return true;
  }
  return false;
}

bool match_scaling(const node *n, value **out_scaled, double *out_factor) {
  if (!n || n->outputs.count != 1 || !type_is_float(result_of(n)->type)) return false;
  if (n->op == OP_DIV && value_scalar(input_of(n, 1), out_factor)) {
    *out_scaled = input_of(n, 0);
    *out_factor = 1 / *out_factor;
  } else if (n->op != OP_MUL || !match_scalar_operand(n, out_scaled, out_factor)) {
    return false;
  }
  return isfinite(*out_factor) && *out_factor != 0;
}

bool match_clamp(const node *n, double *out_low, double *out_high) {
  if (!n || (n->op != OP_RELU && n->op != OP_CLAMP)) return false;
  const clamp_options *bounds = n->options;
  *out_low = n->op == OP_RELU ? 0 : number_real(bounds->min, -INFINITY);
  *out_high = n->op == OP_RELU ? INFINITY : number_real(bounds->max, INFINITY);
  return type_is_float(result_of(n)->type) && *out_low <= *out_high;
}

/* ---- Products ---- */

static bool is_whole(double x) {
  return x == floor(x);
}

static bool add_factor(monomial *p, value *base, double power) {
  for (int i = 0; i < p->count; i++) {
    factor *known = &p->factors[i];
    if (known->base != base || known->power < 1 || power < 1) continue;
    if (!is_whole(known->power) || !is_whole(power)) continue;
    known->power += power;
    return true;
  }
  if (p->count == MAX_FACTORS) return false;
  p->factors[p->count++] = (factor){base, power};
  return true;
}

/* `power` is 1 or -1. */
static bool multiply_by(monomial *p, value *v, double power, int *visits) {
  double x = 0;
  if (value_scalar(v, &x)) {
    p->coefficient *= pow(x, power);
    return true;
  }
  bool is_root = (*visits)++ == 0;
  const node *n = is_root || v->uses == 1 ? v->producer : NULL;
  if (!n || *visits > MAX_VISITS) return add_factor(p, v, power);
  if (n->op == OP_MUL || n->op == OP_DIV)
    return multiply_by(p, input_of(n, 0), power, visits) &&
           multiply_by(p, input_of(n, 1), n->op == OP_MUL ? power : -power, visits);
  if (n->op == OP_RECIPROCAL) return multiply_by(p, input_of(n, 0), -power, visits);
  if (n->op == OP_NEG) {
    p->coefficient = -p->coefficient;
    return multiply_by(p, input_of(n, 0), power, visits);
  }
  /* A root does not distribute over negative factors, so what is under it stays whole. */
  x = 0.5;
  bool is_power = n->op == OP_SQRT || (n->op == OP_POW && value_scalar(input_of(n, 1), &x));
  if (is_power) return add_factor(p, input_of(n, 0), power * x);
  return add_factor(p, v, power);
}

bool match_product(value *v, monomial *out_product) {
  int visits = 0;
  *out_product = (monomial){.coefficient = 1};
  return type_is_float(v->type) && multiply_by(out_product, v, 1, &visits) &&
         isfinite(out_product->coefficient) && out_product->coefficient != 0;
}

bool product_take(monomial *p, const value *base, double power) {
  for (int i = 0; i < p->count; i++) {
    if (p->factors[i].base != base || p->factors[i].power != power) continue;
    p->factors[i] = p->factors[--p->count];
    return true;
  }
  return false;
}

value *product_apply(graph *g, const monomial *p, value *first) {
  value *result = first;
  for (int i = 0; i < p->count; i++) {
    if (fabs(p->factors[i].power) != 1) return NULL;
    result = op_binary(g, p->factors[i].power > 0 ? OP_MUL : OP_DIV, result, p->factors[i].base);
  }
  if (p->coefficient == 1) return result;
  value *coefficient = scalar_like(g, result, p->coefficient);
  double stored = 0;
  bool fits = value_scalar(coefficient, &stored) && is_near(stored, p->coefficient, result->type);
  return fits ? op_mul(g, result, coefficient) : NULL;
}

/* ---- Polynomials ---- */

typedef struct {
  value *variable;
  int visits;
} expansion;

static bool expand_terms(expansion *e, value *v, double *out);

bool multiply_terms(const double *a, const double *b, double *out) {
  for (int i = 0; i < POLYNOMIAL_TERMS; i++) {
    for (int k = 0; k < POLYNOMIAL_TERMS; k++) {
      if (a[i] == 0 || b[k] == 0) continue;
      if (i + k >= POLYNOMIAL_TERMS) return false;
      out[i + k] += a[i] * b[k];
    }
  }
  return true;
}

static bool expand_binary(expansion *e, const node *n, double *out) {
  double a[POLYNOMIAL_TERMS] = {0}, b[POLYNOMIAL_TERMS] = {0};
  if (!expand_terms(e, input_of(n, 0), a)) return false;
  if (n->op == OP_DIV) {
    if (!value_scalar(input_of(n, 1), &b[0])) return false;
    b[0] = 1 / b[0];
  } else if (!expand_terms(e, input_of(n, 1), b)) {
    return false;
  }
  if (n->op == OP_MUL || n->op == OP_DIV) return multiply_terms(a, b, out);
  for (int i = 0; i < POLYNOMIAL_TERMS; i++) out[i] = n->op == OP_ADD ? a[i] + b[i] : a[i] - b[i];
  return true;
}

static bool expand_linear(expansion *e, const node *n, alpha_beta_options line, double *out) {
  if (!expand_terms(e, input_of(n, 0), out)) return false;
  for (int i = 0; i < POLYNOMIAL_TERMS; i++) out[i] *= line.alpha;
  out[0] += line.beta;
  return true;
}

/* `out` starts zeroed. */
static bool expand_terms(expansion *e, value *v, double *out) {
  if (++e->visits > MAX_VISITS) return false;
  if (value_scalar(v, &out[0])) return true;
  const node *n = v == e->variable ? NULL : v->producer;
  if (n && (n->op == OP_ADD || n->op == OP_SUB || n->op == OP_MUL || n->op == OP_DIV))
    return expand_binary(e, n, out);
  if (n && n->op == OP_NEG) return expand_linear(e, n, (alpha_beta_options){-1, 0}, out);
  if (n && n->op == OP_LINEAR) return expand_linear(e, n, *(alpha_beta_options *)n->options, out);
  if (!e->variable) e->variable = v;
  out[1] = 1;
  return v == e->variable;
}

bool match_polynomial(value *v, value *variable, polynomial *out_polynomial) {
  expansion e = {variable, 0};
  *out_polynomial = (polynomial){0};
  bool matched = expand_terms(&e, v, out_polynomial->coefficients);
  out_polynomial->variable = e.variable;
  return matched && e.variable;
}

bool has_terms(const polynomial *p, const double terms[POLYNOMIAL_TERMS], double multiple) {
  for (int i = 0; i < POLYNOMIAL_TERMS; i++)
    if (!is_near(p->coefficients[i], terms[i] * multiple, p->variable->type)) return false;
  return multiple != 0 && isfinite(multiple);
}
