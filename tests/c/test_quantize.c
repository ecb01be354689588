/* Quantising from C: the report, cancelling, failed allocations and damaged files. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/mapped_file.h"
#include "base/memory.h"
#include "support/testing.h"
#include "weftnn/weftnn.h"

enum { ROWS = 32, WIDTH = 40, COUNT = ROWS * WIDTH };

static char folder[] = "/tmp/weftnn-quantize-XXXXXX";

/* A table that is also the last layer, a matrix, and a convolution's filter. */
static int build_network(void **state) {
  static float data[3][COUNT];
  for (int i = 0; i < 3 * COUNT; i++) data[i / COUNT][i % COUNT] = sinf((float)i);
  weft_builder *b;
  assert_ok(weft_builder_create(NULL, &b));
  const size_t bytes = sizeof data[0];
  weft_operand table =
      weft_builder_constant(b, WEFT_FLOAT32, WEFT_INTS(ROWS, WIDTH), data[0], bytes);
  weft_operand matrix =
      weft_builder_constant(b, WEFT_FLOAT32, WEFT_INTS(ROWS, WIDTH), data[1], bytes);
  weft_operand filter =
      weft_builder_constant(b, WEFT_FLOAT32, WEFT_INTS(ROWS, WIDTH, 1, 1), data[2], bytes);
  weft_operand x =
      weft_gather(b, table, weft_builder_input(b, "ids", WEFT_INT32, WEFT_INTS(1)), NULL);
  x = weft_matmul(b, weft_matmul(b, x, weft_transpose(b, table, NULL), NULL), matrix, NULL);
  weft_named_operand y = {
      "y", weft_conv2d(b, weft_reshape(b, x, WEFT_INTS(1, WIDTH, 1, 1), NULL), filter, NULL)};
  assert_ok(weft_builder_build_network(b, &y, 1, (weft_network **)state));
  weft_builder_release(b);
  return !mkdtemp(folder) || chdir(folder) != 0;
}

static int release_network(void **state) {
  weft_network_release(*state);
  return chdir("/") + rmdir(folder);
}

static weft_save_options options_for(weft_quantization how) {
  weft_save_options options = WEFT_SAVE_OPTIONS_INIT;
  options.quantize = how;
  options.threads = 1;
  return options;
}

static void add_weight(void *context, const weft_weight_info *weight) {
  assert_null(weight->reason);
  assert_int_equal(weight->bytes, COUNT * sizeof(float));
  ((uint64_t *)context)[weight->new_type == WEFT_INT4] += weight->new_bytes;
}

static void each_weight_is_reported(void **state) {
  uint64_t bytes[2] = {0};
  weft_save_options options = options_for(WEFT_QUANTIZE_INT4);
  options.report = add_weight;
  options.quantize_context = bytes;
  assert_ok(weft_network_save(*state, "out.onnx", &options));
  /* The table's rows are padded to two blocks of 32, and the filter has a scale for each channel.
   */
  assert_int_equal(bytes[0], ROWS * 2 * (32 + 4) + ROWS * (WIDTH + 4));
  assert_int_equal(bytes[1], WIDTH * (16 + 4 + 1));
  assert_int_equal(remove("out.onnx"), 0);
}

static bool stop_at_the_end(void *context, uint64_t done, uint64_t total) {
  (void)context;
  return done < total;
}

static void a_refusal_writes_nothing(void **state) {
  weft_save_options options = options_for(WEFT_QUANTIZE_INT8);
  options.progress = stop_at_the_end;
  assert_fails(weft_network_save(*state, "out.onnx", &options), WEFT_ABORT_ERROR, "cancelled");
  options.keep_count = 1;
  assert_fails(weft_network_save(*state, "out.onnx", &options), WEFT_TYPE_ERROR, "keep");
  options.block_size = 512;
  assert_fails(weft_network_save(*state, "out.onnx", &options), WEFT_TYPE_ERROR, "block size");
  memset(&options.quantize, 1, sizeof options.quantize);
  assert_fails(weft_network_save(*state, "out.onnx", &options), WEFT_TYPE_ERROR, "quantize is");
  assert_int_not_equal(access("out.onnx", F_OK), 0);
}

static void quantizing_survives_failed_allocations(void **state) {
  static const char *const paths[] = {NULL, "out.onnx", "out.dot", "out.onnx"};
  const size_t held = weft_memory_in_use();
  for (weft_quantization how = WEFT_QUANTIZE_INT8; how <= WEFT_QUANTIZE_FLOAT16; how++) {
    const weft_save_options options = options_for(how);
    weft_status status = WEFT_OUT_OF_MEMORY_ERROR;
    for (uint64_t failing = 1; status != WEFT_OK; failing++) {
      assert_int_equal(status, WEFT_OUT_OF_MEMORY_ERROR);
      assert_int_not_equal(access(paths[how], F_OK), 0);
      memory_fail_at(memory_allocation_count() + failing);
      status = weft_network_save(*state, paths[how], &options);
      memory_fail_at(0);
      assert_int_equal(weft_memory_in_use(), held);
    }
    assert_int_equal(remove(paths[how]), 0);
  }
}

/* The nodes come first in the file, and the damage reaches the first tensor's heading. */
static void a_damaged_model_that_loads_can_be_quantized(void **state) {
  enum { STRUCTURE_BYTES = 700 };
  mapped_file file;
  assert_ok(weft_network_save(*state, "in.onnx", NULL));
  assert_ok(mapped_file_open("in.onnx", &file));
  uint8_t *copy = malloc(file.size);
  assert_non_null(copy);
  const weft_save_options options = options_for(WEFT_QUANTIZE_INT4);
  int loaded = 0;
  for (size_t bit = 0; bit < (size_t)8 * STRUCTURE_BYTES; bit += 3) {
    memcpy(copy, file.data, file.size);
    copy[bit / 8] ^= 1 << bit % 8;
    weft_network *network, *quantized;
    if (weft_network_load_memory(copy, file.size, NULL, &network) != WEFT_OK) continue;
    assert_ok(weft_network_save(network, "out.onnx", &options));
    assert_ok(weft_network_load("out.onnx", NULL, &quantized));
    weft_network_release(quantized);
    weft_network_release(network);
    loaded++;
  }
  assert_true(loaded > 0);
  free(copy);
  mapped_file_close(&file);
  assert_int_equal(remove("in.onnx") | remove("out.onnx"), 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_weight_is_reported),
      cmocka_unit_test(a_refusal_writes_nothing),
      cmocka_unit_test(quantizing_survives_failed_allocations),
      cmocka_unit_test(a_damaged_model_that_loads_can_be_quantized),
  };
  return cmocka_run_group_tests(tests, build_network, release_network);
}
