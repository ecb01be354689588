/* Writing the element-wise operators and casts. */
#include <math.h>

#include "formats/onnx_export/writer.h"

/* Clip's defaults are finite, so a float's missing bound is spelt out. */
static const char *clip_bound(onnx_writer *w, data_type type, number bound, double none) {
  if (!isnan(number_real(bound, NAN))) return number_scalar(w, type, bound);
  return type_is_float(type) ? number_scalar(w, type, REAL_NUMBER(none)) : "";
}

static void write_clamp(onnx_writer *w, const node *n) {
  const clamp_options *o = n->options;
  data_type type = n->inputs.items[0]->type;
  const char *low = clip_bound(w, type, o->min, -INFINITY);
  const char *high = clip_bound(w, type, o->max, INFINITY);
  finish(w, NAMES(operand(w, 0), low, high), NO_ATTRIBUTES);
}

static void write_activation(onnx_writer *w, const node *n) {
  const alpha_beta_options *o = n->options;
  finish(w, NAMES(operand(w, 0)),
         ATTRIBUTES(REAL_ATTRIBUTE("alpha", o->alpha),
                    REAL_ATTRIBUTE(n->op == OP_HARD_SIGMOID ? "beta" : NULL, o->beta)));
}

static void write_gelu_tanh(onnx_writer *w, const node *n) {
  finish(w, names_of(w, n->inputs), ATTRIBUTES(STRING_ATTRIBUTE("approximate", "tanh")));
}

static void write_remainder(onnx_writer *w, const node *n) {
  finish(w, names_of(w, n->inputs), ATTRIBUTES(INT_ATTRIBUTE("fmod", 1)));
}

static void write_shift(onnx_writer *w, const node *n) {
  finish(w, names_of(w, n->inputs),
         ATTRIBUTES(STRING_ATTRIBUTE("direction", n->op == OP_SHIFT_LEFT ? "LEFT" : "RIGHT")));
}

static bool translate_integer_relu(graph *g, const node *n, value **out_values) {
  value *x = n->inputs.items[0];
  return !type_is_float(x->type) && replace_with(out_values, op_max(g, x, scalar_like(g, x, 0)));
}

static bool translate_real_mod(graph *g, const node *n, value **out_values) {
  value *a = n->inputs.items[0], *b = n->inputs.items[1];
  return type_is_float(a->type) &&
         replace_with(out_values, mod_from_remainder(g, op_binary(g, OP_REMAINDER, a, b), b));
}

static bool translate_not_equal(graph *g, const node *n, value **out_values) {
  return replace_with(out_values,
                      op_logical_not(g, op_equal(g, n->inputs.items[0], n->inputs.items[1])));
}

static bool translate_logic(graph *g, const node *n, value **out_values) {
  if (n->inputs.items[0]->type == WEFT_BOOL) return false;
  value_list inputs = inputs_of(g, n);
  int logical = n->op == OP_WHERE ? 1 : inputs.count;
  for (int i = 0; inputs.items && i < logical; i++) {
    inputs.items[i] = op_cast(g, inputs.items[i], WEFT_BOOL);
  }
  return rebuild(g, n, inputs, NULL, out_values);
}

static bool translate_where(graph *g, const node *n, value **out_values) {
  return translate_logic(g, n, out_values) ||
         rebuild_wider(g, n, 1, EXPORT_SIGNED | TYPE_BIT(WEFT_UINT8), out_values);
}

static bool translate_linear(graph *g, const node *n, value **out_values) {
  const alpha_beta_options *o = n->options;
  value *x = n->inputs.items[0];
  x = op_mul(g, x, scalar_like(g, x, o->alpha));
  return replace_with(out_values, add_number(g, x, o->beta));
}

/* PRelu broadcasts only its slope. */
static bool translate_prelu(graph *g, const node *n, value **out_values) {
  value *x = n->inputs.items[0], *slope = n->inputs.items[1];
  if (type_is_float(x->type) && value_same_shape(x, n->outputs.items[0])) return false;
  value *negative = op_lesser(g, x, scalar_like(g, x, 0));
  return replace_with(out_values, op_where(g, negative, op_mul(g, x, slope), x));
}

#define SINGLE_OR_DOUBLE (TYPE_BIT(WEFT_FLOAT32) | TYPE_BIT(WEFT_FLOAT64))
#define UNSIGNED (TYPE_BIT(WEFT_UINT8) | TYPE_BIT(WEFT_UINT32) | TYPE_BIT(WEFT_UINT64))

const export_def elementwise_exports[] = {
    {OP_ABS, "Abs", EXPORT_WIDE | EXPORT_BYTES},
    {OP_NEG, "Neg", EXPORT_SIGNED},
    {OP_RELU, "Relu", EXPORT_WIDE, NULL, translate_integer_relu},
    {OP_SIGN, "Sign", EXPORT_WIDE | EXPORT_BYTES},
    {OP_ACOS, "Acos", EXPORT_REALS},
    {OP_ACOSH, "Acosh", EXPORT_REALS},
    {OP_ASIN, "Asin", EXPORT_REALS},
    {OP_ASINH, "Asinh", EXPORT_REALS},
    {OP_ATAN, "Atan", EXPORT_REALS},
    {OP_ATANH, "Atanh", EXPORT_REALS},
    {OP_CEIL, "Ceil", EXPORT_REALS},
    {OP_COS, "Cos", EXPORT_REALS},
    {OP_COSH, "Cosh", EXPORT_REALS},
    {OP_ERF, "Erf", EXPORT_REALS},
    {OP_EXP, "Exp", EXPORT_REALS},
    {OP_FLOOR, "Floor", EXPORT_REALS},
    {OP_GELU, "Gelu", EXPORT_REALS},
    {OP_GELU_TANH, "Gelu", EXPORT_REALS, write_gelu_tanh},
    {OP_HARD_SWISH, "HardSwish", EXPORT_REALS},
    {OP_LOG, "Log", EXPORT_REALS},
    {OP_RECIPROCAL, "Reciprocal", EXPORT_REALS},
    {OP_ROUND_EVEN, "Round", EXPORT_REALS},
    {OP_SIGMOID, "Sigmoid", EXPORT_REALS},
    {OP_SIN, "Sin", EXPORT_REALS},
    {OP_SINH, "Sinh", EXPORT_REALS},
    {OP_SOFTPLUS, "Softplus", EXPORT_REALS},
    {OP_SOFTSIGN, "Softsign", EXPORT_REALS},
    {OP_SQRT, "Sqrt", EXPORT_REALS},
    {OP_TAN, "Tan", EXPORT_REALS},
    {OP_TANH, "Tanh", EXPORT_REALS},
    {OP_ADD, "Add", EXPORT_WIDE},
    {OP_SUB, "Sub", EXPORT_WIDE},
    {OP_MUL, "Mul", EXPORT_WIDE},
    {OP_DIV, "Div", EXPORT_WIDE},
    {OP_MAX, "Max", EXPORT_WIDE},
    {OP_MIN, "Min", EXPORT_WIDE},
    {OP_POW, "Pow", EXPORT_SIGNED},
    {OP_MOD, "Mod", EXPORT_WIDE, NULL, translate_real_mod},
    {OP_REMAINDER, "Mod", EXPORT_WIDE, write_remainder},
    {OP_BITWISE_NOT, "BitwiseNot", TYPES_INTEGER},
    {OP_BITWISE_AND, "BitwiseAnd", TYPES_INTEGER},
    {OP_BITWISE_OR, "BitwiseOr", TYPES_INTEGER},
    {OP_BITWISE_XOR, "BitwiseXor", TYPES_INTEGER},
    {OP_SHIFT_LEFT, "BitShift", UNSIGNED, write_shift},
    {OP_SHIFT_RIGHT, "BitShift", UNSIGNED, write_shift},
    {OP_EQUAL, "Equal", EXPORT_SIGNED | TYPE_BIT(WEFT_BOOL)},
    {OP_NOT_EQUAL, NULL, 0, NULL, translate_not_equal},
    {OP_GREATER, "Greater", EXPORT_WIDE},
    {OP_GREATER_OR_EQUAL, "GreaterOrEqual", EXPORT_WIDE},
    {OP_LESSER, "Less", EXPORT_WIDE},
    {OP_LESSER_OR_EQUAL, "LessOrEqual", EXPORT_WIDE},
    {OP_LOGICAL_AND, "And", 0, NULL, translate_logic},
    {OP_LOGICAL_OR, "Or", 0, NULL, translate_logic},
    {OP_LOGICAL_XOR, "Xor", 0, NULL, translate_logic},
    {OP_LOGICAL_NOT, "Not", 0, NULL, translate_logic},
    {OP_IS_NAN, "IsNaN", EXPORT_REALS},
    {OP_IS_INFINITE, "IsInf", EXPORT_REALS},
    {OP_ELU, "Elu", EXPORT_REALS, write_activation},
    {OP_HARD_SIGMOID, "HardSigmoid", EXPORT_REALS, write_activation},
    {OP_LEAKY_RELU, "LeakyRelu", EXPORT_REALS, write_activation},
    {OP_LINEAR, NULL, SINGLE_OR_DOUBLE, NULL, translate_linear},
    {OP_IDENTITY, "Identity"},
    {OP_CAST, "Cast", 0, write_cast},
    {OP_CLAMP, "Clip", EXPORT_WIDE | EXPORT_BYTES, write_clamp},
    {OP_PRELU, "PRelu", EXPORT_WIDE, NULL, translate_prelu},
    {OP_WHERE, "Where", 0, NULL, translate_where},
    {OP_COUNT},
};
