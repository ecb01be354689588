/* The CPU's element-wise steps on integers and quantised data, against the reference evaluator. */
#include <math.h>

#include "support/draws.h"
#include "support/instruction_sets.h"

static const op_id comparisons[] = {OP_EQUAL,  OP_NOT_EQUAL,       OP_GREATER,
                                    OP_LESSER, OP_LESSER_OR_EQUAL, OP_GREATER_OR_EQUAL};

static data_type any_integer(trial *t) {
  return TRIAL_PICK(t, WEFT_INT8, WEFT_UINT8, WEFT_INT16, WEFT_UINT16, WEFT_INT32, WEFT_UINT32,
                    WEFT_INT64, WEFT_UINT64);
}

static int_list any_shape(trial *t, dim *out_shape) {
  return trial_shape(t, TRIAL_PICK(t, 0, 1, 1, 2, 2, 3, 4, 8), 5000, out_shape);
}

/* An input that broadcasts to `shape`, with elements that are often equal or span the type. */
static value *operand(trial *t, data_type type, int_list shape) {
  dim own[MAX_RANK];
  bool whole = random_bool(&t->random);
  for (int i = 0; i < shape.count; i++)
    own[i] = whole || random_bool(&t->random) ? shape.items[i] : 1;
  double limit = random_bool(&t->random) ? 4 : 1.8e19;
  return trial_input_in(t, type, (int_list){shape.count, own}, -limit, limit);
}

static void build_arithmetic(trial *t) {
  static const op_id binary[] = {OP_ADD,        OP_SUB,         OP_MUL,        OP_DIV,
                                 OP_MAX,        OP_MIN,         OP_POW,        OP_MOD,
                                 OP_REMAINDER,  OP_BITWISE_AND, OP_BITWISE_OR, OP_BITWISE_XOR,
                                 OP_SHIFT_LEFT, OP_SHIFT_RIGHT, OP_PRELU};
  static const op_id unary[] = {OP_NEG, OP_RELU, OP_SIGN, OP_BITWISE_NOT};
  graph *g = t->graph;
  dim sizes[MAX_RANK];
  int_list shape = any_shape(t, sizes);
  data_type type = any_integer(t);
  value *a = operand(t, type, shape), *b = operand(t, type, shape);
  for (int i = 0; i < COUNT_OF(binary); i++) trial_output(t, op_binary(g, binary[i], a, b));
  for (int i = 0; i < COUNT_OF(unary); i++) trial_output(t, op_unary(g, unary[i], a));
  if (type_is_signed(type)) trial_output(t, op_abs(g, a));
  trial_output(t, op_clamp(g, a, -2, 1000));
  trial_output(t, op_where(g, operand(t, WEFT_BOOL, shape), a, b));
}

/* Dividends too large for float64, in rows that share a divisor. */
static void build_division_by_one(trial *t) {
  const data_type type = TRIAL_PICK(t, WEFT_INT64, WEFT_UINT64);
  const int64_t divisors[] = {1, 2, 3, 100003, INT64_MAX, INT64_MIN, -7, 0, INT64_C(1) << 40};
  const int64_t ends[] = {0, INT64_MIN, INT64_MAX, -1, 1, INT64_MIN + 1, -(INT64_C(3) << 60), 6};
  value *parts[] = {trial_input_data(t, type, INTS(COUNT_OF(ends)), ends),
                    trial_input_in(t, type, INTS(1500), -9e18, 9e18)};
  value *a = op_concat(t->graph, (value_list){2, parts}, 0);
  value *b = trial_input_data(t, type, INTS(COUNT_OF(divisors), 1), divisors);
  static const op_id ops[] = {OP_DIV, OP_MOD, OP_REMAINDER};
  for (int i = 0; i < COUNT_OF(ops); i++) trial_output(t, op_binary(t->graph, ops[i], a, b));
}

static void build_predicates(trial *t) {
  graph *g = t->graph;
  dim sizes[MAX_RANK];
  int_list shape = any_shape(t, sizes);
  data_type type = any_integer(t);
  type = TRIAL_PICK(t, type, type, type, WEFT_BOOL, WEFT_FLOAT64);
  value *a = operand(t, type, shape), *b = operand(t, type, shape);
  for (int i = 0; i < COUNT_OF(comparisons); i++)
    trial_output(t, op_binary(g, comparisons[i], a, b));
  if (type == WEFT_FLOAT64) return;
  trial_output(t, op_logical_and(g, a, b));
  trial_output(t, op_logical_or(g, a, b));
  trial_output(t, op_binary(g, OP_LOGICAL_XOR, a, b));
  trial_output(t, op_logical_not(g, a));
}

static void build_casts(trial *t) {
  graph *g = t->graph;
  dim sizes[MAX_RANK];
  int_list shape = any_shape(t, sizes);
  double limit = (const double[]){3, 300, 7e4, 5e9, 2e19}[random_int(&t->random, 0, 4)];
  value *single = trial_input_in(t, WEFT_FLOAT32, shape, -limit, limit);
  value *twice = trial_input_in(t, WEFT_FLOAT64, shape, -limit, limit);
  value *whole = operand(t, any_integer(t), shape);
  value *sources[] = {single, twice, whole, operand(t, WEFT_BOOL, shape)};
  for (int i = 0; i < COUNT_OF(sources); i++) {
    trial_output(t, op_cast(g, sources[i], any_integer(t)));
  }
  trial_output(t, op_cast(g, whole, WEFT_BOOL));
  trial_output(t, op_cast(g, single, WEFT_FLOAT64));
  trial_output(t, op_cast(g, single, WEFT_BFLOAT16));
  trial_output(t, op_cast(g, twice, WEFT_FLOAT32));
  trial_output(t, op_cast(g, trial_input(t, WEFT_BFLOAT16, shape), WEFT_FLOAT32));
}

static void build_quantization(trial *t) {
  dim shape[4], blocks[4];
  int rank = TRIAL_PICK(t, 0, 1, 2, 3, 4);
  trial_shape(t, rank, 1000, shape);
  for (int i = 0; i < rank; i++) {
    blocks[i] = random_bool(&t->random) ? 1 : shape[i];
    shape[i] *= i + 1 < rank ? TRIAL_PICK(t, 1, 1, 2, 3) : TRIAL_PICK(t, 1, 2, 3, 16, 37);
  }
  data_type type = TRIAL_PICK(t, WEFT_INT8, WEFT_UINT8, WEFT_INT4, WEFT_UINT4, WEFT_INT16,
                              WEFT_UINT16, WEFT_INT32, WEFT_UINT32);
  value *scales = trial_constant_in(t, WEFT_FLOAT32, (int_list){rank, blocks}, 0.002, 0.3);
  value *zeros = trial_input(t, type, (int_list){rank, blocks});
  value *levels = trial_input_in(t, type, (int_list){rank, shape}, -5e9, 5e9);
  value *x = trial_input(t, WEFT_FLOAT32, (int_list){rank, shape});
  trial_output(t, graph_op(t->graph, OP_DEQUANTIZE_LINEAR, VALUES(levels, scales, zeros), NULL));
  if (type_bits(type) == 32) return;
  trial_output(t, graph_op(t->graph, OP_QUANTIZE_LINEAR, VALUES(x, scales, zeros), NULL));
}

/* Quotients on and next to every tie, where a product by the inverse scale would round wrongly. */
static void build_ties(trial *t) {
  float scale = (float)random_real(&t->random, 0.001, 3), x[3][520];
  for (int i = 0; i < COUNT_OF(x[0]); i++) {
    x[0][i] = ((float)i - 259.5f) * scale;
    x[1][i] = nextafterf(x[0][i], INFINITY);
    x[2][i] = nextafterf(x[0][i], -INFINITY);
  }
  value *operands[] = {trial_input_data(t, WEFT_FLOAT32, INTS(3, 520), x),
                       trial_input_data(t, WEFT_FLOAT32, INTS(1, 1), &scale),
                       trial_constant(t, TRIAL_PICK(t, WEFT_UINT8, WEFT_INT8), INTS(1, 1))};
  trial_output(t, graph_op(t->graph, OP_QUANTIZE_LINEAR, (value_list){3, operands}, NULL));
}

/* Long rows with a scale each, among which one may be too small for a product by its inverse. */
static void build_quantized_rows(trial *t) {
  float scales[5];
  for (int i = 0; i < COUNT_OF(scales); i++) scales[i] = (float)random_real(&t->random, 0.001, 0.1);
  if (TRIAL_PICK(t, 0, 0, 1)) scales[2] = 0x1p-130f;
  const int64_t length = TRIAL_PICK(t, 127, 128, 131, 1700, 8200);
  const data_type type = TRIAL_PICK(t, WEFT_UINT8, WEFT_INT8, WEFT_INT4);
  value *operands[] = {trial_input(t, WEFT_FLOAT32, INTS(2, 5, length)),
                       trial_input_data(t, WEFT_FLOAT32, INTS(1, 5, 1), scales),
                       trial_constant(t, type, INTS(1, 5, 1))};
  trial_output(t, graph_op(t->graph, OP_QUANTIZE_LINEAR, (value_list){3, operands}, NULL));
}

static value *every_byte_dequantized(trial *t, int_list shape) {
  uint8_t bytes[256];
  for (int i = 0; i < COUNT_OF(bytes); i++) bytes[i] = (uint8_t)i;
  data_type type = TRIAL_PICK(t, WEFT_UINT8, WEFT_INT8);
  /* Tenths give products that are equal in theory, and may differ once rounded. */
  float scale = (float)TRIAL_PICK(t, 1, 2, 3, 7, 10, -3) / 10;
  value *scales = trial_input_data(t, WEFT_FLOAT32, INTS(1, 1), &scale);
  value *zeros = trial_constant(t, type, INTS(1, 1));
  value *x = trial_input_data(t, type, shape, bytes);
  return graph_op(t->graph, OP_DEQUANTIZE_LINEAR, VALUES(x, scales, zeros), NULL);
}

static void build_quantized_comparisons(trial *t) {
  value *a = every_byte_dequantized(t, INTS(256, 1)), *b = every_byte_dequantized(t, INTS(1, 256));
  for (int i = 0; i < COUNT_OF(comparisons); i++) {
    trial_output(t, op_binary(t->graph, comparisons[i], a, b));
  }
}

static void arithmetic(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_arithmetic}, 50);
  trial_check_seeds((trial_spec){build_division_by_one}, 6);
}

static void comparisons_and_logic(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_predicates, .specials = true}, 70);
}

static void casts(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_casts, .specials = true}, 60);
}

static void quantization(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_quantization, .specials = true}, 80);
  trial_check_seeds((trial_spec){build_ties}, 60);
  trial_check_seeds((trial_spec){build_quantized_rows, .specials = true}, 24);
}

static void quantized_comparisons_on_all_pairs_of_bytes(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_quantized_comparisons, .steps = COUNT_OF(comparisons),
                                 .uses = "quantized comparison"},
                    6);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(arithmetic),
      cmocka_unit_test(comparisons_and_logic),
      cmocka_unit_test(casts),
      cmocka_unit_test(quantization),
      cmocka_unit_test(quantized_comparisons_on_all_pairs_of_bytes),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
