/* The CPU's steps on float64, integer products, casts between all types and random numbers, against
 * the reference evaluator. */
#include <float.h>
#include <math.h>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/map.h"
#include "graph/ops/numerical.h"
#include "support/draws.h"
#include "support/instruction_sets.h"

enum { POINTS = 1500 };

/* Numbers of both signs and of every magnitude in the type, many of them close to where a function
 * changes its formula, overflows or has a pole. */
static value *whole_range(trial *t, data_type type) {
  static const double landmarks[] = {0,    0.5, 1,       2,     M_PI_2, M_PI,   20,  88.7,
                                     89.4, 709, 709.782, 745.1, 8192,   0x1p22, 1e5, 0x1p52};
  const int most = type == WEFT_FLOAT64 ? DBL_MAX_EXP : FLT_MAX_EXP;
  double data[POINTS];
  for (int i = 0; i < POINTS; i++) {
    const double near = landmarks[between(t, 0, COUNT_OF(landmarks) - 1)];
    const double fraction = random_real(&t->random, -1, 1);
    const double choices[] = {ldexp(fraction, (int)between(t, -most - 50, most)),
                              ldexp(fraction, (int)between(t, -4, 10)),
                              near * (1 + ldexp(fraction, (int)between(t, -55, 0))),
                              i % 3                 ? (double)between(t, 0, 9) / 2
                              : TRIAL_PICK(t, 0, 1) ? INFINITY
                                                    : NAN};
    element_set_real(type, data, i, choices[i % 4] * TRIAL_PICK(t, 1, -1));
  }
  return trial_input_data(t, type, INTS(POINTS), data);
}

typedef struct {
  op_id op;
  data_type type;
} operator_case;

static void build_operator(trial *t) {
  const operator_case *c = t->context;
  value *in[2];
  int count = 0;
  for (const operand_def *def = op_get(c->op)->operands; def->name; def++) {
    in[count++] = whole_range(t, c->type);
  }
  value *y = c->op == OP_CLAMP ? op_clamp(t->graph, in[0], -1, 2.5)
                               : graph_op(t->graph, c->op, (value_list){count, in}, NULL);
  trial_output(t, y);
  /* The reciprocal shows the sign of a zero. */
  if (c->op == OP_MOD || c->op == OP_REMAINDER || c->op == OP_CEIL) {
    trial_output(t, op_sign(t->graph, op_reciprocal(t->graph, y)));
  }
}

static void float64_operators_are_within_a_few_ulp(void **state) {
  (void)state;
  for (op_id op = 0; op < OP_COUNT; op++) {
    if (!cpu_kernels_portable.map->operators[op] || op == OP_WHERE) continue;
    if (!(op_get(op)->operands->types & TYPES_FLOAT)) continue;
    trial_check_seeds(
        (trial_spec){build_operator, &(operator_case){op, WEFT_FLOAT64}, op_get(op)->name,
                     .relative = 4 * DBL_EPSILON, .absolute = 2 * DBL_TRUE_MIN},
        1);
  }
}

static void float32_functions_hold_over_the_whole_range(void **state) {
  (void)state;
  static const op_id ops[] = {OP_ACOS, OP_ACOSH, OP_ASIN, OP_ASINH, OP_ATAN,     OP_ATANH,
                              OP_COSH, OP_SINH,  OP_POW,  OP_MOD,   OP_REMAINDER};
  for (int i = 0; i < COUNT_OF(ops); i++) {
    const bool exact = ops[i] == OP_MOD || ops[i] == OP_REMAINDER;
    trial_check_seeds((trial_spec){build_operator, &(operator_case){ops[i], WEFT_FLOAT32},
                                   op_get(ops[i])->name, .relative = exact ? 0 : 4 * FLT_EPSILON,
                                   .absolute = exact ? 0 : 2 * FLT_TRUE_MIN},
                      3);
  }
}

static const data_type types[] = {
    WEFT_FLOAT32, WEFT_FLOAT16, WEFT_BFLOAT16, WEFT_FLOAT64, WEFT_BOOL,  WEFT_INT8,  WEFT_UINT8,
    WEFT_INT16,   WEFT_UINT16,  WEFT_INT32,    WEFT_UINT32,  WEFT_INT64, WEFT_UINT64};

static void build_all_casts(trial *t) {
  const data_type from = *(const data_type *)t->context;
  /* The last two are just past ties of float16 and bfloat16, which rounding twice would lose. */
  const double close[] = {
      -0.0, 0x1p63, -0x1p63, 0x1p31, 1 + 0x1p-11 + 0x1p-40, 0x1p40 + 0x1p32 + 1};
  double data[COUNT_OF(close)];
  for (int i = 0; i < COUNT_OF(close); i++) element_set_real(from, data, i, close[i]);
  value *sources[] = {trial_input_in(t, from, INTS(1100), -300, 300),
                      trial_input_in(t, from, INTS(65), -5e9, 5e9),
                      trial_input_in(t, from, INTS(200), -2e19, 2e19),
                      trial_input_data(t, from, INTS(COUNT_OF(close)), data)};
  for (int to = 0; to < COUNT_OF(types); to++) {
    for (int i = 0; i < COUNT_OF(sources); i++) {
      trial_output(t, op_cast(t->graph, sources[i], types[to]));
    }
    if (type_bits(types[to]) != type_bits(from) || type_is_float(from)) continue;
    trial_output(t,
                 graph_op(t->graph, OP_BIT_CAST, VALUES(sources[2]), &(cast_options){types[to]}));
  }
}

static void every_type_casts_to_every_other(void **state) {
  (void)state;
  for (int i = 0; i < 2 * COUNT_OF(types); i++) {
    trial_check_seeds(
        (trial_spec){build_all_casts, &types[i / 2], type_name(types[i / 2]), .specials = i % 2},
        1);
  }
}

/* Each of a type's awkward numbers against each, as a run of them and as a single one. */
static void build_integer_extremes(trial *t) {
  static const op_id ops[] = {OP_DIV,        OP_MOD,         OP_REMAINDER, OP_POW,
                              OP_SHIFT_LEFT, OP_SHIFT_RIGHT, OP_PRELU};
  const data_type type = *(const data_type *)t->context;
  const int64_t edge = TRIAL_PICK(t, 0, 1) ? ((int64_t)1 << 50) - 1 : (int64_t)type_highest(type);
  const int64_t numbers[] = {0,  1,  -1, 2,  -2, 3,  5,  -7,   7,        8,
                             15, 16, 31, 32, 49, 63, 64, edge, edge - 1, ~edge};
  int64_t data[COUNT_OF(numbers)];
  for (int i = 0; i < COUNT_OF(numbers); i++) element_set_int(type, data, i, numbers[i]);
  value *column = trial_input_data(t, type, INTS(COUNT_OF(numbers), 1), data);
  value *row = trial_input_data(t, type, INTS(COUNT_OF(numbers)), data);
  value *long_row = trial_input_in(t, type, INTS(1030), -1e15, 1e15);
  for (int i = 0; i < COUNT_OF(ops); i++) {
    trial_output(t, op_binary(t->graph, ops[i], row, column));
    trial_output(t, op_binary(t->graph, ops[i], long_row, column));
  }
}

static void integers_divide_shift_and_raise_at_their_extremes(void **state) {
  (void)state;
  for (int i = 0; i < COUNT_OF(types); i++) {
    if (type_is_float(types[i]) || types[i] == WEFT_BOOL) continue;
    trial_check_seeds((trial_spec){build_integer_extremes, &types[i], type_name(types[i])},
                      type_bits(types[i]) == 64 ? 4 : 1);
  }
}

static void build_chain(trial *t) {
  graph *g = t->graph;
  const dim rows = TRIAL_PICK(t, 1, 3, 70), columns = rows > 3 ? 7 : TRIAL_PICK(t, 64, 513, 2500);
  value *x = trial_input(t, WEFT_INT64, INTS(rows, columns)), *earlier = x;
  for (int links = TRIAL_PICK(t, 2, 5, 20); links > 0; links--) {
    const data_type type = TRIAL_PICK(t, WEFT_UINT8, WEFT_INT32, WEFT_INT64, WEFT_FLOAT64);
    value *leaf = trial_input(t, type, INTS(TRIAL_PICK(t, 1, columns), TRIAL_PICK(t, 1, rows)));
    value *other =
        op_cast(g, random_bool(&t->random) ? op_swap_axes(g, leaf, 0, 1) : earlier, type);
    if (random_bool(&t->random)) earlier = x;
    x = op_cast(g, x, type);
    x = TRIAL_PICK(t, 0, 1, 1) ? op_binary(g, TRIAL_PICK(t, OP_ADD, OP_MAX, OP_REMAINDER), x, other)
                               : op_where(g, op_greater(g, x, other), op_neg(g, x), other);
  }
  trial_output(t, x);
}

static void build_short_chain(trial *t) {
  graph *g = t->graph;
  value *x = trial_input(t, WEFT_INT32, INTS(3000)), *y = trial_input(t, WEFT_FLOAT64, INTS(3000));
  trial_output(t, op_lesser(g, op_cast(g, op_mul(g, x, x), WEFT_FLOAT64), op_floor(g, y)));
}

static void chains_mix_types_in_one_step(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_chain}, 40);
  trial_check_seeds((trial_spec){build_short_chain, .steps = 1}, 1);
}

static value *matrices(trial *t, data_type type, dim batch, dim rows, dim columns) {
  const double limit = type == WEFT_FLOAT64 ? 1 : 1.8e19;
  const bool transposed = between(t, 0, 2) == 0;
  const dim shape[] = {batch, transposed ? columns : rows, transposed ? rows : columns};
  value *x = (random_bool(&t->random) ? trial_input_in : trial_constant_in)(
      t, type, (int_list){3, shape}, -limit, limit);
  return transposed ? op_swap_axes(t->graph, x, 1, 2) : x;
}

static void build_product(trial *t) {
  const data_type type =
      TRIAL_PICK(t, WEFT_FLOAT64, WEFT_FLOAT64, WEFT_INT32, WEFT_UINT32, WEFT_INT64, WEFT_UINT64);
  const dim rows = TRIAL_PICK(t, 1, 1, 2, 5, 6, 7, 13, 19), columns = trial_size(t, 280);
  const dim depth = rows * columns > 900 ? trial_size(t, 33) : TRIAL_PICK(t, 0, 1, 17, 256, 259);
  const dim batch = TRIAL_PICK(t, 1, 1, 3);
  value *a = matrices(t, type, TRIAL_PICK(t, 1, batch, batch), rows, depth);
  value *b = matrices(t, type, TRIAL_PICK(t, 1, batch), depth, columns);
  trial_output(t, graph_op(t->graph, type == WEFT_FLOAT64 ? OP_MATMUL : OP_MATMUL_INTEGER,
                           VALUES(a, b), NULL));
}

static void build_attention(trial *t) {
  graph *g = t->graph;
  value *x = trial_input(t, WEFT_FLOAT64, INTS(1, 2, 9, 8));
  value *scores = mul_number(g, op_matmul(g, x, op_swap_axes(g, x, 2, 3)), 0.5);
  trial_output(t, op_matmul(g, op_softmax(g, scores, 3), x));
}

static void products(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_product, .absolute = 1e-13}, 120);
  trial_check_seeds((trial_spec){build_product, .absolute = 1e-13, .specials = true}, 30);
  trial_check_seeds((trial_spec){build_attention, .absolute = 1e-14}, 1);
}

static void build_random(trial *t) {
  random_options options = {*(const data_type *)t->context, INTS(TRIAL_PICK(t, 1, 63, 513, 3000)),
                            .seed = SIGNED_NUMBER(between(t, 0, 1000))};
  for (int normal = 0; normal < 2; normal++) {
    options.normal = normal;
    trial_output(t, graph_op(t->graph, OP_RANDOM_NUMBERS, (value_list){0}, &options));
  }
}

static void random_numbers_are_the_evaluators_on_any_number_of_threads(void **state) {
  (void)state;
  for (int i = 0; type_is_float(types[i]); i++) {
    trial_check_seeds(
        (trial_spec){build_random, &types[i], .relative = 8 * DBL_EPSILON, .draws = true}, 4);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(float64_operators_are_within_a_few_ulp),
      cmocka_unit_test(float32_functions_hold_over_the_whole_range),
      cmocka_unit_test(every_type_casts_to_every_other),
      cmocka_unit_test(integers_divide_shift_and_raise_at_their_extremes),
      cmocka_unit_test(chains_mix_types_in_one_step),
      cmocka_unit_test(products),
      cmocka_unit_test(random_numbers_are_the_evaluators_on_any_number_of_threads),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
