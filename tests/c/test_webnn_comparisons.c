/* Comparisons of quantised bytes, booleans and broadcast operands. */
#include "support/session.h"

enum { BYTES = 256, PAIRS = BYTES * BYTES, COMPARISONS = 6 };

static weft_operand (*const comparisons[COMPARISONS])(weft_builder *, weft_operand, weft_operand,
                                                      const weft_operator_options *) = {
    weft_equal,  weft_not_equal,      weft_greater, weft_greater_or_equal,
    weft_lesser, weft_lesser_or_equal};

static bool compare(int which, float a, float b) {
  return (bool[COMPARISONS]){a == b, a != b, a > b, a >= b, a < b, a <= b}[which];
}

typedef struct {
  weft_data_type type;
  float scale;
  int zero_point;
} quantization;

static int element(quantization q, int index) {
  return q.type == WEFT_INT8 ? index + INT8_MIN : index;
}

static weft_operand dequantized(session *s, quantization q, const double *elements) {
  uint8_t zero_point = (uint8_t)q.zero_point;
  weft_operand x = session_input(s, q.type, WEFT_INTS(PAIRS), (weft_reals){PAIRS, elements});
  return weft_dequantize_linear(
      s->builder, x,
      weft_builder_constant(s->builder, WEFT_FLOAT32, WEFT_INTS(1), &q.scale, sizeof q.scale),
      weft_builder_constant(s->builder, q.type, WEFT_INTS(1), &zero_point, 1), NULL);
}

static void check_all_pairs(int which, quantization p, quantization q) {
  static double a[PAIRS], b[PAIRS], expected[PAIRS];
  for (int i = 0; i < PAIRS; i++) {
    a[i] = element(p, i / BYTES);
    b[i] = element(q, i % BYTES);
    expected[i] = compare(which, (float)(a[i] - p.zero_point) * p.scale,
                          (float)(b[i] - q.zero_point) * q.scale);
  }
  session s;
  session_open(&s, false);
  weft_operand first = dequantized(&s, p, a), second = dequantized(&s, q, b);
  session_expect(&s, "comparison", comparisons[which](s.builder, first, second, NULL),
                 WEFT_INTS(PAIRS), (weft_reals){PAIRS, expected});
  session_run(&s, 0);
  weft_model *model;
  assert_ok(weft_graph_model(s.graph, &model));
  assert_int_equal(weft_model_step_count(model), 1);
  assert_false(weft_model_step(model, 0)->reference);
  weft_model_release(model);
  session_close(&s);
}

static void quantised_bytes_compare_exactly_in_one_step(void **state) {
  (void)state;
  static const quantization pairs[][2] = {
      {{WEFT_UINT8, 0.5f, 128}, {WEFT_UINT8, 0.5f, 128}},
      {{WEFT_UINT8, 0.1f, 3}, {WEFT_UINT8, 0.3f, 200}},
      {{WEFT_INT8, 0.0123f, -7}, {WEFT_INT8, 0.0246f, 100}},
      {{WEFT_UINT8, 1e-3f, 0}, {WEFT_INT8, 7.7f, -128}},
      {{WEFT_INT8, -0.25f, 5}, {WEFT_UINT8, 0.2f, 255}},
      {{WEFT_UINT8, 1e-44f, 9}, {WEFT_UINT8, 3e38f, 17}},
  };
  for (int i = 0; i < COUNT_OF(pairs); i++)
    for (int which = 0; which < COMPARISONS; which++)
      check_all_pairs(which, pairs[i][0], pairs[i][1]);
}

static void every_type_compares_with_broadcasting_at_rank_8(void **state) {
  (void)state;
  const double a[] = {0, 1, 2}, b[] = {1, 2};
  for (int type = WEFT_FLOAT32; type <= WEFT_UINT8; type++) {
    session s;
    session_open(&s, false);
    weft_operand x = session_input(&s, type, WEFT_INTS(3, 1, 1, 1, 1, 1, 1, 1), (weft_reals){3, a});
    weft_operand y = session_input(&s, type, WEFT_INTS(2), (weft_reals){2, b});
    for (int which = 0; which < COMPARISONS; which++) {
      double expected[6];
      for (int i = 0; i < 6; i++) expected[i] = compare(which, (float)a[i / 2], (float)b[i % 2]);
      session_expect(&s, "comparison", comparisons[which](s.builder, x, y, NULL),
                     WEFT_INTS(3, 1, 1, 1, 1, 1, 1, 2), (weft_reals){6, expected});
    }
    session_run(&s, 0);
    session_close(&s);
  }
}

static void a_comparison_is_a_uint8_to_every_operator(void **state) {
  (void)state;
  session s;
  session_open(&s, false);
  weft_builder *b = s.builder;
  weft_ints three = WEFT_INTS(3);
  weft_operand x = session_input(&s, WEFT_UINT8, three, WEFT_REALS(0, 1, 2));
  weft_operand big = weft_greater(b, x, weft_builder_scalar(b, WEFT_UINT8, WEFT_INT(0)), NULL);
  const weft_value_info *info;
  assert_ok(weft_operand_describe(b, big, &info));
  assert_int_equal(info->type, WEFT_UINT8);
  session_expect(&s, "sum", weft_add(b, big, big, NULL), three, WEFT_REALS(0, 2, 2));
  session_expect(&s, "equal", weft_equal(b, big, x, NULL), three, WEFT_REALS(1, 1, 0));
  session_expect(&s, "lesser", weft_lesser(b, weft_logical_not(b, big, NULL), big, NULL), three,
                 WEFT_REALS(0, 1, 1));
  session_expect(&s, "xor", weft_logical_xor(b, big, x, NULL), three, WEFT_REALS(0, 0, 0));
  session_expect(&s, "where", weft_where(b, x, big, x, NULL), three, WEFT_REALS(0, 1, 1));
  session_expect(&s, "cast", weft_cast(b, big, WEFT_FLOAT32, NULL), three, WEFT_REALS(0, 1, 1));
  session_run(&s, 0);
  session_close(&s);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(quantised_bytes_compare_exactly_in_one_step),
      cmocka_unit_test(every_type_compares_with_broadcasting_at_rank_8),
      cmocka_unit_test(a_comparison_is_a_uint8_to_every_operator),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
