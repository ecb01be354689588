#include "reference/scalar.h"

#include "reference/access.h"

static double real_sign(double x) {
  return x > 0 ? 1 : (x < 0 ? -1 : x);
}
static double real_neg(double x) {
  return -x;
}
static double real_reciprocal(double x) {
  return 1 / x;
}
/* musl's acosh gives a number for large negative ones. */
static double real_acosh(double x) {
  return x < 1 ? NAN : acosh(x);
}
static double real_relu(double x) {
  return real_max(x, 0);
}
static double real_sigmoid(double x) {
  return 1 / (1 + exp(-x));
}
static double real_softplus(double x) {
  return real_max(x, 0) + log1p(exp(-fabs(x)));
}
static double real_softsign(double x) {
  return x / (1 + fabs(x));
}
/* The formulas of the two GELUs add 1 to nearly -1 for a negative x, and so lose digits. */
static double real_gelu(double x) {
  return 0.5 * x * erfc(-x * M_SQRT1_2);
}
static double real_gelu_tanh(double x) {
  return x * real_sigmoid(2 * sqrt(M_2_PI) * (x + 0.044715 * x * x * x));
}
static double real_hard_swish(double x) {
  return x * real_min(real_max(x + 3, 0), 6) / 6;
}
static double real_is_nan(double x) {
  return isnan(x) != 0;
}
static double real_is_infinite(double x) {
  return isinf(x) != 0;
}
static double real_logical_not(double x) {
  return x == 0;
}

static double real_add(double a, double b) {
  return a + b;
}
static double real_sub(double a, double b) {
  return a - b;
}
static double real_mul(double a, double b) {
  return a * b;
}
static double real_div(double a, double b) {
  return a / b;
}
static double real_prelu(double a, double b) {
  return a < 0 ? a * b : a;
}
static double real_equal(double a, double b) {
  return a == b;
}
static double real_not_equal(double a, double b) {
  return a != b;
}
static double real_greater(double a, double b) {
  return a > b;
}
static double real_greater_or_equal(double a, double b) {
  return a >= b;
}
static double real_lesser(double a, double b) {
  return a < b;
}
static double real_lesser_or_equal(double a, double b) {
  return a <= b;
}
static double real_logical_and(double a, double b) {
  return a != 0 && b != 0;
}
static double real_logical_or(double a, double b) {
  return a != 0 || b != 0;
}
static double real_logical_xor(double a, double b) {
  return (a != 0) != (b != 0);
}
static double real_mod(double a, double b) {
  double rest = fmod(a, b);
  if (rest == 0) return copysign(0, b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

static double real_elu(double x, const alpha_beta_options *o) {
  return x < 0 ? o->alpha * expm1(x) : x;
}
static double real_leaky_relu(double x, const alpha_beta_options *o) {
  return x < 0 ? o->alpha * x : x;
}
static double real_linear(double x, const alpha_beta_options *o) {
  return o->alpha * x + o->beta;
}
static double real_hard_sigmoid(double x, const alpha_beta_options *o) {
  return real_min(real_max(real_linear(x, o), 0), 1);
}

static int64_t int_neg(int_pair p) {
  return wrapping_sub(0, p.a);
}
static int64_t int_abs(int_pair p) {
  return int_less(p.type, p.a, 0) ? int_neg(p) : p.a;
}
static int64_t int_relu(int_pair p) {
  return int_less(p.type, p.a, 0) ? 0 : p.a;
}
static int64_t int_add(int_pair p) {
  return wrapping_add(p.a, p.b);
}
static int64_t int_sub(int_pair p) {
  return wrapping_sub(p.a, p.b);
}
static int64_t int_mul(int_pair p) {
  return wrapping_mul(p.a, p.b);
}
static int64_t int_prelu(int_pair p) {
  return int_less(p.type, p.a, 0) ? int_mul(p) : p.a;
}
static int64_t int_equal(int_pair p) {
  return p.a == p.b;
}
static int64_t int_not_equal(int_pair p) {
  return p.a != p.b;
}
static int64_t int_lesser(int_pair p) {
  return int_less(p.type, p.a, p.b);
}
static int64_t int_greater(int_pair p) {
  return int_less(p.type, p.b, p.a);
}
static int64_t int_lesser_or_equal(int_pair p) {
  return !int_greater(p);
}
static int64_t int_greater_or_equal(int_pair p) {
  return !int_lesser(p);
}
static int64_t int_max(int_pair p) {
  return int_greater(p) ? p.a : p.b;
}
static int64_t int_min(int_pair p) {
  return int_lesser(p) ? p.a : p.b;
}
static int64_t int_bitwise_and(int_pair p) {
  return p.a & p.b;
}
static int64_t int_bitwise_or(int_pair p) {
  return p.a | p.b;
}
static int64_t int_bitwise_xor(int_pair p) {
  return p.a ^ p.b;
}
static int64_t int_bitwise_not(int_pair p) {
  return p.type == WEFT_BOOL ? !p.a : ~p.a;
}
static int64_t int_shift_left(int_pair p) {
  return (uint64_t)p.b < 64 ? (int64_t)((uint64_t)p.a << p.b) : 0;
}

static int64_t int_shift_right(int_pair p) {
  bool negative = int_less(p.type, p.a, 0);
  uint64_t bits = (uint64_t)(negative ? ~p.a : p.a);
  bits = (uint64_t)p.b < 64 ? bits >> p.b : 0;
  return (int64_t)(negative ? ~bits : bits);
}

static int64_t int_div(int_pair p) {
  if (p.b == 0) return 0;
  if (p.type == WEFT_UINT64) return (int64_t)((uint64_t)p.a / (uint64_t)p.b);
  return p.b == -1 ? int_neg(p) : p.a / p.b;
}

static int64_t int_remainder(int_pair p) {
  return p.b == 0 ? 0 : wrapping_sub(p.a, wrapping_mul(int_div(p), p.b));
}

static int64_t int_mod(int_pair p) {
  int64_t rest = int_remainder(p);
  bool signs_differ = int_less(p.type, rest, 0) != int_less(p.type, p.b, 0);
  return rest != 0 && signs_differ ? rest + p.b : rest;
}

static int64_t int_pow(int_pair p) {
  if (int_less(p.type, p.b, 0) && p.a != 1 && p.a != -1) return 0;
  int64_t result = 1, square = p.a;
  for (uint64_t exponent = (uint64_t)p.b; exponent != 0; exponent >>= 1) {
    if (exponent & 1) result = wrapping_mul(result, square);
    square = wrapping_mul(square, square);
  }
  return result;
}

static const scalar_function functions[OP_COUNT] = {
    [OP_ABS] = {.unary = fabs, .integer = int_abs},
    [OP_ACOS] = {.unary = acos},
    [OP_ACOSH] = {.unary = real_acosh},
    [OP_ADD] = {.binary = real_add, .integer = int_add},
    [OP_ASIN] = {.unary = asin},
    [OP_ASINH] = {.unary = asinh},
    [OP_ATAN] = {.unary = atan},
    [OP_ATANH] = {.unary = atanh},
    [OP_BITWISE_AND] = {.integer = int_bitwise_and},
    [OP_BITWISE_NOT] = {.integer = int_bitwise_not},
    [OP_BITWISE_OR] = {.integer = int_bitwise_or},
    [OP_BITWISE_XOR] = {.integer = int_bitwise_xor},
    [OP_CEIL] = {.unary = ceil},
    [OP_COS] = {.unary = cos},
    [OP_COSH] = {.unary = cosh},
    [OP_DIV] = {.binary = real_div, .integer = int_div},
    [OP_ELU] = {.parametric = real_elu},
    [OP_EQUAL] = {.binary = real_equal, .integer = int_equal},
    [OP_ERF] = {.unary = erf},
    [OP_EXP] = {.unary = exp},
    [OP_FLOOR] = {.unary = floor},
    [OP_GELU] = {.unary = real_gelu},
    [OP_GELU_TANH] = {.unary = real_gelu_tanh},
    [OP_GREATER] = {.binary = real_greater, .integer = int_greater},
    [OP_GREATER_OR_EQUAL] = {.binary = real_greater_or_equal, .integer = int_greater_or_equal},
    [OP_HARD_SIGMOID] = {.parametric = real_hard_sigmoid},
    [OP_HARD_SWISH] = {.unary = real_hard_swish},
    [OP_IS_INFINITE] = {.unary = real_is_infinite},
    [OP_IS_NAN] = {.unary = real_is_nan},
    [OP_LEAKY_RELU] = {.parametric = real_leaky_relu},
    [OP_LESSER] = {.binary = real_lesser, .integer = int_lesser},
    [OP_LESSER_OR_EQUAL] = {.binary = real_lesser_or_equal, .integer = int_lesser_or_equal},
    [OP_LINEAR] = {.parametric = real_linear},
    [OP_LOG] = {.unary = log},
    [OP_LOGICAL_AND] = {.binary = real_logical_and},
    [OP_LOGICAL_NOT] = {.unary = real_logical_not},
    [OP_LOGICAL_OR] = {.binary = real_logical_or},
    [OP_LOGICAL_XOR] = {.binary = real_logical_xor},
    [OP_MAX] = {.binary = real_max, .integer = int_max},
    [OP_MIN] = {.binary = real_min, .integer = int_min},
    [OP_MOD] = {.binary = real_mod, .integer = int_mod},
    [OP_MUL] = {.binary = real_mul, .integer = int_mul},
    [OP_NEG] = {.unary = real_neg, .integer = int_neg},
    [OP_NOT_EQUAL] = {.binary = real_not_equal, .integer = int_not_equal},
    [OP_POW] = {.binary = pow, .integer = int_pow},
    [OP_PRELU] = {.binary = real_prelu, .integer = int_prelu},
    [OP_RECIPROCAL] = {.unary = real_reciprocal},
    [OP_RELU] = {.unary = real_relu, .integer = int_relu},
    [OP_REMAINDER] = {.binary = fmod, .integer = int_remainder},
    [OP_ROUND_EVEN] = {.unary = nearbyint},
    [OP_SHIFT_LEFT] = {.integer = int_shift_left},
    [OP_SHIFT_RIGHT] = {.integer = int_shift_right},
    [OP_SIGMOID] = {.unary = real_sigmoid},
    [OP_SIGN] = {.unary = real_sign},
    [OP_SIN] = {.unary = sin},
    [OP_SINH] = {.unary = sinh},
    [OP_SOFTPLUS] = {.unary = real_softplus},
    [OP_SOFTSIGN] = {.unary = real_softsign},
    [OP_SQRT] = {.unary = sqrt},
    [OP_SUB] = {.binary = real_sub, .integer = int_sub},
    [OP_TAN] = {.unary = tan},
    [OP_TANH] = {.unary = tanh},
};

const scalar_function *scalar_function_of(op_id op) {
  const scalar_function *f = &functions[op];
  return f->unary || f->binary || f->parametric || f->integer ? f : NULL;
}

double scalar_evaluate_formula(const op_formula *f, double x) {
  if (f->kind != FORMULA_OPERATOR) return f->kind == FORMULA_INPUT ? x : f->number;
  const scalar_function *function = &functions[f->op];
  double a = scalar_evaluate_formula(f->a, x);
  if (f->b) return function->binary(a, scalar_evaluate_formula(f->b, x));
  return function->unary ? function->unary(a) : scalar_evaluate_formula(op_get(f->op)->formula, a);
}
