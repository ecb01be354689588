/* The builder's errors, dynamic dimensions, and networks made with no context. */
#include <limits.h>

#include "support/session.h"

#define assert_refused(operand, part) \
  assert_fails(weft_operand_status(b, operand), WEFT_TYPE_ERROR, part)
#define FLOATS(name, ...) weft_builder_input(b, name, WEFT_FLOAT32, WEFT_INTS(__VA_ARGS__))

static session s;
static weft_builder *b;

static int open_session(void **state) {
  (void)state;
  session_open(&s, false);
  b = s.builder;
  return 0;
}

static int close_session(void **state) {
  (void)state;
  session_close(&s);
  return 0;
}

static weft_status build(weft_operand y) {
  return weft_builder_build(b, &(weft_named_operand){"y", y}, 1, &s.graph);
}

static void the_first_error_is_reported_and_the_builder_goes_on(void **state) {
  (void)state;
  weft_operand x = session_input(&s, WEFT_FLOAT32, WEFT_INTS(2), WEFT_REALS(-1, 2));
  weft_operator_options labelled = {sizeof labelled, "scores"};
  weft_operand bad = weft_softmax(b, x, 7, &labelled);
  assert_string_equal(weft_error_message(), "softmax 'scores': axis is 7, expected 0 to 0");
  assert_refused(weft_softmax(b, x, -1, &labelled), "softmax 'scores': axis is -1");
  weft_layer_normalization_options scaled = WEFT_LAYER_NORMALIZATION_OPTIONS_INIT;
  scaled.scale = weft_relu(b, bad, NULL);
  weft_results parts = weft_split(b, weft_layer_normalization(b, x, &scaled), WEFT_INTS(9), NULL);
  assert_int_equal(parts.count, 0);
  assert_fails(build(weft_result(parts, 1)), WEFT_TYPE_ERROR, "softmax 'scores': axis is 7");
  session_expect(&s, "relu", weft_relu(b, x, NULL), WEFT_INTS(2), WEFT_REALS(0, 2));
  session_run(&s, 0);
}

static void inputs_and_constants_are_checked(void **state) {
  (void)state;
  float data[2] = {0};
  assert_ok(weft_operand_status(b, FLOATS("x", 1)));
  assert_refused(FLOATS("x", 1), "input 'x': another input has this name");
  assert_refused(FLOATS("", 1), "empty");
  assert_refused(FLOATS(NULL, 1), "empty");
  assert_refused(FLOATS("z", 2, 0), "axis 1 is 0");
  assert_refused(FLOATS("z", -1), "is -1");
  assert_refused(FLOATS("z", 1, 1, 1, 1, 1, 1, 1, 1, 1), "rank is 9");
  assert_refused(FLOATS("z", INT32_MAX, INT32_MAX, INT32_MAX), "elements");
  assert_refused(weft_builder_input(b, "z", WEFT_FLOAT64, WEFT_NO_INTS), "float64");
  assert_refused(weft_builder_input(b, "z", INT_MAX, WEFT_NO_INTS), "2147483647");
  assert_refused(weft_builder_input(b, "z", WEFT_INT8, (weft_ints){2, NULL}), "NULL");
  assert_refused(weft_builder_constant(b, WEFT_FLOAT32, WEFT_INTS(3), data, sizeof data),
                 "8 bytes, expected 12");
  assert_refused(weft_builder_constant(b, WEFT_FLOAT32, WEFT_INTS(2), NULL, sizeof data), "NULL");
  assert_refused(weft_builder_scalar(b, WEFT_INT8, (weft_number){0}), "kind 0");
}

static weft_operand apply(int op, weft_operand input, weft_argument other) {
  weft_argument arguments[] = {{"input", WEFT_ARGUMENT_OPERAND, {.operand = input}}, other};
  return weft_result(weft_builder_apply(b, op, arguments, 2), 0);
}

static void the_generic_call_checks_its_arguments(void **state) {
  (void)state;
  weft_operand x = FLOATS("x", 1, 1, 2, 2);
  weft_argument axis = {"axis", WEFT_ARGUMENT_NUMBER, {.number = WEFT_REAL(1)}};
  assert_ok(weft_operand_status(b, apply(WEFT_OP_SOFTMAX, x, axis)));
  assert_refused(apply(-1, x, axis), "operator is -1");
  assert_refused(apply(95, x, axis), "operator is 95");
  assert_refused(apply(WEFT_OP_RELU, x, axis),
                 "relu: there is no argument 'axis', only input, label");
  assert_refused(apply(WEFT_OP_GATHER, x, axis), "indices is missing");
  axis.value.number = WEFT_REAL(0.5);
  assert_refused(apply(WEFT_OP_SOFTMAX, x, axis), "axis is 0.5");
  assert_refused(apply(WEFT_OP_SOFTMAX, x, (weft_argument){"axis", WEFT_ARGUMENT_BOOL}),
                 "axis is a bool, expected a number");
  assert_refused(apply(WEFT_OP_SOFTMAX, x, (weft_argument){"axis", 99}), "no known kind");
  assert_refused(apply(WEFT_OP_RELU, x, (weft_argument){"input"}), "given twice");
  assert_refused(apply(WEFT_OP_RELU, x, (weft_argument){NULL}), "NULL");
  assert_refused(apply(WEFT_OP_RELU, x, (weft_argument){"label", WEFT_ARGUMENT_TEXT}), "NULL");
  assert_refused(
      apply(WEFT_OP_MAX_POOL2D, x, (weft_argument){"layout", WEFT_ARGUMENT_TEXT, {.text = "hw"}}),
      "layout is 'hw', expected nchw or nhwc");
  assert_refused(apply(WEFT_OP_MAX_POOL2D, x, (weft_argument){"countPadding", WEFT_ARGUMENT_BOOL}),
                 "no argument");
  assert_refused(
      apply(WEFT_OP_CAST, x, (weft_argument){"dataType", WEFT_ARGUMENT_TEXT, {.text = "int4"}}),
      "'int4'");
  assert_refused(weft_tile(b, x, WEFT_INTS(1, 1, 1 << 20, 1 << 20), NULL),
                 "tile: an output would have shape");
  assert_refused(weft_relu(b, x, &(weft_operator_options){0}), "_INIT");
}

static void operands_belong_to_their_builder(void **state) {
  (void)state;
  weft_builder *other;
  assert_ok(weft_builder_create(s.context, &other));
  weft_operand x = FLOATS("x", 2),
               foreign = weft_builder_input(other, "x", WEFT_FLOAT32, WEFT_INTS(2));
  foreign = weft_relu(other, foreign, NULL);
  weft_builder_release(other);
  assert_refused(weft_add(b, x, foreign, NULL), "add: b is not an operand of this builder");
  assert_refused(weft_concat(b, WEFT_OPERANDS(x, foreign), 0, NULL), "not an operand");
  assert_fails(build(foreign), WEFT_TYPE_ERROR, "not an operand");
  assert_refused(weft_relu(b, (weft_operand){x.id + 1000}, NULL), "not an operand");
  assert_refused(weft_relu(b, (weft_operand){0}, NULL), "input is missing");
  assert_refused(weft_relu(b, weft_relu(NULL, x, NULL), NULL), "not an operand");
  assert_refused(weft_result(weft_split(b, x, WEFT_EQUAL_PARTS(2), NULL), 2), "past the last");
}

static void a_builder_builds_once(void **state) {
  (void)state;
  weft_operand x = FLOATS("x", 2), y = weft_relu(b, x, NULL);
  FLOATS("unused", 3);
  weft_named_operand twice[] = {{"y", y}, {"y", y}};
  assert_fails(weft_builder_build(b, twice, 0, &s.graph), WEFT_TYPE_ERROR, "no outputs");
  assert_fails(weft_builder_build(b, twice, 2, &s.graph), WEFT_TYPE_ERROR, "twice");
  assert_fails(weft_builder_build(b, &(weft_named_operand){"", y}, 1, &s.graph), WEFT_TYPE_ERROR,
               "empty");
  assert_fails(build(x), WEFT_TYPE_ERROR, "an input");
  assert_fails(build(weft_builder_scalar(b, WEFT_INT8, WEFT_INT(1))), WEFT_TYPE_ERROR,
               "a constant");
  assert_ok(build(y));
  weft_model *model;
  assert_ok(weft_graph_model(s.graph, &model));
  assert_int_equal(weft_model_input_count(model), 1);
  weft_model_release(model);
  weft_graph *again;
  assert_fails(weft_builder_build(b, twice, 1, &again), WEFT_INVALID_STATE_ERROR, "already built");
  assert_fails(weft_operand_status(b, weft_relu(b, x, NULL)), WEFT_INVALID_STATE_ERROR,
               "already built");
  assert_fails(weft_operand_status(b, FLOATS("z", 1)), WEFT_INVALID_STATE_ERROR, "already built");
  weft_graph_destroy(s.graph);
  const weft_value_info *info;
  assert_ok(weft_operand_describe(b, y, &info));
  assert_int_equal(info->shape[0], 2);
}

static void options_from_an_older_header_take_defaults(void **state) {
  (void)state;
  weft_linear_options old = {offsetof(weft_linear_options, beta), NULL, 3, 100};
  weft_operand x = session_input(&s, WEFT_FLOAT32, WEFT_INTS(1), WEFT_REALS(2));
  session_expect(&s, "linear", weft_linear(b, x, &old), WEFT_INTS(1), WEFT_REALS(6));
  session_run(&s, 0);
}

static void integers_never_trap(void **state) {
  (void)state;
  weft_ints two = WEFT_INTS(2);
  weft_operand x = session_input(&s, WEFT_INT32, two, WEFT_REALS(INT32_MIN, 7));
  weft_operand y = session_input(&s, WEFT_INT32, two, WEFT_REALS(-1, 0));
  session_expect(&s, "div", weft_div(b, x, y, NULL), two, WEFT_REALS(INT32_MIN, 0));
  session_expect(&s, "add", weft_add(b, x, y, NULL), two, WEFT_REALS(INT32_MAX, 7));
  session_run(&s, 0);
}

static void groups_that_lack_channels_get_zeros(void **state) {
  (void)state;
  weft_ints one = WEFT_INTS(1, 1, 1, 1);
  weft_conv_transpose2d_options options = WEFT_CONV_TRANSPOSE2D_OPTIONS_INIT;
  options.groups = 2;
  weft_operand x = session_input(&s, WEFT_FLOAT32, one, WEFT_REALS(3));
  session_expect(&s, "y", weft_conv_transpose2d(b, x, x, &options), WEFT_INTS(1, 2, 1, 1),
                 WEFT_REALS(9, 0));
  session_run(&s, 0);
}

static weft_status dispatch_rows(int64_t rows, int64_t output_size, float *out) {
  static const float data[] = {1, 2, 3, 4, 5, 6};
  weft_named_tensor x = {"x"}, y = {"y"};
  assert_ok(weft_tensor_create(s.context, WEFT_FLOAT32, WEFT_INTS(rows, 2), WEFT_TENSOR_WRITABLE,
                               &x.tensor));
  assert_ok(weft_tensor_create(s.context, WEFT_FLOAT32, WEFT_INTS(output_size),
                               WEFT_TENSOR_READABLE, &y.tensor));
  assert_ok(weft_context_write_tensor(s.context, x.tensor, data, (size_t)rows * 2 * sizeof(float)));
  weft_status status = weft_context_check_dispatch(s.context, s.graph, &x, 1, &y, 1);
  assert_int_equal(weft_context_dispatch(s.context, s.graph, &x, 1, &y, 1), status);
  if (status == WEFT_OK)
    status =
        weft_context_read_tensor(s.context, y.tensor, out, (size_t)output_size * sizeof(float));
  weft_tensor_release(x.tensor);
  weft_tensor_release(y.tensor);
  return status;
}

static void a_graph_with_a_dynamic_dimension_takes_each_size(void **state) {
  (void)state;
  int64_t batch;
  assert_ok(weft_builder_dim(b, "batch", 2, &batch));
  weft_operand flipped = weft_transpose(b, FLOATS("x", batch, 2), NULL);
  /* A refused node must not leave its requirement, that batch be 2, behind. */
  weft_operand tall = weft_tile(b, flipped, WEFT_INTS(4, 1), NULL);
  assert_refused(weft_matmul(b, tall, FLOATS("wide", 2, 1 << 29), NULL), "elements");
  assert_ok(build(weft_reshape(b, flipped, WEFT_INTS(WEFT_SIZE_INFERRED), NULL)));
  weft_named_shape x = {"x", 2, {2, 2}}, y = {"y"};
  assert_ok(weft_graph_compute_shapes(s.graph, &x, 1, &y, 1));
  assert_true(y.rank == 1 && y.sizes[0] == 4);
  assert_fails(weft_graph_compute_shapes(s.graph, NULL, 0, &y, 1), WEFT_TYPE_ERROR, "'x'");
  float out[6];
  assert_ok(dispatch_rows(2, 4, out));
  assert_memory_equal(out, ((float[]){1, 3, 2, 4}), 4 * sizeof(float));
  assert_ok(dispatch_rows(1, 2, out));
  assert_memory_equal(out, ((float[]){1, 2}), 2 * sizeof(float));
  assert_fails(dispatch_rows(1, 4, out), WEFT_TYPE_ERROR,
               "output 'y': the tensor has shape [4], expected [2]");
  assert_fails(dispatch_rows(3, 6, out), WEFT_TYPE_ERROR, "batch");
}

static void dynamic_dimensions_are_checked(void **state) {
  (void)state;
  int64_t n, twice;
  assert_ok(weft_builder_dim(b, "n", 8, &n));
  assert_fails(weft_builder_dim(b, "n", 9, &n), WEFT_TYPE_ERROR, "already has 8");
  assert_fails(weft_builder_dim(b, "", 0, &n), WEFT_TYPE_ERROR, "empty");
  weft_operand x = FLOATS("x", n);
  assert_ok(weft_operand_dim(b, weft_tile(b, x, WEFT_INTS(2), NULL), 0, &twice));
  assert_fails(weft_operand_dim(b, x, 1, &twice), WEFT_TYPE_ERROR, "axis is 1");
  assert_refused(FLOATS("z", twice), "expression");
  assert_refused(FLOATS("z", n + 1000), "axis 0");
  assert_refused(weft_softmax(b, x, n, NULL), "axis");
  assert_fails(build(weft_expand(b, FLOATS("z", 1), WEFT_INTS(twice), NULL)), WEFT_TYPE_ERROR,
               "dimension 'n'");
}

static void shapes_are_inferred_with_no_context(void **state) {
  (void)state;
  weft_builder_release(s.builder);
  assert_ok(weft_builder_create(NULL, &s.builder));
  b = s.builder;
  int64_t batch;
  assert_ok(weft_builder_dim(b, "batch", 0, &batch));
  weft_operand y = weft_matmul(b, FLOATS("a", batch, 3, 4), FLOATS("b", batch, 4, 5), NULL);
  const weft_value_info *info;
  assert_ok(weft_operand_describe(b, y, &info));
  assert_memory_equal(info->shape, ((int64_t[]){-1, 3, 5}), 3 * sizeof(int64_t));
  assert_fails(build(y), WEFT_INVALID_STATE_ERROR, "no context");
  weft_network *network;
  assert_ok(weft_builder_build_network(b, &(weft_named_operand){"y", y}, 1, &network));
  assert_string_equal(weft_network_node(network, 0)->operation, "matmul");
  weft_network_release(network);
  assert_string_equal(info->dim_names[0], "batch");
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, open_session, close_session)

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(the_first_error_is_reported_and_the_builder_goes_on),
      TEST(inputs_and_constants_are_checked),
      TEST(the_generic_call_checks_its_arguments),
      TEST(operands_belong_to_their_builder),
      TEST(a_builder_builds_once),
      TEST(options_from_an_older_header_take_defaults),
      TEST(integers_never_trap),
      TEST(groups_that_lack_channels_get_zeros),
      TEST(a_graph_with_a_dynamic_dimension_takes_each_size),
      TEST(dynamic_dimensions_are_checked),
      TEST(shapes_are_inferred_with_no_context),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
