#include "graph/ops/elementwise.h"

#include <math.h>

#include "graph/compose.h"
#include "graph/ops/rules.h"

static void add_broadcast_output(graph *g, node *n, data_type type) {
  int rank = 0;
  dim shape[MAX_RANK];
  for (int i = 0; i < n->inputs.count; i++)
    rule_broadcast(g, &rank, shape, shape_of(n->inputs.items[i]));
  node_add_output(g, n, type, rank, shape);
}

static void infer_binary(graph *g, node *n) {
  add_broadcast_output(g, n, n->inputs.items[0]->type);
}

static void infer_predicate(graph *g, node *n) {
  add_broadcast_output(g, n, WEFT_BOOL);
}

static void infer_where(graph *g, node *n) {
  data_type type = n->inputs.items[1]->type;
  if (rule_type(g, n, 2, type)) add_broadcast_output(g, n, type);
}

static void infer_cast(graph *g, node *n) {
  const cast_options *options = n->options;
  add_broadcast_output(g, n, options->type);
}

static void infer_bit_cast(graph *g, node *n) {
  const value *input = n->inputs.items[0];
  data_type type = ((const cast_options *)n->options)->type;
  if (type_bits(type) != type_bits(input->type)) {
    graph_fail(g, WEFT_TYPE_ERROR, "%s has %d bits, but %s has %d", type_name(type),
               type_bits(type), type_name(input->type), type_bits(input->type));
  }
  node_add_output(g, n, type, input->rank, input->shape);
}

/* WebNN compares the bounds after casting them to the input's type. */
static void check_clamp(graph *g, const node *n) {
  const clamp_options *options = n->options;
  if (options->min.kind == NUMBER_ABSENT || options->max.kind == NUMBER_ABSENT) return;
  data_type type = n->inputs.items[0]->type;
  int64_t bounds[2];
  element_set_number(type, bounds, 0, options->min);
  element_set_number(type, bounds, 1, options->max);
  int64_t low = element_int(type, bounds, 0), high = element_int(type, bounds, 1);
  bool reversed = type_is_signed(type) ? low > high : (uint64_t)low > (uint64_t)high;
  if (type_is_float(type)) reversed = element_real(type, bounds, 0) > element_real(type, bounds, 1);
  if (reversed)
    graph_fail(g, WEFT_TYPE_ERROR, "minValue is %.17g, expected at most maxValue, %.17g",
               number_real(options->min, NAN), number_real(options->max, NAN));
}

/* Each size of the scale divides the input's: an element of it serves one block. */
static void add_quantization_output(graph *g, node *n, data_type type) {
  const value *input = n->inputs.items[0], *scale = n->inputs.items[1];
  if (scale->rank != input->rank) {
    graph_fail(g, WEFT_TYPE_ERROR, "scale has rank %d, expected %d", scale->rank, input->rank);
    return;
  }
  rule_shape(g, n, 2, shape_of(scale));
  for (int i = 0; i < input->rank; i++)
    if (scale->shape[i] != input->shape[i])
      rule_divides(g, input->shape[i], scale->shape[i], "the input's size on a scaled axis");
  node_add_output(g, n, type, input->rank, input->shape);
}

static void infer_quantize(graph *g, node *n) {
  add_quantization_output(g, n, n->inputs.items[2]->type);
}

static void infer_dequantize(graph *g, node *n) {
  add_quantization_output(g, n, n->inputs.items[1]->type);
}

#define TYPES_QUANTIZED (TYPES_BYTE | TYPES_NIBBLE | TYPE_BIT(WEFT_INT32) | TYPE_BIT(WEFT_UINT32))
#define PAIR(types) OPERANDS({"a", types, ANY_RANK}, {"b", types, ANY_RANK, OPERAND_SAME_TYPE})
#define ALPHA(initial) \
  { "alpha", OPTION_REAL, offsetof(alpha_beta_options, alpha), 0, initial }
#define BETA(initial) \
  { "beta", OPTION_REAL, offsetof(alpha_beta_options, beta), 0, initial }

#define UNARY(id, name, types)                                                            \
  {                                                                                       \
    id, name, ONE_INPUT(types, ANY_RANK), NO_OPTIONS, rule_same_as_input, OP_ELEMENTWISE, \
        ONE_OUTPUT(types, ANY_RANK)                                                       \
  }
#define ACTIVATION(id, name, ...)                                                                 \
  {                                                                                               \
    id, name, ONE_INPUT(TYPES_FLOAT, ANY_RANK), OPTIONS(__VA_ARGS__), sizeof(alpha_beta_options), \
        rule_same_as_input, OP_ELEMENTWISE, ONE_OUTPUT(TYPES_FLOAT, ANY_RANK)                     \
  }
#define COMPOSITE(id, name, definition)                                                         \
  {                                                                                             \
    id, name, ONE_INPUT(TYPES_FLOAT, ANY_RANK), NO_OPTIONS, rule_same_as_input, OP_ELEMENTWISE, \
        ONE_OUTPUT(TYPES_FLOAT, ANY_RANK), .formula = (definition)                              \
  }
#define BINARY(id, name, types) \
  { id, name, PAIR(types), NO_OPTIONS, infer_binary, OP_ELEMENTWISE, ONE_OUTPUT(types, ANY_RANK) }
#define PREDICATE(id, name, operands)                                \
  {                                                                  \
    id, name, operands, NO_OPTIONS, infer_predicate, OP_ELEMENTWISE, \
        ONE_OUTPUT(TYPES_LOGICAL, ANY_RANK)                          \
  }

/* The parts of a formula: the input, a number, and a function of one or two other parts. */
#define X (&(const op_formula){FORMULA_INPUT})
#define NUMBER(x) (&(const op_formula){FORMULA_NUMBER, x})
#define F(name, ...) (&(const op_formula){FORMULA_OPERATOR, 0, OP_##name, __VA_ARGS__})
#define TIMES(a, x) F(MUL, a, NUMBER(x))
#define PLUS(a, x) F(ADD, a, NUMBER(x))

#define ROOT_OF_2_OVER_PI 0.7978845608028654
#define GELU_CUBIC F(ADD, X, TIMES(F(MUL, F(MUL, X, X), X), 0.044715))

static const option_def cast_fields[] = {
    {"dataType", OPTION_TYPE, offsetof(cast_options, type), OPTION_POSITIONAL}, {0}};

const op_def elementwise_ops[] = {
    UNARY(OP_ABS, "abs", TYPES_SIGNED),
    UNARY(OP_NEG, "neg", TYPES_SIGNED),
    UNARY(OP_RELU, "relu", TYPES_SIGNED),
    UNARY(OP_SIGN, "sign", TYPES_SIGNED),
    UNARY(OP_ACOS, "acos", TYPES_FLOAT),
    UNARY(OP_ACOSH, "acosh", TYPES_FLOAT),
    UNARY(OP_ASIN, "asin", TYPES_FLOAT),
    UNARY(OP_ASINH, "asinh", TYPES_FLOAT),
    UNARY(OP_ATAN, "atan", TYPES_FLOAT),
    UNARY(OP_ATANH, "atanh", TYPES_FLOAT),
    UNARY(OP_CEIL, "ceil", TYPES_FLOAT),
    UNARY(OP_COS, "cos", TYPES_FLOAT),
    UNARY(OP_COSH, "cosh", TYPES_FLOAT),
    UNARY(OP_ERF, "erf", TYPES_FLOAT),
    UNARY(OP_EXP, "exp", TYPES_FLOAT),
    UNARY(OP_FLOOR, "floor", TYPES_FLOAT),
    UNARY(OP_HARD_SWISH, "hardSwish", TYPES_FLOAT),
    UNARY(OP_LOG, "log", TYPES_FLOAT),
    UNARY(OP_RECIPROCAL, "reciprocal", TYPES_FLOAT),
    UNARY(OP_ROUND_EVEN, "roundEven", TYPES_FLOAT),
    UNARY(OP_SIGMOID, "sigmoid", TYPES_FLOAT),
    UNARY(OP_SIN, "sin", TYPES_FLOAT),
    UNARY(OP_SINH, "sinh", TYPES_FLOAT),
    UNARY(OP_SOFTPLUS, "softplus", TYPES_FLOAT),
    UNARY(OP_SOFTSIGN, "softsign", TYPES_FLOAT),
    UNARY(OP_SQRT, "sqrt", TYPES_FLOAT),
    UNARY(OP_TAN, "tan", TYPES_FLOAT),
    UNARY(OP_TANH, "tanh", TYPES_FLOAT),
    UNARY(OP_BITWISE_NOT, "bitwiseNot", TYPES_INTEGER),
    BINARY(OP_ADD, "add", TYPES_ANY),
    BINARY(OP_SUB, "sub", TYPES_ANY),
    BINARY(OP_MUL, "mul", TYPES_ANY),
    BINARY(OP_DIV, "div", TYPES_ANY),
    BINARY(OP_MAX, "max", TYPES_ANY),
    BINARY(OP_MIN, "min", TYPES_ANY),
    BINARY(OP_POW, "pow", TYPES_ANY),
    BINARY(OP_MOD, "mod", TYPES_ANY),
    BINARY(OP_REMAINDER, "remainder", TYPES_ANY),
    BINARY(OP_BITWISE_AND, "bitwiseAnd", TYPES_INTEGER),
    BINARY(OP_BITWISE_OR, "bitwiseOr", TYPES_INTEGER),
    BINARY(OP_BITWISE_XOR, "bitwiseXor", TYPES_INTEGER),
    BINARY(OP_SHIFT_LEFT, "shiftLeft", TYPES_INTEGER),
    BINARY(OP_SHIFT_RIGHT, "shiftRight", TYPES_INTEGER),
    PREDICATE(OP_EQUAL, "equal", PAIR(TYPES_ANY)),
    PREDICATE(OP_NOT_EQUAL, "notEqual", PAIR(TYPES_ANY)),
    PREDICATE(OP_GREATER, "greater", PAIR(TYPES_ANY)),
    PREDICATE(OP_GREATER_OR_EQUAL, "greaterOrEqual", PAIR(TYPES_ANY)),
    PREDICATE(OP_LESSER, "lesser", PAIR(TYPES_ANY)),
    PREDICATE(OP_LESSER_OR_EQUAL, "lesserOrEqual", PAIR(TYPES_ANY)),
    PREDICATE(OP_LOGICAL_AND, "logicalAnd", PAIR(TYPES_LOGICAL)),
    PREDICATE(OP_LOGICAL_OR, "logicalOr", PAIR(TYPES_LOGICAL)),
    PREDICATE(OP_LOGICAL_XOR, "logicalXor", PAIR(TYPES_LOGICAL)),
    PREDICATE(OP_LOGICAL_NOT, "logicalNot", OPERANDS({"a", TYPES_LOGICAL, ANY_RANK})),
    PREDICATE(OP_IS_NAN, "isNaN", OPERANDS({"a", TYPES_FLOAT, ANY_RANK})),
    PREDICATE(OP_IS_INFINITE, "isInfinite", OPERANDS({"a", TYPES_FLOAT, ANY_RANK})),
    COMPOSITE(OP_GELU, "gelu", F(MUL, TIMES(X, 0.5), PLUS(F(ERF, TIMES(X, M_SQRT1_2)), 1))),
    COMPOSITE(OP_GELU_TANH, "geluTanh",
              F(MUL, TIMES(X, 0.5), PLUS(F(TANH, TIMES(GELU_CUBIC, ROOT_OF_2_OVER_PI)), 1))),
    COMPOSITE(OP_SILU, "silu", F(MUL, X, F(SIGMOID, X))),
    ACTIVATION(OP_ELU, "elu", ALPHA(1)),
    ACTIVATION(OP_HARD_SIGMOID, "hardSigmoid", ALPHA(0.2), BETA(0.5)),
    ACTIVATION(OP_LEAKY_RELU, "leakyRelu", ALPHA(0.01)),
    ACTIVATION(OP_LINEAR, "linear", ALPHA(1), BETA(0)),
    {OP_IDENTITY, "identity", ONE_INPUT(TYPES_MOVABLE, ANY_RANK), NO_OPTIONS, rule_same_as_input,
     OP_ELEMENTWISE | OP_MOVES_DATA, ONE_OUTPUT(TYPES_MOVABLE, ANY_RANK)},
    {OP_CAST, "cast", ONE_INPUT(TYPES_MOVABLE, ANY_RANK), cast_fields, sizeof(cast_options),
     infer_cast, OP_ELEMENTWISE, ONE_OUTPUT(TYPES_MOVABLE, ANY_RANK)},
    {OP_BIT_CAST, "bitCast", ONE_INPUT(TYPES_MOVABLE, ANY_RANK), cast_fields, sizeof(cast_options),
     infer_bit_cast, 0, ONE_OUTPUT(TYPES_MOVABLE, ANY_RANK)},
    {OP_CLAMP, "clamp", ONE_INPUT(TYPES_ANY, ANY_RANK),
     OPTIONS({"minValue", OPTION_NUMBER, offsetof(clamp_options, min)},
             {"maxValue", OPTION_NUMBER, offsetof(clamp_options, max)}),
     sizeof(clamp_options), rule_same_as_input, OP_ELEMENTWISE, ONE_OUTPUT(TYPES_ANY, ANY_RANK),
     check_clamp},
    {OP_PRELU, "prelu",
     OPERANDS({"input", TYPES_SIGNED, ANY_RANK},
              {"slope", TYPES_SIGNED, ANY_RANK, OPERAND_SAME_TYPE}),
     NO_OPTIONS, infer_binary, OP_ELEMENTWISE, ONE_OUTPUT(TYPES_SIGNED, ANY_RANK)},
    {OP_WHERE, "where",
     OPERANDS({"condition", TYPES_LOGICAL, ANY_RANK},
              {"trueValue", TYPES_ANY, ANY_RANK, OPERAND_STRINGS},
              {"falseValue", TYPES_ANY, ANY_RANK, OPERAND_STRINGS}),
     NO_OPTIONS, infer_where, OP_ELEMENTWISE, ONE_OUTPUT(TYPES_ANY, ANY_RANK)},
    /* Blocks are not ordinary broadcasting, so these two are not OP_ELEMENTWISE. */
    {OP_QUANTIZE_LINEAR, "quantizeLinear",
     OPERANDS({"input", TYPES_FLOAT, ANY_RANK}, {"scale", TYPES_FLOAT, ANY_RANK, OPERAND_SAME_TYPE},
              {"zeroPoint", TYPES_QUANTIZED, ANY_RANK, OPERAND_QUANTIZED}),
     NO_OPTIONS, infer_quantize, 0, ONE_OUTPUT(TYPES_QUANTIZED, ANY_RANK, OPERAND_QUANTIZED)},
    {OP_DEQUANTIZE_LINEAR, "dequantizeLinear",
     OPERANDS({"input", TYPES_QUANTIZED, ANY_RANK, OPERAND_QUANTIZED},
              {"scale", TYPES_FLOAT, ANY_RANK},
              {"zeroPoint", TYPES_QUANTIZED, ANY_RANK, OPERAND_QUANTIZED | OPERAND_SAME_TYPE}),
     OPTIONS({"accuracyLevel", OPTION_INT, offsetof(dequantize_options, accuracy_level),
              OPTION_EXTENSION}),
     sizeof(dequantize_options), infer_dequantize, 0, ONE_OUTPUT(TYPES_FLOAT, ANY_RANK)},
    {0},
};
