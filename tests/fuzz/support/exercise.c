#include "exercise.h"

#include <stdlib.h>
#include <string.h>

#include "base/vector.h"
#include "graph/strings.h"
#include "graph/tensor.h"

enum { MOST_INPUT_BYTES = 1 << 16 };

/* Mostly small numbers, which make sense as sizes and indices, and at times any bits at all. */
static void fill(data_type type, uint8_t *data, int64_t count, size_t bytes) {
  static const char *const words[] = {"",         "a", "b a", "1.5", "The caf\xC3\xA9, a b",
                                      "\xC0\x80", NULL};
  if (type == WEFT_STRING) {
    for (int64_t i = 0; i < count; i++)
      ((const char **)data)[i] = words[random_int(&fuzz_random, 0, COUNT_OF(words) - 1)];
    return;
  }
  if (type != WEFT_BOOL && fuzz_one_in(6)) {
    for (size_t i = 0; i < bytes; i++) data[i] = (uint8_t)random_bits(&fuzz_random);
    return;
  }
  random_fill(&fuzz_random, type, data, count, fuzz_one_in(2) ? -3 : 1, 3);
  if (fuzz_one_in(4)) random_add_specials(&fuzz_random, type, data, count);
}

/* Gives the input's data, to be freed, or NULL if it was not set. */
static void *set_input(weft_execution *execution, size_t index, const weft_value_info *info,
                       int64_t dynamic_size) {
  int64_t shape[MAX_RANK], count;
  int rank = info->rank < 0 ? (int)random_int(&fuzz_random, 0, 4) : info->rank;
  for (int axis = 0; axis < rank; axis++) {
    shape[axis] = info->rank < 0 || info->shape[axis] < 0 ? dynamic_size : info->shape[axis];
  }
  if (shape_count(rank, shape, &count) != WEFT_OK) return NULL;
  size_t bytes = type_bytes(info->type, count);
  if (bytes > MOST_INPUT_BYTES) return NULL;
  void *data = calloc(bytes ? bytes : 1, 1);
  fill(info->type, data, count, bytes);
  weft_array arrays[] = {{info->type, rank, shape, data}, {info->type, rank, shape, data}};
  weft_value given = {info->kind, info->kind == WEFT_VALUE_TENSOR ? 1 : 2, arrays};
  if (info->kind == WEFT_VALUE_MAP) {
    static const int64_t one = 1;
    static const char *const key = "a";
    arrays[0] = (weft_array){info->key_type, 1, &one,
                             info->key_type == WEFT_STRING ? (const void *)&key : &one};
    arrays[1] = (weft_array){info->type, 1, &one, data};
  }
  if (info->optional && fuzz_one_in(3)) given = (weft_value){WEFT_VALUE_NONE};
  if (fuzz_ok(weft_execution_set_input_value(execution, index, &given))) return data;
  free(data);
  return NULL;
}

/* Reads the ends of an array, and all of its text. */
static void touch(const weft_array *array) {
  size_t bytes = 0;
  fuzz_require(fuzz_ok(weft_array_byte_size(array, &bytes)), "a run to give valid outputs");
  const volatile uint8_t *data = array->data;
  if (bytes > 0) (void)(data[0] + data[bytes - 1]);
  for (size_t i = 0; array->type == WEFT_STRING && i < bytes / sizeof(char *); i++) {
    fuzz_require(utf8_check(((const char *const *)array->data)[i], 0) == WEFT_OK, "valid UTF-8");
  }
}

static void read_output(weft_execution *execution, size_t index, const weft_value_info *info) {
  weft_value whole = {0};
  if (!fuzz_ok(weft_execution_output_value(execution, index, &whole))) return;
  for (size_t i = 0; i < whole.count; i++) touch(&whole.arrays[i]);
  if (info->kind != WEFT_VALUE_TENSOR || info->optional) return;
  weft_array found;
  size_t bytes = 0;
  fuzz_require(fuzz_ok(weft_execution_output(execution, index, &found)) &&
                   fuzz_ok(weft_array_byte_size(&found, &bytes)),
               "a run to give valid outputs");
  bool as_described = found.type == info->type && (info->rank < 0 || (int)found.rank == info->rank);
  for (int axis = 0; as_described && axis < info->rank; axis++) {
    as_described = info->shape[axis] < 0 || info->shape[axis] == found.shape[axis];
  }
  fuzz_require(as_described, "an output to have the type and shape that the model gives");
}

/* Gives whether the execution can run again. */
static bool run_once(const weft_model *model, weft_execution *execution, int64_t dynamic_size) {
  size_t count = weft_model_input_count(model), set = 0;
  void **inputs = calloc(count + 1, sizeof *inputs);
  while (set < count &&
         (inputs[set] = set_input(execution, set, weft_model_input(model, set), dynamic_size))) {
    set++;
  }
  weft_status status = set == count ? fuzz_run(execution) : WEFT_OK;
  if (set == count && fuzz_ok(status)) {
    for (size_t i = 0; i < weft_model_output_count(model); i++) {
      read_output(execution, i, weft_model_output(model, i));
    }
  }
  while (set > 0) free(inputs[--set]);
  free(inputs);
  return status != WEFT_ABORT_ERROR;
}

static bool has_dynamic_input(const weft_model *model) {
  const weft_value_info *info;
  for (size_t i = 0; (info = weft_model_input(model, i)); i++) {
    if (info->rank < 0) return true;
    for (int axis = 0; axis < info->rank; axis++) {
      if (info->shape[axis] < 0) return true;
    }
  }
  return false;
}

void exercise_model(weft_model *model) {
  weft_execution *execution;
  if (!fuzz_ok(weft_execution_create(model, &execution))) return;
  if (run_once(model, execution, random_int(&fuzz_random, 1, 4)) && has_dynamic_input(model)) {
    run_once(model, execution, random_int(&fuzz_random, 0, 9));
  }
  weft_execution_release(execution);
}

void exercise_network(const weft_network *network) {
  static const char *const names[] = {"saved.onnx", "saved.onnx", "saved.webnn", "saved.json",
                                      "saved.mjs",  "saved.html", "saved.dot"};
  weft_save_options options = WEFT_SAVE_OPTIONS_INIT;
  options.optimize = fuzz_one_in(2);
  options.strict = fuzz_one_in(4);
  options.raw_weights = options.external_data = fuzz_one_in(2);
  if (fuzz_one_in(3)) {
    options.quantize = random_int(&fuzz_random, WEFT_QUANTIZE_INT8, WEFT_QUANTIZE_FLOAT16);
    options.threads = 1;
  }
  const char *name = names[random_int(&fuzz_random, 0, COUNT_OF(names) - 1)];
  fuzz_ok(weft_network_save(network, fuzz_path(name), &options));
}

/* From `path`, unless it is NULL. */
static void exercise(const char *path, byte_span bytes) {
  weft_model_options options = WEFT_MODEL_OPTIONS_INIT;
  options.threads = 1;
  options.reference = fuzz_one_in(4);
  options.copy_weights = fuzz_one_in(4);
  if (fuzz_one_in(4)) {
    weft_network *network;
    if (!fuzz_ok(path ? weft_network_load(path, &options, &network)
                      : weft_network_load_memory(bytes.data, bytes.size, &options, &network))) {
      return;
    }
    exercise_network(network);
    weft_network_release(network);
    return;
  }
  weft_model *model;
  if (!fuzz_ok(path ? weft_model_load(path, &options, &model)
                    : weft_model_load_memory(bytes.data, bytes.size, &options, &model))) {
    return;
  }
  exercise_model(model);
  weft_model_release(model);
}

void exercise_file(const char *path) {
  const weft_summary *summary;
  if (fuzz_one_in(4) && fuzz_ok(weft_summary_load(path, &summary))) weft_summary_release(summary);
  exercise(path, (byte_span){0});
}

void exercise_memory(byte_span model) {
  exercise(NULL, model);
}
