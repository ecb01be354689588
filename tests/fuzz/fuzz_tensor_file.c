/* A .npy file, or an ONNX value of any kind. What loads must survive being saved and loaded again.
 */
#include <string.h>

#include "harness.h"

static void check_round_trip(const weft_array *array) {
  const char *path = fuzz_path("saved.npy");
  weft_tensor_file *file;
  if (!fuzz_ok(weft_array_save_npy(array, path))) return;
  weft_status status = weft_tensor_file_load(path, &file);
  fuzz_require(status == WEFT_OK || status == WEFT_OUT_OF_MEMORY_ERROR, "a saved file to load");
  if (status != WEFT_OK) return;
  const weft_array *again = weft_tensor_file_array(file);
  size_t bytes;
  fuzz_require(fuzz_ok(weft_array_byte_size(again, &bytes)) && again->rank == array->rank &&
                   !memcmp(again->shape, array->shape, array->rank * sizeof *array->shape) &&
                   (again->type != array->type || array->type == WEFT_STRING ||
                    !memcmp(again->data, array->data, bytes)),
               "a saved file to hold the same tensor");
  weft_tensor_file_release(file);
}

static void check_other_kind(byte_span input) {
  static const weft_data_type types[] = {WEFT_INT64, WEFT_STRING, WEFT_FLOAT32};
  const weft_value_info info = {
      .type = types[random_int(&fuzz_random, 0, 2)],
      .kind = (weft_value_kind)random_int(&fuzz_random, 0, WEFT_VALUE_MAP_SEQUENCE),
      .optional = fuzz_one_in(3),
      .key_type = types[fuzz_one_in(2)]};
  weft_tensor_file *file, *again;
  if (!fuzz_ok(weft_tensor_file_load_value(fuzz_write("value.pb", input), &info, &file))) return;
  const char *path = fuzz_path("saved.pb");
  if (fuzz_ok(weft_value_save_pb(weft_tensor_file_value(file), &info, path))) {
    const weft_status status = weft_tensor_file_load_value(path, &info, &again);
    fuzz_require(status == WEFT_OK || status == WEFT_OUT_OF_MEMORY_ERROR, "a saved value to load");
    weft_tensor_file_release(again);
  }
  weft_tensor_file_release(file);
}

void fuzz_target(byte_span input) {
  weft_tensor_file *file;
  check_other_kind(input);
  if (!fuzz_ok(weft_tensor_file_load_memory(input.data, input.size, &file))) return;
  if (fuzz_one_in(8)) check_round_trip(weft_tensor_file_array(file));
  weft_tensor_file_release(file);
}
