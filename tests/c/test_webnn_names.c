/* The names of operators, families and data types, and the operators' signatures. */
#include <ctype.h>
#include <limits.h>

#include "support/testing.h"
#include "weftnn/names.h"

/* Valid until the next call. */
static const char *in_case(const char *name, int (*change)(int)) {
  static char changed[64];
  size_t length = strlen(name);
  assert_true(length < sizeof changed);
  for (size_t i = 0; i <= length; i++) changed[i] = (char)change(name[i]);
  return changed;
}

#define assert_round_trips(type, name_of, parse, count)                                   \
  do {                                                                                    \
    const char *name;                                                                     \
    type parsed;                                                                          \
    for (int i = 0; i < (count); i++) {                                                   \
      assert_ok(name_of(i, &name));                                                       \
      assert_true(parse(name, &parsed) == WEFT_OK && (int)parsed == i);                   \
      assert_true(parse(in_case(name, toupper), &parsed) == WEFT_OK && (int)parsed == i); \
      assert_true(parse(in_case(name, tolower), &parsed) == WEFT_OK && (int)parsed == i); \
    }                                                                                     \
    assert_fails(name_of(count, &name), WEFT_TYPE_ERROR, #count);                         \
    assert_fails(name_of(-1, &name), WEFT_TYPE_ERROR, "-1");                              \
    assert_fails(name_of(INT_MAX, &name), WEFT_TYPE_ERROR, "2147483647");                 \
    assert_fails(parse("nonesuch", &parsed), WEFT_TYPE_ERROR, "nonesuch");                \
    assert_int_equal(parse(NULL, &parsed), WEFT_TYPE_ERROR);                              \
  } while (0)

static void names_round_trip_in_any_case(void **state) {
  (void)state;
  assert_round_trips(weft_operator, weft_operator_name, weft_operator_parse, 95);
  assert_round_trips(weft_family, weft_family_name, weft_family_parse, 6);
  assert_round_trips(weft_data_type, weft_data_type_name, weft_data_type_parse, 16);
}

static void operators_have_webnn_spelling(void **state) {
  (void)state;
  const char *name;
  weft_operator op;
  assert_ok(weft_operator_name(WEFT_OP_REDUCE_L1, &name));
  assert_string_equal(name, "reduceL1");
  assert_ok(weft_operator_name(WEFT_OP_ARG_MIN, &name));
  assert_string_equal(name, "argMin");
  assert_fails(weft_operator_parse("attention", &op), WEFT_TYPE_ERROR, "attention");
}

static void families_list_their_members(void **state) {
  (void)state;
  static const size_t sizes[] = {2, 7, 12, 15, 3, 10};
  const weft_operator *members;
  size_t count;
  weft_family found;
  for (int family = 0; family <= WEFT_FAMILY_REDUCE; family++) {
    assert_ok(weft_family_operators(family, &members, &count));
    assert_int_equal(count, sizes[family]);
    for (size_t i = 0; i < count; i++) {
      assert_ok(weft_operator_family((int)members[i], &found));
      assert_int_equal(found, family);
    }
  }
  assert_fails(weft_family_operators(-1, &members, &count), WEFT_TYPE_ERROR, "-1");
  assert_fails(weft_operator_family(INT_MAX, &found), WEFT_TYPE_ERROR, "2147483647");
  assert_fails(weft_operator_family(WEFT_OP_GEMM, &found), WEFT_TYPE_ERROR, "gemm");
}

static void a_signature_is_the_method_without_extensions(void **state) {
  (void)state;
  static const char *const names[] = {"input", "beginningPadding", "endingPadding", "label", "mode",
                                      "value"};
  const weft_operator_info *info;
  assert_ok(weft_operator_describe(WEFT_OP_PAD, &info));
  assert_int_equal(info->parameter_count, 6);
  for (size_t i = 0; i < info->parameter_count; i++) {
    assert_string_equal(info->parameters[i]->name, names[i]);
    assert_int_equal(info->parameters[i]->optional, i >= 3);
  }
  assert_int_equal(info->parameters[4]->choices.count, 3);
  assert_ok(weft_operator_describe(WEFT_OP_LSTM, &info));
  assert_int_equal(info->parameter_count, 15);
  assert_true(info->returns_list && info->result_count == 3 && info->results[2]->optional);
}

static void support_limits_say_what_the_builder_takes(void **state) {
  (void)state;
  weft_builder *b;
  assert_ok(weft_builder_create(NULL, &b));
  weft_operand operands[WEFT_UINT4 + 1];
  const char *name;
  for (int type = 0; type <= WEFT_UINT4; type++) {
    assert_ok(weft_data_type_name(type, &name));
    assert_true(weft_op_support_limits()->input.types >> type & 1);
    operands[type] = weft_builder_input(b, name, type, WEFT_INTS(1, 1, 1, 1));
  }
  const weft_operator_info *info;
  for (int op = 0; weft_operator_describe(op, &info) == WEFT_OK; op++) {
    const weft_parameter_info *p = info->parameters[0];
    assert_true(p->limits.max_rank <= WEFT_MAX_RANK && info->result_count > 0);
    for (int type = 0; info->parameters[1]->optional && type <= WEFT_UINT4; type++) {
      weft_argument argument = {p->name, WEFT_ARGUMENT_OPERAND, {.operand = operands[type]}};
      assert_int_equal(weft_builder_apply(b, op, &argument, 1).count, p->limits.types >> type & 1);
    }
  }
  weft_builder_release(b);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(names_round_trip_in_any_case),
      cmocka_unit_test(operators_have_webnn_spelling),
      cmocka_unit_test(families_list_their_members),
      cmocka_unit_test(a_signature_is_the_method_without_extensions),
      cmocka_unit_test(support_limits_say_what_the_builder_takes),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
