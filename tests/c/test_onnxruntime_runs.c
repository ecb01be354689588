/* libonnxruntime.so: runs and bindings, and their misuse. */
#include "support/onnx_builder.h"
#include "support/ort_client.h"

static float x_data[] = {1, 0, 1, 0, 2, 0};
static const float y_data[] = {1, 0, 3, 0, 4, 0};
static OrtSession *session;
static OrtValue *x;

static int open_session(void **state) {
  if (ort_open(state)) return 1;
  session = ort_session(ort_product_model(), NULL);
  x = ort_floats(x_data, SHAPE(2, 3));
  return 0;
}

static int close_session(void **state) {
  ort->ReleaseValue(x);
  ort->ReleaseSession(session);
  return ort_close(state);
}

static void *data_of(OrtValue *held) {
  void *data;
  ort_ok(GetTensorMutableData(held, &data));
  return data;
}

#define RUN(input, output_name, output) \
  Run(session, NULL, NAMES("x"), INPUTS(input), 1, NAMES(output_name), 1, output)

static void outputs_come_in_the_order_asked_for(void **state) {
  (void)state;
  OrtValue *outputs[3] = {0};
  ort_ok(Run(session, NULL, NAMES("x"), INPUTS(x), 1, NAMES("places", "y", "y"), 3, outputs));
  assert_memory_equal(data_of(outputs[0]), ((int64_t[]){0, 0, 1, 0, 2, 1}), 48);
  assert_memory_equal(data_of(outputs[1]), y_data, sizeof y_data);
  assert_memory_equal(data_of(outputs[2]), y_data, sizeof y_data);
  for (int i = 0; i < 3; i++) ort->ReleaseValue(outputs[i]);
}

static void a_default_can_be_fed_for_one_run(void **state) {
  (void)state;
  float result[6];
  OrtValue *w = ort_floats((float[]){5, 6, 7}, SHAPE(3)), *y = ort_floats(result, SHAPE(2, 3));
  ort_ok(Run(session, NULL, NAMES("w", "x"), INPUTS(w, x), 2, NAMES("y"), 1, &y));
  assert_memory_equal(result, ((float[]){5, 0, 7, 0, 12, 0}), sizeof result);
  ort_ok(RUN(x, "y", &y));
  assert_memory_equal(result, y_data, sizeof result);
  ort->ReleaseValue(w);
  ort->ReleaseValue(y);
}

static void an_empty_batch_runs(void **state) {
  (void)state;
  OrtValue *empty = ort_floats(NULL, SHAPE(0, 3)), *y = NULL;
  ort_ok(RUN(empty, "y", &y));
  ONNXTensorElementDataType type;
  const int64_t *shape;
  size_t rank;
  ort_ok(GetTensorElementTypeAndShapeDataReference(y, &type, &shape, &rank));
  assert_true(type == ELEMENT(FLOAT) && rank == 2 && shape[0] == 0 && shape[1] == 3);
  ort->ReleaseValue(y);
  ort->ReleaseValue(empty);
}

static void bad_inputs_are_refused(void **state) {
  (void)state;
  OrtValue *y = NULL, *flat = ort_floats(x_data, SHAPE(6)), *wide = ort_floats(x_data, SHAPE(1, 6));
  OrtValue *integers, *list;
  ort_ok(CreateTensorAsOrtValue(ort_allocator, SHAPE(2, 3), ELEMENT(INT32), &integers));
  ort_ok(CreateValue(INPUTS(x), 1, ONNX_TYPE_SEQUENCE, &list));
  ort_fails(RUN(flat, "y", &y), ORT_INVALID_ARGUMENT, "'x'");
  ort_fails(RUN(wide, "y", &y), ORT_INVALID_ARGUMENT, "'x'");
  ort_fails(RUN(integers, "y", &y), ORT_INVALID_ARGUMENT, "int32");
  ort_fails(RUN(list, "y", &y), ORT_INVALID_ARGUMENT, "sequence");
  ort_fails(RUN(NULL, "y", &y), ORT_INVALID_ARGUMENT, "inputs[i] is NULL");
  ort_fails(RUN(x, "z", &y), ORT_INVALID_ARGUMENT, "places");
  ort_fails(RUN(x, NULL, &y), ORT_INVALID_ARGUMENT, "output_names[i] is NULL");
  ort_fails(Run(session, NULL, NAMES("z"), INPUTS(x), 1, NAMES("y"), 1, &y), ORT_INVALID_ARGUMENT,
            "'z'");
  ort_fails(Run(session, NULL, NAMES("x"), INPUTS(x), 1, NAMES("y"), 0, &y), ORT_INVALID_ARGUMENT,
            "at least one");
  ort_fails(Run(session, NULL, NULL, NULL, 0, NAMES("y"), 1, &y), ORT_FAIL, "missing");
  assert_null(y);
  OrtValue *all[] = {flat, wide, integers, list};
  for (int i = 0; i < 4; i++) ort->ReleaseValue(all[i]);
}

static void a_given_output_must_fit(void **state) {
  (void)state;
  static const struct {
    const char *name;
    ONNXTensorElementDataType type;
    size_t rank;
    int64_t shape[2];
    OrtErrorCode code;
    const char *part;
  } cases[] = {
      {"y", ELEMENT(INT32), 2, {2, 3}, ORT_INVALID_ARGUMENT, "expected a tensor of float32"},
      {"y", ELEMENT(FLOAT), 1, {6}, ORT_INVALID_ARGUMENT, "has 1 axes, expected 2"},
      {"y", ELEMENT(FLOAT), 2, {2, 4}, ORT_INVALID_ARGUMENT, "size 4 on axis 1, expected 3"},
      {"y", ELEMENT(FLOAT), 2, {1, 3}, ORT_INVALID_ARGUMENT, "size 1 on axis 0, expected 2"},
      {"places", ELEMENT(INT64), 2, {2, 2}, ORT_INVALID_ARGUMENT, "'places'"},
      {"places", ELEMENT(INT64), 2, {2, 4}, ORT_INVALID_ARGUMENT, "size 4 on axis 1, expected 3"},
      {"places", ELEMENT(INT64), 2, {2, 3}, ORT_OK, ""},
  };
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    OrtValue *given;
    ort_ok(CreateTensorAsOrtValue(ort_allocator, cases[i].shape, cases[i].rank, cases[i].type,
                                  &given));
    ort_fails(RUN(x, cases[i].name, &given), cases[i].code, cases[i].part);
    if (!cases[i].code) assert_memory_equal(data_of(given), ((int64_t[]){0, 0, 1, 0, 2, 1}), 48);
    ort->ReleaseValue(given);
  }
}

static void a_terminated_run_fails_until_it_is_allowed(void **state) {
  (void)state;
  OrtRunOptions *options;
  OrtValue *y = NULL;
  ort_ok(CreateRunOptions(&options));
  ort_ok(RunOptionsSetTerminate(options));
  for (int i = 0; i < 2; i++)
    ort_fails(Run(session, options, NAMES("x"), INPUTS(x), 1, NAMES("y"), 1, &y), ORT_FAIL, "");
  assert_null(y);
  ort_ok(RunOptionsUnsetTerminate(options));
  ort_ok(Run(session, options, NAMES("x"), INPUTS(x), 1, NAMES("y"), 1, &y));
  assert_memory_equal(data_of(y), y_data, sizeof y_data);
  ort->ReleaseValue(y);
  ort->ReleaseRunOptions(options);
}

static OrtValue *only_result(const OrtIoBinding *binding) {
  OrtValue **values;
  size_t count;
  ort_ok(GetBoundOutputValues(binding, ort_allocator, &values, &count));
  assert_int_equal(count, 1);
  OrtValue *result = values[0];
  ort_ok(AllocatorFree(ort_allocator, values));
  return result;
}

static void a_binding_feeds_its_result_back(void **state) {
  (void)state;
  OrtIoBinding *binding;
  ort_ok(CreateIoBinding(session, &binding));

  ort_ok(BindInput(binding, "x", x));
  ort_fails(RunWithBinding(session, NULL, binding), ORT_INVALID_ARGUMENT, "at least one");
  OrtValue *results[3];
  for (int i = 0; i < 3; i++) {
    ort_ok(BindOutputToDevice(binding, "y", ort_memory));
    ort_ok(RunWithBinding(session, NULL, binding));
    results[i] = only_result(binding);
    ort_ok(BindInput(binding, "x", results[i]));
  }
  ort->ReleaseIoBinding(binding);
  assert_memory_equal(data_of(results[0]), y_data, sizeof y_data);
  assert_memory_equal(data_of(results[2]), ((float[]){1, 0, 27, 0, 16, 0}), sizeof y_data);
  for (int i = 0; i < 3; i++) ort->ReleaseValue(results[i]);
}

/* The size of "y" is known before a run, and that of "places" only after it. */
static void a_result_that_was_fetched_follows_later_runs(void **state) {
  (void)state;
  for (int late = 0; late < 2; late++) {
    float data[] = {1, 0, 0};
    OrtValue *row = ort_floats(data, SHAPE(1, 3));
    OrtIoBinding *binding;
    ort_ok(CreateIoBinding(session, &binding));
    ort_ok(BindInput(binding, "x", row));
    ort_ok(BindOutputToDevice(binding, late ? "places" : "y", ort_memory));
    ort_ok(RunWithBinding(session, NULL, binding));
    OrtValue *first = only_result(binding);
    data[0] = 0;
    data[2] = 5;
    ort_ok(RunWithBinding(session, NULL, binding));
    if (late) assert_memory_equal(data_of(first), ((int64_t[]){0, 2}), 16);
    if (!late) assert_memory_equal(data_of(first), ((float[]){0, 0, 15}), 12);
    if (is_weftnn && !late) {
      ort_ok(BindInput(binding, "x", x));
      ort_ok(RunWithBinding(session, NULL, binding));
      OrtValue *larger = only_result(binding);
      assert_memory_equal(data_of(larger), y_data, sizeof y_data);
      assert_memory_equal(data_of(first), ((float[]){0, 0, 15}), 12);
      ort->ReleaseValue(larger);
    }
    ort->ReleaseIoBinding(binding);
    ort->ReleaseValue(first);
    ort->ReleaseValue(row);
  }
}

static void unread_inputs_may_be_left_out_and_a_scalar_may_be_a_vector(void **state) {
  (void)state;
  onnx_builder b = {0};
  build_port(&b, GRAPH_INPUT, "mask", WEFT_BOOL, "n _ 5");
  build_port(&b, GRAPH_INPUT, "x", WEFT_FLOAT32, "n 3");
  build_port(&b, GRAPH_INPUT, "words", WEFT_STRING, "n");
  build_port(&b, GRAPH_INPUT, "unranked", WEFT_FLOAT32, NULL);
  build_port(&b, GRAPH_INPUT, "scale", WEFT_FLOAT32, "");
  build_port(&b, GRAPH_OUTPUT, "y", WEFT_FLOAT32, "n 3");
  build_node(&b, "Mul", "x scale", "y", NULL);
  OrtSession *scaling = ort_session(build_model(&b), NULL);
  OrtValue *scale = ort_floats((float[]){4}, SHAPE(1)), *y = NULL;
  ort_fails(Run(scaling, NULL, NAMES("x"), INPUTS(x), 1, NAMES("y"), 1, &y), ORT_FAIL,
            "missing: scale");
  ort_ok(Run(scaling, NULL, NAMES("x", "scale"), INPUTS(x, scale), 2, NAMES("y"), 1, &y));
  assert_memory_equal(data_of(y), ((float[]){4, 0, 4, 0, 8, 0}), sizeof y_data);
  ort->ReleaseValue(y);
  ort->ReleaseValue(scale);
  ort->ReleaseSession(scaling);
}

static void a_binding_updates_a_released_value_in_place(void **state) {
  (void)state;
  float data[] = {1, 1, 1};
  OrtValue *both = ort_floats(data, SHAPE(1, 3));
  OrtIoBinding *binding;
  ort_ok(CreateIoBinding(session, &binding));
  ort_ok(BindInput(binding, "x", both));
  ort_ok(BindOutput(binding, "y", both));
  ort->ReleaseValue(both);
  for (int i = 0; i < 2; i++) ort_ok(RunWithBinding(session, NULL, binding));
  assert_memory_equal(data, ((float[]){1, 4, 9}), sizeof data);

  char *names;
  size_t *lengths, count;
  ort_ok(BindOutputToDevice(binding, "z", ort_memory));
  ort_ok(GetBoundOutputNames(binding, ort_allocator, &names, &lengths, &count));
  assert_true(count == 2 && lengths[0] == 1 && lengths[1] == 1 && !memcmp(names, "yz", 2));
  ort_ok(AllocatorFree(ort_allocator, names));
  ort_ok(AllocatorFree(ort_allocator, lengths));
  ort_fails(RunWithBinding(session, NULL, binding), ORT_INVALID_ARGUMENT, "'z'");
  ort_fails(BindInput(binding, "z", x), ORT_FAIL, "'z'");
  ort->ReleaseIoBinding(binding);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(outputs_come_in_the_order_asked_for),
      cmocka_unit_test(a_default_can_be_fed_for_one_run),
      cmocka_unit_test(an_empty_batch_runs),
      cmocka_unit_test(bad_inputs_are_refused),
      cmocka_unit_test(a_given_output_must_fit),
      cmocka_unit_test(a_terminated_run_fails_until_it_is_allowed),
      cmocka_unit_test(a_binding_feeds_its_result_back),
      cmocka_unit_test(a_result_that_was_fetched_follows_later_runs),
      cmocka_unit_test(unread_inputs_may_be_left_out_and_a_scalar_may_be_a_vector),
      cmocka_unit_test(a_binding_updates_a_released_value_in_place),
  };
  return cmocka_run_group_tests(tests, open_session, close_session);
}
