/* Strings, sequences, maps and optionals, through the public API. */
#include "base/memory.h"
#include "formats/onnx_export/writer.h"
#include "support/onnx_builder.h"
#include "support/testing.h"
#include "weftnn/weftnn.h"

enum { TEXT, LIST, TABLE };

/* `fields` is the path through the TypeProto to a vector of strings, and ends with 0. */
static void add_type(text *out, const uint32_t *fields) {
  const size_t begun = encode_begin(out, *fields ? *fields : TYPE_TENSOR);
  if (*fields == TYPE_MAP) encode_int(out, MAP_TYPE_KEY, onnx_type_code(WEFT_INT64));
  if (*fields) {
    add_type(out, fields + 1);
  } else {
    encode_int(out, TYPE_ELEMENT, onnx_type_code(WEFT_STRING));
    const size_t shape = encode_begin(out, TYPE_SHAPE);
    encode_end(out, encode_begin(out, SHAPE_DIMENSION));
    encode_end(out, shape);
  }
  encode_end(out, begun);
}

static void add_port(text *out, uint32_t field, const char *name, const uint32_t *type_fields) {
  const size_t begun = encode_begin(out, field);
  encode_string(out, VALUE_INFO_NAME, name);
  if (type_fields) add_type(out, type_fields);
  encode_end(out, begun);
}

/* Gives back a tensor, an optional sequence and a map, and then splits and matches the tensor. */
static text model_file(void) {
  static const char *const names[] = {"text", "list", "table", "words", "matches"};
  static const uint32_t types[][6] = {
      {VALUE_INFO_TYPE},
      {VALUE_INFO_TYPE, TYPE_OPTIONAL, TYPE_ELEMENT, TYPE_SEQUENCE, TYPE_ELEMENT},
      {VALUE_INFO_TYPE, TYPE_MAP, MAP_TYPE_VALUE}};
  onnx_builder b = {0};
  build_node(&b, "StringSplit", "text", "words", NULL);
  build_node(&b, "RegexFullMatch", "words", "matches",
             (attribute_proto[]){STRING_ATTRIBUTE("pattern", "(?i)\\pL{2,3}|x"), {0}});
  for (int i = 0; i < COUNT_OF(types); i++) add_port(&b.fields, GRAPH_INPUT, names[i], types[i]);
  for (int i = 0; i < COUNT_OF(names); i++) add_port(&b.fields, GRAPH_OUTPUT, names[i], NULL);
  return build_model(&b);
}

static const int64_t two = 2;
static const weft_array words = {WEFT_STRING, 1, &two, (const char *const[]){"a bc", NULL}};

static weft_status open_execution(const text *file, weft_execution **out_execution) {
  weft_model *model;
  TRY(weft_model_load_memory(file->bytes, file->length, NULL, &model));
  const weft_status status = weft_execution_create(model, out_execution);
  weft_model_release(model);
  return status;
}

static weft_execution *new_execution(void) {
  text file = model_file();
  weft_execution *e = NULL;
  assert_ok(open_execution(&file, &e));
  text_free(&file);
  return e;
}

static weft_status run_all(weft_execution *e) {
  const weft_array items[] = {words, words},
                   pairs[] = {{WEFT_INT64, 1, &two, (int64_t[]){9, -1}}, words};
  TRY(weft_execution_set_input(e, TEXT, &words));
  TRY(weft_execution_set_input_value(e, LIST, &(weft_value){WEFT_VALUE_SEQUENCE, 2, items}));
  TRY(weft_execution_set_input_value(e, TABLE, &(weft_value){WEFT_VALUE_MAP, 2, pairs}));
  TRY(weft_execution_run(e));
  for (size_t i = 0; i <= TABLE; i++) TRY(weft_execution_output_value(e, i, &(weft_value){0}));
  return WEFT_OK;
}

static void outputs_can_be_the_next_inputs(void **state) {
  (void)state;
  weft_execution *e = new_execution();
  weft_value values[3];
  assert_ok(run_all(e));
  for (int round = 0; round < 3; round++) {
    for (size_t i = 0; i <= TABLE; i++) assert_ok(weft_execution_output_value(e, i, &values[i]));
    const char *const *item = values[LIST].arrays[1].data, *const *sorted =
                                                               values[TABLE].arrays[1].data;
    assert_string_equal(item[0], "a bc");
    assert_string_equal(item[1], "");
    assert_int_equal(((const int64_t *)values[TABLE].arrays[0].data)[1], 9);
    assert_string_equal(sorted[1], "a bc");
    for (size_t i = 0; i <= TABLE; i++) assert_ok(weft_execution_set_input_value(e, i, &values[i]));
    assert_ok(weft_execution_run(e));
  }
  weft_array matches;
  assert_ok(weft_execution_output(e, 4, &matches));
  assert_memory_equal(matches.data, "\0\1\0\0", 4);
  weft_execution_release(e);
}

static void steady_runs_allocate_nothing(void **state) {
  (void)state;
  weft_execution *e = new_execution();
  for (int i = 0; i < 4; i++) assert_ok(run_all(e));
  const uint64_t before = memory_allocation_count();
  for (int i = 0; i < 1000; i++) assert_ok(run_all(e));
  assert_int_equal(memory_allocation_count(), before);
  weft_execution_release(e);
}

static void misuse_is_named_and_changes_nothing(void **state) {
  (void)state;
  weft_execution *e = new_execution();
  weft_array found;
  assert_fails(weft_execution_run(e), WEFT_TYPE_ERROR, "is not set (the model has 3 inputs)");
  assert_ok(run_all(e));
  static const char *const invalid[] = {"\xFF",         "\xC0\x81",         "\xE2\x82",
                                        "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xE0\x80\x80"};
  for (int i = 0; i < COUNT_OF(invalid); i++) {
    const weft_array bad = {WEFT_STRING, 1, &two, (const char *[]){"a", invalid[i]}};
    assert_fails(weft_execution_set_input(e, TEXT, &bad), WEFT_TYPE_ERROR,
                 "input 'text': string 1 is not valid UTF-8");
  }
  assert_fails(weft_execution_set_input(e, LIST, &words), WEFT_TYPE_ERROR,
               "input 'list': the value is a tensor, expected a sequence");
  assert_fails(weft_execution_set_input_value(e, TABLE, &(weft_value){WEFT_VALUE_NONE}),
               WEFT_TYPE_ERROR, "the value is none, expected a map");
  assert_fails(weft_execution_set_input_value(e, TABLE, &(weft_value){WEFT_VALUE_MAP, 1, &words}),
               WEFT_TYPE_ERROR, "a map cannot have 1 arrays");
  assert_fails(weft_execution_set_input_value(e, LIST, NULL), WEFT_TYPE_ERROR, "is NULL");
  assert_fails(weft_execution_set_input(e, 3, &words), WEFT_TYPE_ERROR, "the model has 3");
  assert_fails(weft_execution_output(e, TABLE, &found), WEFT_TYPE_ERROR, "'table' is a map");
  assert_fails(weft_execution_tie(e, TEXT, TEXT), WEFT_NOT_SUPPORTED_ERROR, "cannot be tied");
  assert_ok(weft_execution_run(e));
  assert_ok(weft_execution_output(e, TEXT, &found));
  assert_string_equal(((const char *const *)found.data)[0], "a bc");
  weft_execution_release(e);
}

static void any_allocation_may_fail(void **state) {
  (void)state;
  text file = model_file();
  const size_t before = weft_memory_in_use();
  for (uint64_t k = 1, reached = 1; reached; k++) {
    const uint64_t failing = memory_allocation_count() + k;
    weft_execution *e = NULL;
    memory_fail_at(failing);
    weft_status status = open_execution(&file, &e);
    if (status == WEFT_OK) status = run_all(e);
    memory_fail_at(0);
    reached = memory_allocation_count() >= failing;
    assert_true(status == WEFT_OK || (reached && status == WEFT_OUT_OF_MEMORY_ERROR));
    if (e) assert_ok(run_all(e));
    weft_execution_release(e);
    assert_int_equal(weft_memory_in_use(), before);
  }
  text_free(&file);
}

enum { LIST_OUTPUT, PLACES_OUTPUT, PLAIN_OUTPUT, OUTPUT_COUNT };

typedef struct {
  int64_t room[OUTPUT_COUNT][4];
  size_t asked[OUTPUT_COUNT]; /* bytes, summed over the calls */
  bool refuses;
} lender;

static void *lend(void *context, size_t index, size_t bytes) {
  lender *l = context;
  assert_true(index < OUTPUT_COUNT && bytes <= sizeof l->room[index]);
  l->asked[index] += bytes;
  return l->refuses ? NULL : l->room[index];
}

static void outputs_go_where_the_allocator_says(void **state) {
  (void)state;
  onnx_builder b = {0};
  build_port(&b, GRAPH_INPUT, "x", WEFT_FLOAT32, "n");
  build_node(&b, "Neg", "x", "y", NULL);
  build_node(&b, "NonZero", "x", "places", NULL);
  build_node(&b, "SequenceConstruct", "x y", "list", NULL);
  add_port(&b.fields, GRAPH_OUTPUT, "list", NULL);
  add_port(&b.fields, GRAPH_OUTPUT, "places", NULL);
  add_port(&b.fields, GRAPH_OUTPUT, "y", NULL);
  text file = build_model(&b);
  weft_execution *e = NULL;
  assert_ok(open_execution(&file, &e));
  float y[2];
  const float x[] = {3, 2};
  lender l;
  assert_ok(weft_execution_set_input(e, 0, &(weft_array){WEFT_FLOAT32, 1, &two, x}));
  assert_ok(weft_execution_set_output(e, PLAIN_OUTPUT, y, sizeof y));
  weft_execution_set_output_allocator(e, lend, &l);
  for (int run = 0; run < 4; run++) {
    const bool is_removed = run == 3, is_lent = run % 2 == 0;
    l = (lender){.refuses = !is_lent};
    if (is_removed) weft_execution_set_output_allocator(e, NULL, NULL);
    assert_ok(weft_execution_run(e));
    assert_memory_equal(l.asked, is_removed ? (size_t[3]){0} : ((size_t[]){16, 16, 0}),
                        sizeof l.asked);
    weft_value list, places;
    assert_ok(weft_execution_output_value(e, LIST_OUTPUT, &list));
    assert_ok(weft_execution_output_value(e, PLACES_OUTPUT, &places));
    assert_int_equal(list.arrays->data == l.room[LIST_OUTPUT], is_lent);
    assert_int_equal(places.arrays->data == l.room[PLACES_OUTPUT], is_lent);
    assert_memory_equal(list.arrays->data, ((float[]){3, 2, -3, -2}), 16);
    assert_memory_equal(places.arrays->data, ((int64_t[]){0, 1}), 16);
  }
  weft_execution_release(e);
  text_free(&file);
}

static void zeros_are_encoded_and_decoded(void **state) {
  (void)state;
  static const char plain[] = "\0caf\xC3\xA9\0\0";
  char string[2 * sizeof plain];
  weft_string_encode(plain, sizeof plain - 1, string);
  assert_string_equal(string,
                      "\xC0\x80"
                      "caf\xC3\xA9\xC0\x80\xC0\x80");
  assert_int_equal(weft_string_decode(string, string), sizeof plain - 1);
  assert_memory_equal(string, plain, sizeof plain);
  assert_int_equal(weft_string_decode("\xC0", string), 1);
  assert_int_equal(weft_string_decode(NULL, string), 0);
  assert_string_equal(string, "");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(outputs_go_where_the_allocator_says),
      cmocka_unit_test(outputs_can_be_the_next_inputs),
      cmocka_unit_test(steady_runs_allocate_nothing),
      cmocka_unit_test(misuse_is_named_and_changes_nothing),
      cmocka_unit_test(any_allocation_may_fail),
      cmocka_unit_test(zeros_are_encoded_and_decoded),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
