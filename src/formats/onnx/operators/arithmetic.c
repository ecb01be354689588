/* Element-wise mathematics, logic and casts. */
#include <math.h>

#include "formats/onnx/operators/compose.h"
#include "formats/onnx/tensor_proto.h"
#include "formats/onnx/values.h"

static void import_unary(onnx_node *n) {
  onnx_set_output(n, 0, op_unary(n->graph, (op_id)n->variant, onnx_input(n, 0)));
}

static void import_binary(onnx_node *n) {
  value *a = onnx_input(n, 0), *b = onnx_input(n, 1);
  /* Before opset 7, `b` broadcasts only if asked to, and may line up with any run of axes. */
  if (n->opset < 7 && onnx_flag(n, "broadcast", false)) {
    int64_t axis = onnx_int_in(n, "axis", a->rank - b->rank, 0, a->rank);
    dim_list ones = list_filled((int)(a->rank - b->rank - axis), 1);
    b = reshape_axes(n->graph, b, b->rank, b->rank, LIST(ones));
  }
  if (n->variant == OP_EQUAL && a->type == WEFT_STRING) n->variant = OP_STRING_EQUAL;
  bool divides = n->variant == OP_DIV || n->variant == OP_MOD || n->variant == OP_REMAINDER;
  /* Arithmetic on sizes has to fold, and reports a division by 0 itself. */
  if (divides && !value_made_by(b, OP_DIMS))
    b = op_checked(n->graph, b, NEEDS_DIVISOR, (int_list){0});
  onnx_set_output(n, 0, op_binary(n->graph, (op_id)n->variant, a, b));
}

static value *combine_inputs(onnx_node *n) {
  value *y = onnx_input(n, 0);
  for (int i = 1; i < n->proto->inputs.count; i++) {
    y = op_binary(n->graph, (op_id)n->variant, y, onnx_input(n, i));
  }
  return y;
}

static void import_variadic(onnx_node *n) {
  onnx_set_output(n, 0, combine_inputs(n));
}

static void import_mean(onnx_node *n) {
  value *sum = combine_inputs(n);
  onnx_set_output(n, 0, op_div(n->graph, sum, scalar_like(n->graph, sum, n->proto->inputs.count)));
}

/* `rough` is the power as float64 gives it, which has too few digits for a 64-bit integer. From an
 * exponent of 64 on, only powers of -1, 0 and 1 fit, and those are exact already. */
static value *exact_where_whole(graph *g, value *base, value *exponent, value *rough) {
  value *real = op_cast(g, exponent, WEFT_FLOAT64);
  value *count = op_cast(g, op_clamp(g, real, 0, 63), base->type);
  value *whole = op_equal(g, op_cast(g, count, WEFT_FLOAT64), real);
  return op_where(g, whole, op_pow(g, base, count), rough);
}

/* The exponent may have any type, and the result has the base's. */
static void import_pow(onnx_node *n) {
  graph *g = n->graph;
  value *base = onnx_input(n, 0), *exponent = onnx_input(n, 1);
  data_type type = base->type;
  if (type != exponent->type && !type_is_float(type)) {
    double power = 0;
    bool whole = !type_is_float(exponent->type) || (value_scalar(exponent, &power) && power >= 0 &&
                                                    power < 64 && power == (int)power);
    type = whole ? WEFT_INT64 : WEFT_FLOAT64;
  } else if (type != exponent->type && type_bits(type) == 16) {
    type = WEFT_FLOAT32;
  }
  value *y = op_pow(g, op_cast(g, base, type), op_cast(g, exponent, type));
  y = op_cast(g, y, base->type);
  if (type == WEFT_FLOAT64 && !type_is_float(base->type) && type_bits(base->type) == 64)
    y = exact_where_whole(g, base, exponent, y);
  onnx_set_output(n, 0, y);
}

static void import_mod(onnx_node *n) {
  n->variant = onnx_flag(n, "fmod", false) ? OP_REMAINDER : OP_MOD;
  import_binary(n);
}

/* A signed integer shifts as its bits do. To the right, a negative one is inverted before and
 * after, which fills it with ones. */
static value *signed_shift(graph *g, op_id op, value *x, value *amount, data_type bits) {
  value *zero = scalar_like(g, x, 0);
  value *fill =
      op == OP_SHIFT_LEFT ? zero : op_where(g, op_lesser(g, x, zero), scalar_like(g, x, -1), zero);
  value *y = op_cast(g, op_binary(g, OP_BITWISE_XOR, x, fill), bits);
  y = op_cast(g, op_binary(g, op, y, op_cast(g, amount, bits)), x->type);
  return op_binary(g, OP_BITWISE_XOR, y, fill);
}

static void import_bit_shift(onnx_node *n) {
  static const data_type unsigned_of[][2] = {{WEFT_INT8, WEFT_UINT8},
                                             {WEFT_INT16, WEFT_UINT16},
                                             {WEFT_INT32, WEFT_UINT32},
                                             {WEFT_INT64, WEFT_UINT64}};
  onnx_require_attribute(n, "direction");
  bool right = onnx_choice(n, "direction", CHOICES("LEFT", "RIGHT"), 0);
  n->variant = right ? OP_SHIFT_RIGHT : OP_SHIFT_LEFT;
  value *x = onnx_input(n, 0), *amount = onnx_input(n, 1);
  for (int i = 0; i < COUNT_OF(unsigned_of); i++) {
    if (x->type != unsigned_of[i][0] || amount->type != x->type) continue;
    onnx_set_output(n, 0, signed_shift(n->graph, (op_id)n->variant, x, amount, unsigned_of[i][1]));
    return;
  }
  import_binary(n);
}

/* In these two, `u` has lost some of the digits of x. The function is worked out for the argument
 * that `u` does stand for, and scaled by the ratio of x to that (Kahan's method). */

static void import_log1p(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_input(n, 0), *u = add_number(g, x, 1), *kept = add_number(g, u, -1);
  value *y = op_mul(g, op_log(g, u), op_div(g, x, kept));
  value *is_x = op_logical_or(g, op_equal(g, u, scalar_like(g, x, 1)),
                              op_equal(g, u, scalar_like(g, x, INFINITY)));
  onnx_set_output(n, 0, op_where(g, is_x, x, y));
}

static void import_expm1(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_input(n, 0), *one = scalar_like(g, x, 1);
  value *u = op_exp(g, x), *plain = op_sub(g, u, one);
  value *near_zero = op_mul(g, plain, op_div(g, x, op_log(g, u)));
  near_zero = op_where(g, op_equal(g, u, one), x, near_zero);
  onnx_set_output(n, 0, op_where(g, op_lesser(g, op_abs(g, x), one), near_zero, plain));
}

static void import_is_inf(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_input(n, 0), *zero = scalar_like(g, x, 0);
  value *y = op_is_infinite(g, x);
  if (!onnx_flag(n, "detect_negative", true)) y = op_logical_and(g, y, op_greater(g, x, zero));
  if (!onnx_flag(n, "detect_positive", true)) y = op_logical_and(g, y, op_lesser(g, x, zero));
  onnx_set_output(n, 0, y);
}

static bool compares_with_zero(const value *condition, op_id comparison, const value *x) {
  const node *n = value_made_by(condition, comparison);
  double bound;
  return n && n->inputs.items[0] == x && value_scalar(n->inputs.items[1], &bound) && bound == 0;
}

static bool turns_by_pi(const value *turned, op_id op, const value *angle) {
  const node *n = value_made_by(turned, op);
  double turn;
  return n && n->inputs.items[0] == angle && value_scalar(n->inputs.items[1], &turn) &&
         fabs(turn - M_PI) < 0.01;
}

/* PyTorch exports atan2(y, x) as Where(x < 0, Where(y > 0, a + pi, a - pi), a), in which a is
 * Atan(y / x). This gives the division, if these are the outer Where's operands. */
static const node *match_atan2(const value *is_left, const value *turned, const value *angle) {
  const node *atan = value_made_by(angle, OP_ATAN), *inner = value_made_by(turned, OP_WHERE);
  const node *slope = atan ? value_made_by(atan->inputs.items[0], OP_DIV) : NULL;
  const bool matches =
      slope && inner && compares_with_zero(is_left, OP_LESSER, slope->inputs.items[1]) &&
      compares_with_zero(inner->inputs.items[0], OP_GREATER, slope->inputs.items[0]) &&
      turns_by_pi(inner->inputs.items[1], OP_ADD, angle) &&
      turns_by_pi(inner->inputs.items[2], OP_SUB, angle);
  return matches ? slope : NULL;
}

static bool is_part_of_spectrum(const value *v) {
  while (v->producer && op_get(v->producer->op)->flags & OP_MOVES_DATA)
    v = v->producer->inputs.items[0];
  return value_made_by(v, OP_DFT);
}

static void import_where(onnx_node *n) {
  graph *g = n->graph;
  value *condition = onnx_input(n, 0), *if_true = onnx_input(n, 1), *if_false = onnx_input(n, 2);
  const node *slope = match_atan2(condition, if_true, if_false);
  if (slope) {
    value *y = slope->inputs.items[0], *x = slope->inputs.items[1];
    value *zero = scalar_like(g, x, 0), *is_real = op_equal(g, y, zero);
    /* At the origin those nodes give NaN, where their author saw 0. A spectrum's phase meets the
     * origin whenever a bin cancels exactly. */
    if_false = op_where(g, op_logical_and(g, op_equal(g, x, zero), is_real), zero, if_false);
    /* The first and middle bins of a real signal's spectrum are real. Where one is negative, the
     * author saw pi. Those nodes give -pi for an imaginary part of exactly 0, and either for one
     * that holds rounding errors, so the file leaves it open. */
    if (is_part_of_spectrum(y))
      if_true = op_where(g, is_real, if_true->producer->inputs.items[1], if_true);
  }
  onnx_set_output(n, 0, op_where(g, condition, if_true, if_false));
}

static void cast_to(onnx_node *n, data_type type) {
  /* These two apply to 8-bit floats alone, which are refused as types. */
  onnx_ignore(n, "saturate");
  onnx_ignore(n, "round_mode");
  value *x = onnx_input(n, 0);
  /* To 4 bits, a float is rounded and then wraps. */
  if (type_bits(type) == 4 && type_is_float(x->type)) {
    x = op_cast(n->graph, op_round_even(n->graph, x), WEFT_INT32);
  }
  onnx_set_output(n, 0, onnx_cast(n->graph, x, type));
}

static data_type target_type(onnx_node *n) {
  data_type type = WEFT_FLOAT32;
  int64_t code = onnx_required_int(n, "to");
  if (!graph_failed(n->graph)) graph_try(n->graph, onnx_type_from_code(code, &type));
  return type;
}

static void import_cast(onnx_node *n) {
  cast_to(n, target_type(n));
}

static void import_bit_cast(onnx_node *n) {
  cast_options options = {target_type(n)};
  onnx_set_output(n, 0, graph_op(n->graph, OP_BIT_CAST, VALUES(onnx_input(n, 0)), &options));
}

static void import_cast_like(onnx_node *n) {
  cast_to(n, onnx_input(n, 1)->type);
}

static void import_identity(onnx_node *n) {
  onnx_require_input(n, 0);
  onnx_set_output_item(n, 0, onnx_input_item(n, 0));
}

const onnx_operator onnx_arithmetic_operators[] = {
    {"Abs", import_unary, 1, OP_ABS},
    {"Acos", import_unary, 7, OP_ACOS},
    {"Acosh", import_unary, 9, OP_ACOSH},
    {"Add", import_binary, 1, OP_ADD},
    {"And", import_binary, 1, OP_LOGICAL_AND},
    {"Asin", import_unary, 7, OP_ASIN},
    {"Asinh", import_unary, 9, OP_ASINH},
    {"Atan", import_unary, 7, OP_ATAN},
    {"Atanh", import_unary, 9, OP_ATANH},
    {"BitCast", import_bit_cast, 26},
    {"BitShift", import_bit_shift, 11},
    {"BitwiseAnd", import_binary, 18, OP_BITWISE_AND},
    {"BitwiseNot", import_unary, 18, OP_BITWISE_NOT},
    {"BitwiseOr", import_binary, 18, OP_BITWISE_OR},
    {"BitwiseXor", import_binary, 18, OP_BITWISE_XOR},
    {"Cast", import_cast, 6},
    {"CastLike", import_cast_like, 15},
    {"Ceil", import_unary, 1, OP_CEIL},
    {"Cos", import_unary, 7, OP_COS},
    {"Cosh", import_unary, 9, OP_COSH},
    {"Det", import_unary, 11, OP_DETERMINANT},
    {"Div", import_binary, 1, OP_DIV},
    {"Equal", import_binary, 1, OP_EQUAL},
    {"Erf", import_unary, 9, OP_ERF},
    {"Exp", import_unary, 1, OP_EXP},
    {"Expm1", import_expm1, 29, .widen = true},
    {"Floor", import_unary, 1, OP_FLOOR},
    {"Greater", import_binary, 1, OP_GREATER},
    {"GreaterOrEqual", import_binary, 12, OP_GREATER_OR_EQUAL},
    {"Identity", import_identity, 1},
    {"IsInf", import_is_inf, 10},
    {"IsNaN", import_unary, 9, OP_IS_NAN},
    {"Less", import_binary, 1, OP_LESSER},
    {"LessOrEqual", import_binary, 12, OP_LESSER_OR_EQUAL},
    {"Log", import_unary, 1, OP_LOG},
    {"Log1p", import_log1p, 29, .widen = true},
    {"Max", import_variadic, 1, OP_MAX},
    {"Mean", import_mean, 1, OP_ADD, .widen = true},
    {"Min", import_variadic, 1, OP_MIN},
    {"Mod", import_mod, 10},
    {"Mul", import_binary, 1, OP_MUL},
    {"Neg", import_unary, 1, OP_NEG},
    {"Not", import_unary, 1, OP_LOGICAL_NOT},
    {"Or", import_binary, 1, OP_LOGICAL_OR},
    {"Pow", import_pow, 1},
    {"Reciprocal", import_unary, 1, OP_RECIPROCAL},
    {"Round", import_unary, 11, OP_ROUND_EVEN},
    {"Sign", import_unary, 9, OP_SIGN},
    {"Sin", import_unary, 7, OP_SIN},
    {"Sinh", import_unary, 9, OP_SINH},
    {"Sqrt", import_unary, 1, OP_SQRT},
    {"Sub", import_binary, 1, OP_SUB},
    {"Sum", import_variadic, 1, OP_ADD},
    {"Tan", import_unary, 7, OP_TAN},
    {"Where", import_where, 9},
    {"Xor", import_binary, 1, OP_LOGICAL_XOR},
    /* Activations that need no composition */
    {"HardSwish", import_unary, 14, OP_HARD_SWISH},
    {"Relu", import_unary, 1, OP_RELU},
    {"Sigmoid", import_unary, 1, OP_SIGMOID},
    {"Softplus", import_unary, 1, OP_SOFTPLUS},
    {"Softsign", import_unary, 1, OP_SOFTSIGN},
    {"Tanh", import_unary, 1, OP_TANH},
    {0},
};
