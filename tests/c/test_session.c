/* Sessions: loans, fed defaults, what the caller supplies, settings, and misuse. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "support/onnx_builder.h"
#include "support/testing.h"
#include "weftnn/weftnn.h"

enum { X, W, B }; /* the inputs of affine_model */

#define FLOATS(...) ((const float[]){__VA_ARGS__})
#define ROW(data) (&(weft_array){WEFT_FLOAT32, 2, (int64_t[]){1, 2}, data})
#define PAIR(data) (&(weft_array){WEFT_FLOAT32, 1, (int64_t[]){2}, data})
#define FEED(input, array) ((weft_feed){input, {WEFT_VALUE_TENSOR, 1, array}})

static const float ONES[] = {1, 1}, FIVES[] = {5, 5};
static char folder[] = "/tmp/weftnn-session-XXXXXX";

static weft_status load(text model, const weft_session_options *options, weft_session **out) {
  const weft_status status = weft_session_load_memory(model.bytes, model.length, options, out);
  text_free(&model);
  return status;
}

static weft_status run(weft_session *s, const weft_feed *feeds, size_t count, float *out_pair) {
  weft_execution *e;
  weft_status status = weft_session_take(s, feeds, count, NULL, 0, &e);
  if (status == WEFT_OK) status = weft_execution_set_output(e, 0, out_pair, 2 * sizeof(float));
  if (status == WEFT_OK) status = weft_execution_run(e);
  weft_session_give_back(s, e);
  return status;
}

static void assert_gives(weft_session *s, const weft_feed *feeds, size_t count, float first,
                         float second) {
  float y[2] = {0};
  assert_ok(run(s, feeds, count, y));
  assert_true(y[0] == first && y[1] == second);
}

static void defaults_may_be_fed(void **state) {
  (void)state;
  weft_session *s;
  assert_ok(load(affine_model(), NULL, &s));
  assert_int_equal(weft_session_input_count(s), 1);
  assert_int_equal(weft_session_default_count(s), 2);
  assert_string_equal(weft_session_input(s, B)->name, "b");
  assert_null(weft_session_input(s, 3));
  const weft_feed feeds[] = {FEED(B, PAIR(ONES)), FEED(X, ROW(ONES)), FEED(W, PAIR(FIVES))};
  for (int round = 0; round < 2; round++) {
    const uint64_t allocations = memory_allocation_count();
    assert_gives(s, feeds, 3, 6, 6);
    assert_gives(s, feeds, 2, 3, 4);
    assert_gives(s, feeds + 1, 2, 15, 25);
    assert_gives(s, feeds + 1, 1, 12, 23);
    if (round > 0) assert_int_equal(memory_allocation_count(), allocations);
  }
  weft_session_release(s);
}

static void nothing_is_left_of_an_earlier_loan(void **state) {
  (void)state;
  weft_session *s;
  weft_execution *first, *e;
  weft_stop *stop;
  weft_array y;
  float buffer[2] = {0};
  const weft_feed feed = FEED(X, ROW(ONES));
  assert_ok(load(affine_model(), NULL, &s));
  assert_ok(weft_stop_create(&stop));
  assert_ok(weft_session_take(s, &feed, 1, NULL, 0, &first));
  assert_ok(weft_execution_set_output(first, 0, buffer, sizeof buffer));
  weft_execution_set_timeout(first, 1e-12);
  weft_execution_set_stop(first, stop);
  weft_stop_set(stop, true);
  weft_stop_release(stop);
  assert_fails(weft_execution_run(first), WEFT_ABORT_ERROR, "cancelled");
  weft_session_give_back(s, first);
  weft_session_give_back(s, first);
  weft_execution_cancel(first);
  assert_fails(weft_session_take(s, NULL, 0, NULL, 0, &e), WEFT_TYPE_ERROR, "missing: x");
  assert_ok(weft_session_take(s, &feed, 1, NULL, 0, &e));
  assert_ptr_equal(e, first);
  weft_session_release(s);
  assert_fails(weft_execution_output(e, 0, &y), WEFT_INVALID_STATE_ERROR, "no outputs");
  assert_ok(weft_execution_run(e));
  assert_ok(weft_execution_output(e, 0, &y));
  assert_memory_equal(y.data, FLOATS(12, 23), sizeof buffer);
  assert_true(buffer[0] == 0);
  weft_session_give_back(s, e);
}

/* y = x + w, where w is in `location`. */
static text external_model(const char *location) {
  onnx_builder b = {0};
  build_port(&b, GRAPH_INPUT, "x", WEFT_FLOAT32, "rows 2");
  build_port(&b, GRAPH_OUTPUT, "y", WEFT_FLOAT32, NULL);
  build_initializer(&b, "w", 2, NULL, location);
  build_node(&b, "Add", "x w", "y", NULL);
  return build_model(&b);
}

static void what_is_supplied_is_kept(void **state) {
  (void)state;
  float given[] = {7, 8};
  weft_session_options options = WEFT_SESSION_OPTIONS_INIT;
  const weft_initializer initializers[] = {{"absent", *PAIR(ONES)}, {"w", *PAIR(given)}};
  const weft_feed feeds[] = {FEED(X, ROW(ONES)), FEED(B, PAIR(ONES))};
  weft_session *replaced, *filed, *again;
  options.files = &(weft_memory_file){"./data", given, sizeof given};
  options.file_count = 1;
  assert_ok(load(external_model("data"), &options, &filed));
  assert_fails(load(external_model("other"), &options, &again), WEFT_NOT_SUPPORTED_ERROR,
               "'other'");
  options.initializers = initializers;
  options.initializer_count = 2;
  assert_ok(load(affine_model(), &options, &replaced));
  given[0] = 0;
  assert_gives(replaced, feeds, 1, 17, 28);
  assert_gives(replaced, feeds, 2, 8, 9);
  assert_ok(weft_session_recompile(filed, NULL, &again));
  weft_session_release(filed);
  assert_gives(again, feeds, 1, 8, 9);
  weft_session_release(again);
  weft_session_release(replaced);
  options.initializers = &(weft_initializer){"w", *ROW(ONES)};
  options.initializer_count = 1;
  assert_fails(load(affine_model(), &options, &again), WEFT_TYPE_ERROR,
               "'w': its replacement is float32 [1, 2], expected float32 [2]");
}

static const char *in_folder(const char *name) {
  static char path[128];
  (void)snprintf(path, sizeof path, "%s/%s", folder, name);
  return path;
}

static void external_data_stays_in_its_folder(void **state) {
  (void)state;
  FILE *file = fopen(in_folder("data"), "wb");
  assert_int_equal(fwrite(FIVES, sizeof FIVES, 1, file), 1);
  assert_int_equal(fclose(file), 0);
  weft_session_options options = WEFT_SESSION_OPTIONS_INIT;
  options.settings =
      &(weft_setting){"session.model_external_initializers_file_folder_path", folder};
  options.setting_count = 1;
  weft_session *s;
  assert_fails(load(external_model("../data"), &options, &s), WEFT_DATA_ERROR, "without '..'");
  assert_fails(load(external_model(in_folder("data")), &options, &s), WEFT_DATA_ERROR, "relative");
#if defined(_WIN32)
  const char *const refused[] = {"..\\data", "\\data", "C:data",      "C:/data", "Z:\\tmp\\data",
                                 ".. /data", "data.",  "data:hid",    "NUL",     "con.bin",
                                 "a/aux .x", "COM1",   "lpt\xc2\xb2", "CONIN$"};
  for (size_t i = 0; i < sizeof refused / sizeof *refused; i++) {
    assert_fails(load(external_model(refused[i]), &options, &s), WEFT_DATA_ERROR, "relative");
  }
  assert_ok(load(external_model(".\\DATA"), &options, &s));
  weft_session_release(s);
#else
  assert_int_equal(symlink("..", in_folder("link")), 0);
  assert_fails(load(external_model("link"), &options, &s), WEFT_DATA_ERROR, "outside");
  assert_int_equal(unlink(in_folder("link")), 0);
#endif
  assert_ok(load(external_model("data"), &options, &s));
  assert_int_equal(unlink(in_folder("data")), 0);
  assert_gives(s, &FEED(X, ROW(ONES)), 1, 6, 6);
  weft_session_release(s);
}

static void large_bytes_are_not_kept_without_need(void **state) {
  (void)state;
  enum { COUNT = 3 << 20 };
  float *unused = calloc(COUNT, sizeof *unused);
  onnx_builder b = {0};
  build_port(&b, GRAPH_INPUT, "x", WEFT_FLOAT32, "rows 2");
  build_port(&b, GRAPH_OUTPUT, "y", WEFT_FLOAT32, NULL);
  build_initializer(&b, "unused", COUNT, unused, NULL);
  build_node(&b, "Neg", "x", "y", NULL);
  text model = build_model(&b);
  free(unused);
  weft_session_options options = WEFT_SESSION_OPTIONS_INIT;
  const size_t before = weft_memory_in_use();
  for (int borrows = 0; borrows < 2; borrows++) {
    weft_session *s, *again;
    options.borrow_memory = borrows;
    assert_ok(weft_session_load_memory(model.bytes, model.length, &options, &s));
    assert_true(weft_memory_in_use() - before < COUNT);
    assert_int_equal(weft_session_recompile(s, NULL, &again),
                     borrows ? WEFT_OK : WEFT_INVALID_STATE_ERROR);
    assert_gives(borrows ? again : s, &FEED(X, ROW(ONES)), 1, -1, -1);
    weft_session_release(again);
    weft_session_release(s);
  }
  text_free(&model);
}

static weft_status load_with(const char *key, const char *setting, const char *optimized_path) {
  weft_session_options options = WEFT_SESSION_OPTIONS_INIT;
  options.settings = &(weft_setting){key, setting};
  options.setting_count = 1;
  options.optimized_path = optimized_path;
  weft_session *s;
  const weft_status status = load(affine_model(), &options, &s);
  weft_session_release(s);
  return status;
}

static void settings_are_refused_only_if_they_matter(void **state) {
  (void)state;
  assert_ok(load_with("no.such.key", "1", NULL));
  assert_ok(load_with("session.set_denormal_as_zero", "1", NULL));
  assert_ok(load_with("session.gqa_value_layout", "BNSH", NULL));
  assert_ok(load_with("session.save_model_format", "ORT", NULL));
  assert_fails(load_with("session.gqa_value_layout", "BNHS", NULL), WEFT_NOT_SUPPORTED_ERROR,
               "BNHS");
  assert_fails(load_with("a", "b", in_folder("m.ort")), WEFT_NOT_SUPPORTED_ERROR, ".ort format");
  assert_fails(load_with("session.optimized_model_external_initializers_file_name", "../w",
                         in_folder("m.onnx")),
               WEFT_TYPE_ERROR, "without '..'");
  assert_fails(load_with("a", NULL, NULL), WEFT_TYPE_ERROR, "value is NULL");
  weft_session *s;
  assert_fails(weft_session_load_memory("\x14\0\0\0ORTM\0\0", 10, NULL, &s), WEFT_DATA_ERROR,
               ".ort");
}

static void providers_are_devices(void **state) {
  (void)state;
  weft_provider p;
  size_t count = 0;
  while (weft_provider_name(count)) count++;
  assert_string_equal(weft_provider_name(count - 1), "CPUExecutionProvider");
  assert_ok(
      weft_provider_choose("cpuexecutionprovider", &(weft_setting){"use_tf32", "True"}, 1, &p));
  assert_true(!strcmp(p.device, "cpu") && p.allow_tf32);
  assert_fails(weft_provider_choose("CoreML", NULL, 0, &p), WEFT_NOT_FOUND_ERROR, "no such");
  assert_fails(weft_provider_choose("CUDA", &(weft_setting){"device_id", "99"}, 1, &p),
               WEFT_NOT_FOUND_ERROR, "CUDA is not available");
  assert_fails(weft_provider_choose("CUDA", &(weft_setting){"device_id", "-1"}, 1, &p),
               WEFT_TYPE_ERROR, "device_id");
}

static void draw(int64_t seed, float out_numbers[4]) {
  onnx_builder b = {0};
  build_port(&b, GRAPH_INPUT, "x", WEFT_FLOAT32, "1 2");
  build_port(&b, GRAPH_OUTPUT, "y", WEFT_FLOAT32, NULL);
  build_node(&b, "RandomUniformLike", "x", "p", NULL);
  build_node(&b, "RandomUniformLike", "x", "q", NULL);
  build_node(&b, "Sub", "p q", "y", NULL);
  weft_session *s;
  weft_set_seed(seed);
  assert_ok(load(build_model(&b), NULL, &s));
  for (int i = 0; i < 4; i += 2) assert_ok(run(s, &FEED(0, ROW(ONES)), 1, out_numbers + i));
  weft_session_release(s);
}

static void a_seed_repeats_the_series(void **state) {
  (void)state;
  float first[4] = {0}, same[4] = {0}, other[4] = {0};
  draw(1, first);
  draw(2, other);
  draw(1, same);
  assert_memory_equal(first, same, sizeof first);
  assert_true(first[0] != 0 && first[0] != first[2] && first[0] != other[0]);
}

static void misuse_is_an_error(void **state) {
  (void)state;
  weft_session *s, *other;
  weft_execution *e;
  size_t index;
  weft_provider provider;
  const char *path;
  weft_session_options options = WEFT_SESSION_OPTIONS_INIT;
  options.file_count = 1;
  assert_fails(load(affine_model(), &options, &s), WEFT_TYPE_ERROR, "files is NULL");
  assert_ok(load(affine_model(), NULL, &s));
  const weft_status statuses[] = {weft_session_load(NULL, NULL, &other),
                                  weft_session_load("a", NULL, NULL),
                                  weft_session_load_memory(NULL, 1, NULL, &other),
                                  weft_session_recompile(NULL, NULL, &other),
                                  weft_session_create(NULL, &other),
                                  weft_session_find_input(NULL, "x", &index),
                                  weft_session_find_input(s, NULL, &index),
                                  weft_session_find_output(s, "y", NULL),
                                  weft_session_find_output(s, "x", &index),
                                  weft_session_take(NULL, NULL, 0, NULL, 0, &e),
                                  weft_session_take(s, NULL, 1, NULL, 0, &e),
                                  weft_session_take(s, &FEED(3, ROW(ONES)), 1, NULL, 0, &e),
                                  weft_session_take(s, &FEED(X, NULL), 1, NULL, 0, &e),
                                  weft_session_take(s, &FEED(X, ROW(NULL)), 1, NULL, 0, &e),
                                  weft_session_take(s, &FEED(X, PAIR(ONES)), 1, NULL, 0, &e),
                                  weft_session_take(s, &FEED(X, ROW(ONES)), 1, &(size_t){1}, 1, &e),
                                  weft_session_take(s, &FEED(X, ROW(ONES)), 1, NULL, 0, NULL),
                                  weft_session_end_trace(NULL, &path),
                                  weft_session_end_trace(s, NULL),
                                  weft_stop_create(NULL),
                                  weft_provider_choose(NULL, NULL, 0, &provider),
                                  weft_provider_choose("CPU", NULL, 1, &provider)};
  for (int i = 0; i < COUNT_OF(statuses); i++) assert_int_equal(statuses[i], WEFT_TYPE_ERROR);
  weft_session_give_back(s, NULL);
  weft_session_retain(NULL);
  weft_stop_set(NULL, true);
  weft_execution_set_stop(NULL, NULL);
  assert_true(!weft_session_model(NULL) && !weft_session_describe(NULL) &&
              !weft_session_input(NULL, 0) && !weft_session_trace_start(NULL));
  assert_ok(weft_session_create(weft_session_model(s), &other));
  weft_session_release(s);
  assert_int_equal(weft_session_default_count(other), 0);
  assert_gives(other, &FEED(X, ROW(ONES)), 1, 12, 23);
  weft_session_release(other);
}

static weft_status use_everything(const text *model) {
  weft_session_options options = WEFT_SESSION_OPTIONS_INIT;
  options.initializers = &(weft_initializer){"w", *PAIR(FIVES)};
  options.initializer_count = 1;
  options.trace_prefix = folder;
  options.optimized_path = in_folder("optimized.onnx");
  const weft_feed feeds[] = {FEED(X, ROW(ONES)), FEED(B, PAIR(ONES))};
  weft_session *s, *again = NULL;
  float y[2] = {6, 6};
  weft_status status = weft_session_load_memory(model->bytes, model->length, &options, &s);
  if (status == WEFT_OK) status = weft_session_recompile(s, NULL, &again);
  if (status == WEFT_OK) status = run(again, feeds, 2, y);
  const char *path = "";
  if (s && weft_session_end_trace(s, &path) == WEFT_OK) assert_int_equal(unlink(path), 0);
  memory_fail_at(0);
  if (s) assert_gives(s, feeds, 2, y[0], y[1]);
  weft_session_release(again);
  weft_session_release(s);
  return status;
}

static void any_allocation_may_fail(void **state) {
  (void)state;
  text model = affine_model();
  const uint64_t start = memory_allocation_count();
  assert_ok(use_everything(&model));
  const uint64_t count = memory_allocation_count() - start;
  const size_t held = weft_memory_in_use();
  for (uint64_t i = 1; i <= count; i++) {
    memory_fail_at(memory_allocation_count() + i);
    const weft_status status = use_everything(&model);
    assert_true(status == WEFT_OK || status == WEFT_OUT_OF_MEMORY_ERROR);
    assert_int_equal(weft_memory_in_use(), held);
  }
  assert_int_equal(unlink(in_folder("optimized.onnx")), 0);
  text_free(&model);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(defaults_may_be_fed),
      cmocka_unit_test(nothing_is_left_of_an_earlier_loan),
      cmocka_unit_test(what_is_supplied_is_kept),
      cmocka_unit_test(external_data_stays_in_its_folder),
      cmocka_unit_test(large_bytes_are_not_kept_without_need),
      cmocka_unit_test(settings_are_refused_only_if_they_matter),
      cmocka_unit_test(providers_are_devices),
      cmocka_unit_test(a_seed_repeats_the_series),
      cmocka_unit_test(misuse_is_an_error),
      cmocka_unit_test(any_allocation_may_fail),
  };
  if (!mkdtemp(folder)) return 1;
  const int failures = cmocka_run_group_tests(tests, NULL, NULL);
  return failures + (rmdir(folder) != 0);
}
