/* The ONNX reader on a real model that is cut off, damaged, or read with too little memory. */
#include <stdlib.h>

#include "base/mapped_file.h"
#include "base/memory.h"
#include "support/testing.h"
#include "weftnn/network.h"

#define MODEL_PATH "examples/digits/model.onnx"

/* Nodes come first in a model, and inputs and outputs last; between them are only weights. */
enum { STRUCTURE_BYTES = 1200 };

static weft_status read_network(const void *data, size_t size) {
  size_t held = weft_memory_in_use();
  weft_network *network = NULL;
  weft_status status = weft_network_load_memory(data, size, NULL, &network);
  weft_network_release(network);
  assert_int_equal(weft_memory_in_use(), held);
  return status;
}

static int open_model(void **state) {
  static mapped_file file;
  *state = &file;
  return mapped_file_open(MODEL_PATH, &file);
}

static int close_model(void **state) {
  mapped_file_close(*state);
  return 0;
}

static void each_allocation_may_fail(void **state) {
  const mapped_file *file = *state;
  weft_status status = WEFT_OUT_OF_MEMORY_ERROR;
  for (uint64_t failing = 1; status == WEFT_OUT_OF_MEMORY_ERROR; failing++) {
    memory_fail_at(memory_allocation_count() + failing);
    status = read_network(file->data, file->size);
    memory_fail_at(0);
  }
  assert_ok(status);
}

static void every_cut_is_reported(void **state) {
  const mapped_file *file = *state;
  for (size_t size = 1; size < STRUCTURE_BYTES; size++) {
    assert_fails(read_network(file->data, size), WEFT_DATA_ERROR, "cut off");
  }
  assert_fails(read_network(file->data, file->size / 2), WEFT_DATA_ERROR, "cut off");
}

static void damage_is_an_error_or_another_model(void **state) {
  const mapped_file *file = *state;
  uint8_t *copy = malloc(file->size);
  memcpy(copy, file->data, file->size);
  int refused = 0;
  for (size_t i = 0; i < STRUCTURE_BYTES; i++) {
    size_t places[] = {i, file->size - 1 - i};
    for (int k = 0; k < 2; k++) {
      copy[places[k]] ^= 1 << i % 8;
      refused += read_network(copy, file->size) != WEFT_OK;
      copy[places[k]] = file->data[places[k]];
    }
  }
  free(copy);
  assert_in_range(refused, 1, 2 * STRUCTURE_BYTES - 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_allocation_may_fail),
      cmocka_unit_test(every_cut_is_reported),
      cmocka_unit_test(damage_is_an_error_or_another_model),
  };
  return cmocka_run_group_tests(tests, open_model, close_model);
}
