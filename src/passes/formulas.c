/* A formula and a value are each read as a polynomial in one inner part, and compared from the
 * outside in. So sums and products may be in any order, and constants may be merged. */
#include "passes/formulas.h"

#include <math.h>

typedef struct {
  const op_formula *variable; /* the input, or the one operator that is not a sum or a product */
  double coefficients[POLYNOMIAL_TERMS];
} formula_polynomial;

/* `out` starts zeroed. */
static bool expand_formula(const op_formula *f, const op_formula **variable, double *out) {
  if (f->kind == FORMULA_NUMBER) {
    out[0] = f->number;
    return true;
  }
  if (f->kind == FORMULA_INPUT || (f->op != OP_ADD && f->op != OP_SUB && f->op != OP_MUL)) {
    if (!*variable) *variable = f;
    out[1] = 1;
    return *variable == f || (f->kind == FORMULA_INPUT && (*variable)->kind == FORMULA_INPUT);
  }
  double a[POLYNOMIAL_TERMS] = {0}, b[POLYNOMIAL_TERMS] = {0};
  if (!expand_formula(f->a, variable, a) || !expand_formula(f->b, variable, b)) return false;
  if (f->op == OP_MUL) return multiply_terms(a, b, out);
  for (int i = 0; i < POLYNOMIAL_TERMS; i++) out[i] = f->op == OP_ADD ? a[i] + b[i] : a[i] - b[i];
  return true;
}

static bool as_polynomial(const op_formula *f, formula_polynomial *out) {
  *out = (formula_polynomial){0};
  return expand_formula(f, &out->variable, out->coefficients) && out->variable;
}

/* Whether only the term of the first degree is there. */
static bool is_proportional(const formula_polynomial *p) {
  for (int i = 0; i < POLYNOMIAL_TERMS; i++)
    if ((p->coefficients[i] != 0) != (i == 1)) return false;
  return true;
}

static bool equals_multiple(value *v, const op_formula *f, value *x, double multiple);

/* Reads `v` as a polynomial in the value that `variable` has at `x`. */
static bool match_in_variable(value *v, const op_formula *variable, value *x, polynomial *out) {
  if (variable->kind == FORMULA_INPUT) return match_polynomial(v, x, out);
  if (!match_polynomial(v, NULL, out)) return false;
  const node *n = value_made_by(out->variable, variable->op);
  return n && equals_multiple(input_of(n, 0), variable->a, x, 1) &&
         (!variable->b || equals_multiple(input_of(n, 1), variable->b, x, 1));
}

static bool equals_multiple(value *v, const op_formula *f, value *x, double multiple) {
  formula_polynomial expected;
  polynomial found;
  return as_polynomial(f, &expected) && match_in_variable(v, expected.variable, x, &found) &&
         has_terms(&found, expected.coefficients, multiple);
}

/* Whether `v` is some multiple of `gate`, which is stored. */
static bool match_multiplier(value *v, const formula_polynomial *gate, value *x,
                             double *out_multiple) {
  polynomial found;
  if (!match_in_variable(v, gate->variable, x, &found)) return false;
  *out_multiple = found.coefficients[1] / gate->coefficients[1];
  return has_terms(&found, gate->coefficients, *out_multiple);
}

/* The same for 1 / `v`, where the gate is a sigmoid and `v` spells it out as 1 + exp(-argument). */
static bool match_divisor(value *v, const formula_polynomial *gate, value *x,
                          double *out_multiple) {
  const op_formula *sigmoid = gate->variable;
  polynomial found;
  if (sigmoid->kind != FORMULA_OPERATOR || sigmoid->op != OP_SIGMOID || !is_proportional(gate) ||
      !match_polynomial(v, NULL, &found))
    return false;
  const node *exponential = value_made_by(found.variable, OP_EXP);
  *out_multiple = 1 / (found.coefficients[1] * gate->coefficients[1]);
  return exponential &&
         has_terms(&found, (double[POLYNOMIAL_TERMS]){1, 1}, found.coefficients[1]) &&
         equals_multiple(input_of(exponential, 0), sigmoid->a, x, -1);
}

bool match_gated_formula(const op_formula *f, value *x, factor gate, double *out_multiple) {
  formula_polynomial input, own_gate;
  if (f->kind != FORMULA_OPERATOR || f->op != OP_MUL || !as_polynomial(f->a, &input) ||
      input.variable->kind != FORMULA_INPUT || !is_proportional(&input) ||
      !as_polynomial(f->b, &own_gate) || fabs(gate.power) != 1)
    return false;
  if (!(gate.power == 1 ? match_multiplier : match_divisor)(gate.base, &own_gate, x, out_multiple))
    return false;
  *out_multiple /= input.coefficients[1];
  return true;
}
