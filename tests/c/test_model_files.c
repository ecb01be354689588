/* A program that passes no options does not need a model's files once it has loaded them. */
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/testing.h"
#include "weftnn/weftnn.h"

/* The table spans many pages, as one that would be left mapped does. */
enum { WIDTH = 64, TABLE_ROWS = 2048, ROW = 2000 };

static weft_operand counting_constant(weft_builder *b, weft_ints shape, size_t count) {
  float *data = malloc(count * sizeof *data);
  assert_non_null(data);
  for (size_t i = 0; i < count; i++) data[i] = (float)(i + 1);
  weft_operand constant = weft_builder_constant(b, WEFT_FLOAT32, shape, data, count * sizeof *data);
  free(data);
  return constant;
}

/* y = (x * scale) @ w + table[ids], where each constant counts from 1. Compiling packs `w`, and
 * each run reads the others. */
static void save_model(const char *path, bool external_data) {
  weft_builder *b;
  assert_ok(weft_builder_create(NULL, &b));
  weft_operand x = weft_builder_input(b, "x", WEFT_FLOAT32, WEFT_INTS(1, WIDTH));
  weft_operand ids = weft_builder_input(b, "ids", WEFT_INT32, WEFT_INTS(1));
  weft_operand scale = counting_constant(b, WEFT_INTS(WIDTH), WIDTH);
  weft_operand w = counting_constant(b, WEFT_INTS(WIDTH, WIDTH), (size_t)WIDTH * WIDTH);
  weft_operand table =
      counting_constant(b, WEFT_INTS(TABLE_ROWS, WIDTH), (size_t)TABLE_ROWS * WIDTH);
  weft_operand product = weft_matmul(b, weft_mul(b, x, scale, NULL), w, NULL);
  weft_named_operand y = {"y", weft_add(b, product, weft_gather(b, table, ids, NULL), NULL)};
  weft_network *network;
  assert_ok(weft_builder_build_network(b, &y, 1, &network));
  weft_save_options options = WEFT_SAVE_OPTIONS_INIT;
  options.external_data = external_data;
  assert_ok(weft_network_save(network, path, &options));
  weft_network_release(network);
  weft_builder_release(b);
}

/* Releases the model. */
static void assert_runs_right(weft_model *model) {
  static const float x[WIDTH] = {[1] = 1};
  static const int32_t ids[] = {ROW};
  weft_execution *e;
  weft_array y;
  assert_ok(weft_execution_create(model, &e));
  assert_ok(
      weft_execution_set_input(e, 0, &(weft_array){WEFT_FLOAT32, 2, (int64_t[]){1, WIDTH}, x}));
  assert_ok(weft_execution_set_input(e, 1, &(weft_array){WEFT_INT32, 1, (int64_t[]){1}, ids}));
  assert_ok(weft_execution_run(e));
  assert_ok(weft_execution_output(e, 0, &y));
  for (int i = 0; i < WIDTH; i++) {
    int expected = 2 * (WIDTH + i + 1) + ROW * WIDTH + i + 1;
    assert_true(((const float *)y.data)[i] == (float)expected);
  }
  weft_execution_release(e);
  weft_model_release(model);
}

/* Writes zeros over a file in place, which a mapping of it would show, and then removes it. */
static void spoil(const char *path) {
  FILE *file = fopen(path, "r+b");
  assert_non_null(file);
  assert_int_equal(fseek(file, 0, SEEK_END), 0);
  long size = ftell(file);
  assert_int_equal(fseek(file, 0, SEEK_SET), 0);
  for (long i = 0; i < size; i++) fputc(0, file);
  assert_int_equal(fclose(file), 0);
  assert_int_equal(remove(path), 0);
}

static void spoil_working_folder(void) {
  DIR *folder = opendir(".");
  assert_non_null(folder);
  for (const struct dirent *entry; (entry = readdir(folder));) {
    if (entry->d_name[0] != '.') spoil(entry->d_name);
  }
  closedir(folder);
}

static void check_form(const char *path, bool external_data) {
  char folder[] = "/tmp/weftnn-test-XXXXXX";
  assert_non_null(mkdtemp(folder));
  assert_int_equal(chdir(folder), 0);
  save_model(path, external_data);
  weft_model *model;
  weft_network *network;
  assert_ok(weft_model_load(path, NULL, &model));
  assert_ok(weft_network_load(path, NULL, &network));
  spoil_working_folder();
  assert_runs_right(model);

  assert_ok(weft_network_save(network, "again.onnx", NULL));
  assert_ok(weft_model_load("again.onnx", NULL, &model));
  assert_runs_right(model);

  assert_ok(weft_network_compile(network, NULL, &model));
  weft_network_release(network);
  assert_runs_right(model);
  assert_int_equal(remove("again.onnx"), 0);
  assert_int_equal(chdir("/") + rmdir(folder), 0);
}

static void weights_inside_an_onnx_file(void **state) {
  (void)state;
  check_form("model.onnx", false);
}

static void weights_beside_an_onnx_file(void **state) {
  (void)state;
  check_form("model.onnx", true);
}

static void weights_beside_a_webnn_file(void **state) {
  (void)state;
  check_form("model.webnn", false);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(weights_inside_an_onnx_file),
      cmocka_unit_test(weights_beside_an_onnx_file),
      cmocka_unit_test(weights_beside_a_webnn_file),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
