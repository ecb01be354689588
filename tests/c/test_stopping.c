/* Stopping loads and long steps. A stop that counts the looks at it stands in for a clock. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "api/stop_handle.h"
#include "base/disk_cache.h"
#include "support/onnx_builder.h"
#include "support/testing.h"
#include "weftnn/weftnn.h"

enum { SIDE = 256, ELEMENTS = SIDE * SIDE, ROWS = 4096 };

static weft_stop *stop;
static float weights[ELEMENTS];

static int create_stop(void **state) {
  (void)state;
  for (int i = 0; i < ELEMENTS; i++) weights[i] = sinf((float)i);
  return weft_stop_create(&stop);
}

static int release_stop(void **state) {
  (void)state;
  weft_stop_release(stop);
  return 0;
}

static void stop_after_looks(int64_t looks) {
  stop->lever.limit = looks;
  stop->lever.state = STOP_COUNTED;
}

/* y = x * (w * tanh(w)), with two nodes to fold and a matrix to pack. */
static text product_model(void) {
  onnx_builder b = {0};
  build_port(&b, GRAPH_INPUT, "x", WEFT_FLOAT32, "rows 256");
  build_port(&b, GRAPH_OUTPUT, "y", WEFT_FLOAT32, "rows 256");
  build_initializer(&b, "flat", ELEMENTS, weights, NULL);
  build_node(&b, "Constant", "", "shape",
             (attribute_proto[]){{"value_ints", ONNX_INTS, .ints = INTS(SIDE, SIDE)}, {0}});
  build_node(&b, "Reshape", "flat shape", "w", NULL);
  build_node(&b, "Tanh", "w", "bent", NULL);
  build_node(&b, "MatMul", "w bent", "folded", NULL);
  build_node(&b, "MatMul", "x folded", "y", NULL);
  return build_model(&b);
}

typedef weft_status loader(const text *file);

static weft_status load_model(const text *file) {
  weft_model *model;
  const weft_status status = weft_model_load_memory(file->bytes, file->length, NULL, &model);
  weft_model_release(model);
  return status;
}

static weft_status load_session_twice(const text *file) {
  weft_session *first, *second = NULL;
  weft_status status = weft_session_load_memory(file->bytes, file->length, NULL, &first);
  if (status == WEFT_OK) status = weft_session_recompile(first, NULL, &second);
  weft_session_release(first);
  weft_session_release(second);
  return status;
}

static weft_status load_network_and_compile(const text *file) {
  weft_network *network;
  weft_model *model = NULL;
  weft_status status = weft_network_load_memory(file->bytes, file->length, NULL, &network);
  if (status == WEFT_OK) status = weft_network_compile(network, NULL, &model);
  weft_network_release(network);
  weft_model_release(model);
  return status;
}

static void a_load_stops_anywhere_and_keeps_nothing(void **state) {
  (void)state;
  loader *const loaders[] = {load_model, load_session_twice, load_network_and_compile};
  text file = product_model();
  const size_t held = weft_memory_in_use();
  assert_ok(weft_stop_watch(stop));
  for (int i = 0; i < COUNT_OF(loaders); i++) {
    int64_t looks = 0;
    for (;; looks += 1 + looks / 8) {
      stop_after_looks(looks);
      const weft_status status = loaders[i](&file);
      assert_int_equal(weft_memory_in_use(), held);
      if (status == WEFT_OK) break;
      assert_int_equal(status, WEFT_ABORT_ERROR);
      assert_string_equal(weft_error_message(), "the load was cancelled");
    }
    assert_true(looks > ELEMENTS / 256); /* Folding the Tanh alone looks so often. */
  }
  weft_stop_unwatch(stop);
  text_free(&file);
}

/* Stops the load after so many looks, and gives the first row of results if it ended before. */
static bool first_row(const text *file, const char *cache, int64_t looks, float out_row[SIDE]) {
  weft_model_options options = WEFT_MODEL_OPTIONS_INIT;
  options.cache = cache;
  weft_model *model;
  stop_after_looks(looks);
  const weft_status status = weft_model_load_memory(file->bytes, file->length, &options, &model);
  weft_stop_set(stop, false);
  if (status == WEFT_ABORT_ERROR) return false;
  assert_ok(status);
  weft_execution *e;
  assert_ok(weft_execution_create(model, &e));
  assert_ok(weft_execution_set_input(
      e, 0, &(weft_array){WEFT_FLOAT32, 2, (int64_t[]){1, SIDE}, weights}));
  assert_ok(weft_execution_set_output(e, 0, out_row, SIDE * sizeof *out_row));
  assert_ok(weft_execution_run(e));
  weft_execution_release(e);
  weft_model_release(model);
  return true;
}

static weft_status refuse_draft(void *context, const char *name) {
  (void)context;
  assert_false(output_file_is_draft(name));
  return WEFT_OK;
}

static void a_stopped_load_leaves_the_cache_sound(void **state) {
  (void)state;
  char cache[] = "/tmp/weftnn-test-XXXXXX", inside[sizeof cache + 1];
  assert_non_null(mkdtemp(cache));
  (void)snprintf(inside, sizeof inside, "%s/", cache);
  text file = product_model();
  float expected[SIDE], found[SIDE];
  const size_t held = weft_memory_in_use();
  assert_ok(weft_stop_watch(stop));
  assert_true(first_row(&file, "", INT32_MAX, expected));
  for (int is_warm = 0; is_warm < 2; is_warm++) {
    if (!is_warm) disk_cache_trim(cache, 0);
    assert_true(first_row(&file, cache, INT32_MAX, found));
    const int64_t all = INT32_MAX - stop->lever.limit;
    /* Packing, writing and replaying come last, and are stopped at every look. */
    for (int64_t left = 1; left <= all; left += 1 + left / 64 * left / 4) {
      if (!is_warm) disk_cache_trim(cache, 0);
      if (first_row(&file, cache, all - left, found))
        assert_memory_equal(found, expected, sizeof found);
      assert_ok(path_list_folder(inside, refuse_draft, NULL));
      assert_true(first_row(&file, cache, INT32_MAX, found));
      assert_memory_equal(found, expected, sizeof found);
      assert_int_equal(weft_memory_in_use(), held);
    }
  }
  weft_stop_unwatch(stop);
  disk_cache_trim(cache, 0);
  assert_int_equal(rmdir(cache), 0);
  text_free(&file);
}

static void only_a_thread_that_watches_is_stopped(void **state) {
  (void)state;
  text file = affine_model();
  weft_stop_set(stop, true);
  for (int i = 0; i < STOPS_OF_THREAD; i++) assert_ok(weft_stop_watch(stop));
  assert_fails(weft_stop_watch(stop), WEFT_INVALID_STATE_ERROR, "already watches 4");
  for (int i = 0; i < STOPS_OF_THREAD; i++) {
    assert_fails(load_model(&file), WEFT_ABORT_ERROR, "cancelled");
    weft_stop_unwatch(stop);
  }
  assert_ok(load_model(&file));
  text_free(&file);
}

static void a_time_limit_stops_a_load(void **state) {
  (void)state;
  text file = affine_model();
  assert_ok(weft_stop_watch(stop));
  weft_stop_set_timeout(stop, INFINITY);
  assert_ok(load_model(&file));
  weft_stop_set_timeout(stop, 0.25);
  stop->lever.limit = 0; /* long ago */
  assert_fails(load_model(&file), WEFT_ABORT_ERROR, "the load passed its time limit of 0.25 s");
  weft_stop_set_timeout(stop, 0);
  assert_ok(load_model(&file));
  weft_stop_unwatch(stop);
  text_free(&file);
}

/* Stops a run so many looks before its end, which are those of its last step. Gives how many of
 * the output's four-byte elements it had written. */
static size_t count_written_by_stop(weft_execution *e, void *output, size_t count, int64_t early) {
  stop_after_looks(INT32_MAX);
  assert_ok(weft_execution_run(e));
  const int64_t looks = INT32_MAX - stop->lever.limit;
  memset(output, 0xFF, 4 * count);
  stop_after_looks(looks - early);
  assert_fails(weft_execution_run(e), WEFT_ABORT_ERROR, "the run was cancelled");
  size_t written = 0;
  for (size_t i = 0; i < count; i++)
    written += memcmp((char *)output + 4 * i, "\xFF\xFF\xFF\xFF", 4) != 0;
  return written;
}

static void check_stop_inside_step(bool reference, int threads) {
  const size_t rows = reference ? ROWS / 16 : 4 * ROWS, count = rows * SIDE;
  float *x = calloc(count, sizeof *x), *y = malloc(count * sizeof *y);
  weft_model_options options = WEFT_MODEL_OPTIONS_INIT;
  options.reference = reference;
  options.threads = threads;
  text file = product_model();
  weft_model *model;
  weft_execution *e;
  assert_ok(weft_model_load_memory(file.bytes, file.length, &options, &model));
  assert_ok(weft_execution_create(model, &e));
  assert_ok(weft_execution_set_input(
      e, 0, &(weft_array){WEFT_FLOAT32, 2, (int64_t[]){(int64_t)rows, SIDE}, x}));
  assert_ok(weft_execution_set_output(e, 0, y, count * sizeof *y));
  weft_execution_set_stop(e, stop);

  assert_in_range(count_written_by_stop(e, y, count, reference ? 100 : 20), 1, count - 1);

  weft_stop_set(stop, false);
  assert_ok(weft_execution_run(e));
  assert_memory_equal(y, x, count * sizeof *y);
  weft_execution_release(e);
  weft_model_release(model);
  text_free(&file);
  free(x);
  free(y);
}

static void a_run_stops_inside_a_step(void **state) {
  (void)state;
  check_stop_inside_step(false, 1);
  check_stop_inside_step(false, 3);
  check_stop_inside_step(true, 1);
}

/* Of one channel, on 128x128 pixels. With channels last, the step writes y itself. */
static void check_stop_in_transposed_conv(int64_t window, int64_t stride) {
  const size_t side = (size_t)(127 * stride + window), count = side * side;
  float *y = malloc(count * sizeof *y);
  onnx_builder b = {0};
  build_port(&b, GRAPH_INPUT, "x", WEFT_FLOAT32, "1 1 128 128");
  build_port(&b, GRAPH_OUTPUT, "y", WEFT_FLOAT32, "1 height width 1");
  build_initializer(&b, "flat", window * window, weights, NULL);
  build_node(
      &b, "Constant", "", "shape",
      (attribute_proto[]){{"value_ints", ONNX_INTS, .ints = INTS(1, 1, window, window)}, {0}});
  build_node(&b, "Reshape", "flat shape", "w", NULL);
  build_node(&b, "ConvTranspose", "x w", "planes",
             (attribute_proto[]){{"strides", ONNX_INTS, .ints = INTS(stride, stride)}, {0}});
  build_node(&b, "Transpose", "planes", "y",
             (attribute_proto[]){{"perm", ONNX_INTS, .ints = INTS(0, 2, 3, 1)}, {0}});
  text file = build_model(&b);
  weft_model_options options = WEFT_MODEL_OPTIONS_INIT;
  options.threads = 1;
  weft_model *model;
  weft_execution *e;
  assert_ok(weft_model_load_memory(file.bytes, file.length, &options, &model));
  assert_ok(weft_execution_create(model, &e));
  assert_ok(weft_execution_set_input(
      e, 0, &(weft_array){WEFT_FLOAT32, 4, (int64_t[]){1, 1, 128, 128}, weights}));
  assert_ok(weft_execution_set_output(e, 0, y, count * sizeof *y));
  weft_execution_set_stop(e, stop);
  assert_in_range(count_written_by_stop(e, y, count, 2), 1, count - 1);
  weft_execution_release(e);
  weft_model_release(model);
  text_free(&file);
  free(y);
}

/* These have few multiplications for the time that they take. */
static void a_run_stops_inside_a_narrow_transposed_convolution(void **state) {
  (void)state;
  check_stop_in_transposed_conv(72, 1); /* too wide for few_outputs.c */
  check_stop_in_transposed_conv(1, 56);
}

static void check_stop_among_strings(const char *op, data_type type, const attribute_proto *how) {
  static const char *x[ELEMENTS];
  static uint32_t y[ELEMENTS];
  onnx_builder b = {0};
  build_port(&b, GRAPH_INPUT, "x", WEFT_STRING, "count");
  build_port(&b, GRAPH_OUTPUT, "y", type, "count");
  build_node(&b, op, "x", "y", how);
  text file = build_model(&b);
  weft_model *model;
  weft_execution *e;
  assert_ok(weft_model_load_memory(file.bytes, file.length, NULL, &model));
  assert_ok(weft_execution_create(model, &e));
  for (int i = 0; i < ELEMENTS; i++) x[i] = "7";
  assert_ok(weft_execution_set_input(
      e, 0, &(weft_array){WEFT_STRING, 1, (int64_t[]){ELEMENTS}, (void *)x}));
  assert_ok(weft_execution_set_output(e, 0, y, sizeof y));
  weft_execution_set_stop(e, stop);
  assert_in_range(count_written_by_stop(e, y, ELEMENTS, 20), 1, ELEMENTS - 1);
  weft_execution_release(e);
  weft_model_release(model);
  text_free(&file);
}

static void a_run_stops_among_strings(void **state) {
  (void)state;
  check_stop_among_strings("Cast", WEFT_FLOAT32,
                           (attribute_proto[]){{"to", ONNX_INT, .integer = 1}, {0}});
  check_stop_among_strings("com.microsoft.MurmurHash3", WEFT_UINT32, NULL);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_load_stops_anywhere_and_keeps_nothing),
      cmocka_unit_test(a_stopped_load_leaves_the_cache_sound),
      cmocka_unit_test(only_a_thread_that_watches_is_stopped),
      cmocka_unit_test(a_time_limit_stops_a_load),
      cmocka_unit_test(a_run_stops_inside_a_step),
      cmocka_unit_test(a_run_stops_inside_a_narrow_transposed_convolution),
      cmocka_unit_test(a_run_stops_among_strings),
  };
  return cmocka_run_group_tests(tests, create_stop, release_stop);
}
