/* Arguments that are NULL, and option structs from other versions of the headers. */
#include "support/testing.h"
#include "weftnn/weftnn.h"

static const char GRAPH[] =
    "webnn_graph \"g\" v2 { inputs { x: f32[dyn(\"n\", 4)]; } nodes { y = relu(x); } "
    "outputs { y; } }";

#define assert_null_refused(call, name) assert_fails(call, WEFT_TYPE_ERROR, name " is NULL")

static void results_need_a_place(void **state) {
  (void)state;
  weft_device_type type;
  int index;
  assert_null_refused(weft_device_type_name(WEFT_DEVICE_CPU, false, NULL), "out_name");
  assert_null_refused(weft_device_parse("cpu", NULL, &index), "out_type");
  assert_null_refused(weft_device_parse("cpu", &type, NULL), "out_index");
  assert_null_refused(weft_device_count(WEFT_DEVICE_CPU, NULL), "out_count");
  assert_null_refused(weft_device_describe(WEFT_DEVICE_CPU, 0, NULL), "out_info");
  assert_null_refused(weft_network_load("g.webnn", NULL, NULL), "out_network");
  assert_null_refused(weft_summary_load("g.webnn", NULL), "out_summary");
  assert_null_refused(weft_tensor_file_load("x.npy", NULL), "out_file");
}

static void a_null_handle_is_empty(void **state) {
  (void)state;
  weft_network_retain(NULL);
  assert_null(weft_network_input(NULL, 0));
  assert_null(weft_network_output(NULL, 0));
  assert_null(weft_network_node(NULL, 0));
  assert_false(weft_network_metadata(NULL, 0, NULL, NULL));
  assert_true(weft_network_flops(NULL) == 0);
  assert_null(weft_tensor_file_array(NULL));
}

static void a_failure_leaves_a_null_handle(void **state) {
  void *stale = (void *)state;
  weft_tensor *tensor = stale;
  weft_tensor_file *file = stale;
  const weft_summary *summary = stale;
  const weft_bytes *message = stale;
  assert_fails(weft_tensor_create(NULL, WEFT_INT8, WEFT_NO_INTS, 4, &tensor), WEFT_TYPE_ERROR,
               "usage is 4");
  assert_null_refused(weft_tensor_file_load(NULL, &file), "path");
  assert_null_refused(weft_summary_load(NULL, &summary), "path");
  assert_null_refused(weft_onnx_attribute_encode(NULL, &message), "attribute");
  assert_true(!tensor && !file && !summary && !message);
}

static weft_status load(const void *options) {
  weft_model *model;
  weft_status status = weft_model_load_memory(GRAPH, strlen(GRAPH), options, &model);
  weft_model_release(model);
  return status;
}

static void the_lists_in_model_options_are_checked(void **state) {
  (void)state;
  weft_model_options options = WEFT_MODEL_OPTIONS_INIT;
  options.dim_count = 1;
  assert_null_refused(load(&options), "dims");
  options.dims = &(weft_dim_override){NULL, 2};
  assert_null_refused(load(&options), "name");
  options.dims = &(weft_dim_override){"n", 2};
  assert_ok(load(&options));
  options.free_input_count = 1;
  assert_null_refused(load(&options), "free_inputs");
  options.free_inputs = (const char *[]){NULL};
  assert_null_refused(load(&options), "free_inputs[i]");
}

static void model_options_may_be_older_or_newer(void **state) {
  (void)state;
  struct {
    weft_model_options known;
    int64_t added;
  } options = {WEFT_MODEL_OPTIONS_INIT, 0};
  options.known.size = sizeof options;
  assert_ok(load(&options));
  options.added = 1;
  assert_fails(load(&options), WEFT_NOT_SUPPORTED_ERROR, "newer than");
  options.known.dim_count = 1;
  options.known.size = offsetof(weft_model_options, dims);
  assert_ok(load(&options));
  const size_t unset[] = {0, offsetof(weft_model_options, device) + 1, SIZE_MAX - 7};
  for (size_t i = 0; i < sizeof unset / sizeof *unset; i++) {
    options.known.size = unset[i];
    assert_fails(load(&options), WEFT_TYPE_ERROR, "_INIT");
  }
}

static void a_newer_operator_option_is_not_ignored(void **state) {
  (void)state;
  struct {
    weft_elu_options known;
    int64_t added;
  } options = {WEFT_ELU_OPTIONS_INIT, 0};
  options.known.size = sizeof options;
  weft_builder *b;
  assert_ok(weft_builder_create(NULL, &b));
  weft_operand x = weft_builder_input(b, "x", WEFT_FLOAT32, WEFT_INTS(2));
  assert_ok(weft_operand_status(b, weft_elu(b, x, &options.known)));
  options.added = 1;
  assert_fails(weft_operand_status(b, weft_elu(b, x, &options.known)), WEFT_NOT_SUPPORTED_ERROR,
               "elu: an option is newer");
  weft_builder_release(b);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(results_need_a_place),
      cmocka_unit_test(a_null_handle_is_empty),
      cmocka_unit_test(a_failure_leaves_a_null_handle),
      cmocka_unit_test(the_lists_in_model_options_are_checked),
      cmocka_unit_test(model_options_may_be_older_or_newer),
      cmocka_unit_test(a_newer_operator_option_is_not_ignored),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
