/* Reading and writing the files of tensors and other values, and converting arrays. */
#include "weftnn/tensor_file.h"

#include "api/arguments.h"
#include "base/mapped_file.h"
#include "base/memory.h"
#include "base/output_file.h"
#include "formats/mistaken.h"
#include "formats/onnx/tensor_proto.h"
#include "formats/tensor_file/npy.h"
#include "formats/tensor_file/value_proto.h"

struct weft_tensor_file {
  tensor contents;
  weft_array array;
  weft_value value;
  arena memory;
};

/* Writers emit fields in order, so a TensorProto begins with dims, plain or packed, or else with
 * data_type. */
static bool recognize_tensor_proto(const uint8_t *data, size_t size) {
  enum { DIMS = 0x08, PACKED_DIMS = 0x0a, DATA_TYPE = 0x10 };
  return !mistaken_file_is_known(data, size) &&
         (data[0] == DIMS || data[0] == PACKED_DIMS || data[0] == DATA_TYPE);
}

static weft_status read_tensor_proto(const uint8_t *data, size_t size, arena *memory,
                                     tensor *out_tensor) {
  tensor_proto proto;
  TRY(error_context(tensor_proto_parse((byte_span){data, size}, &proto),
                    "not a readable ONNX tensor"));
  void *elements = memory_alloc(proto.bytes);
  TRY_ALLOC(elements);
  *out_tensor = tensor_dense(proto.type, proto.rank, proto.shape, elements);
  return tensor_proto_decode(&proto, memory, elements);
}

static weft_status read_tensor(const uint8_t *data, size_t size, arena *memory,
                               tensor *out_tensor) {
  if (npy_recognize(data, size)) return npy_read(data, size, memory, out_tensor);
  if (recognize_tensor_proto(data, size)) return read_tensor_proto(data, size, memory, out_tensor);
  return mistaken_file_error(data, size, "a tensor (.npy, or ONNX .pb)");
}

weft_status weft_tensor_file_load_memory(const void *data, size_t size,
                                         weft_tensor_file **out_file) {
  API_CLEAR(out_file);
  API_REQUIRE(data);
  weft_tensor_file *file = memory_alloc_zeroed(1, sizeof *file);
  TRY_ALLOC(file);
  tensor *t = &file->contents;
  weft_status status = read_tensor(data, size, &file->memory, t);
  if (status != WEFT_OK) {
    weft_tensor_file_release(file);
    return status;
  }
  file->array = (weft_array){t->type, t->rank, t->shape, t->data};
  file->value = (weft_value){WEFT_VALUE_TENSOR, 1, &file->array};
  *out_file = file;
  return WEFT_OK;
}

static weft_status check_info(const weft_value_info *info) {
  API_REQUIRE(info);
  const bool has_keys = info->kind == WEFT_VALUE_MAP || info->kind == WEFT_VALUE_MAP_SEQUENCE;
  TRY(weft_data_type_name((int)info->type, &(const char *){0}));
  if ((unsigned)info->kind < WEFT_VALUE_NONE &&
      (!has_keys || info->key_type == WEFT_INT64 || info->key_type == WEFT_STRING))
    return WEFT_OK;
  return error_set(WEFT_TYPE_ERROR,
                   "info has a kind or a type of keys that no input or output has");
}

static weft_status load_value(byte_span bytes, const weft_value_info *info,
                              weft_tensor_file **out_file) {
  const bool is_npy = npy_recognize(bytes.data, bytes.size);
  if (info->kind == WEFT_VALUE_TENSOR && (is_npy || !info->optional)) {
    return weft_tensor_file_load_memory(bytes.data, bytes.size, out_file);
  }
  if (is_npy) {
    return error_set(WEFT_DATA_ERROR, "a .npy file holds a tensor, expected %s in an ONNX .pb file",
                     api_kind_noun(info->kind));
  }
  weft_tensor_file *file = memory_alloc_zeroed(1, sizeof *file);
  TRY_ALLOC(file);
  const weft_status status = value_proto_read(bytes, info, &file->memory, &file->value);
  if (status == WEFT_OK) {
    *out_file = file;
  } else {
    weft_tensor_file_release(file);
  }
  return error_context(status, "cannot read %s",
                       info->optional ? "an optional" : api_kind_noun(info->kind));
}

weft_status weft_tensor_file_load_value(const char *path, const weft_value_info *info,
                                        weft_tensor_file **out_file) {
  API_CLEAR(out_file);
  API_REQUIRE(path);
  TRY(check_info(info));
  mapped_file mapped;
  TRY(mapped_file_open(path, &mapped));
  weft_status status = load_value((byte_span){mapped.data, mapped.size}, info, out_file);
  mapped_file_close(&mapped);
  return error_context(status, "%s", path);
}

weft_status weft_tensor_file_load(const char *path, weft_tensor_file **out_file) {
  return weft_tensor_file_load_value(path, &(weft_value_info){0}, out_file);
}

void weft_tensor_file_release(weft_tensor_file *file) {
  if (!file) return;
  memory_free(file->contents.data);
  arena_free(&file->memory);
  memory_free(file);
}

const weft_array *weft_tensor_file_array(const weft_tensor_file *file) {
  return file && file->value.kind == WEFT_VALUE_TENSOR ? file->value.arrays : NULL;
}

const weft_value *weft_tensor_file_value(const weft_tensor_file *file) {
  return file ? &file->value : NULL;
}

/* Whether a map's values have a row for each map, and a column for each key. */
static bool is_table(const weft_value *given) {
  const weft_array *keys = &given->arrays[0], *values = &given->arrays[1];
  return keys->rank == 1 && values->rank == (given->kind == WEFT_VALUE_MAP ? 1 : 2) &&
         values->shape[values->rank - 1] == keys->shape[0] && type_bits(values->type) >= 8 &&
         (keys->type == WEFT_INT64 || keys->type == WEFT_STRING);
}

weft_status weft_value_save_pb(const weft_value *given, const weft_value_info *info,
                               const char *path) {
  API_REQUIRE(path);
  TRY(check_info(info));
  TRY(api_check_value(given, info));
  for (size_t i = 0; i < given->count; i++) TRY(api_read_array(&given->arrays[i], &(tensor){0}));
  if ((given->kind == WEFT_VALUE_MAP || given->kind == WEFT_VALUE_MAP_SEQUENCE) &&
      !is_table(given)) {
    return error_set(WEFT_TYPE_ERROR, "the arrays are not a map's keys and values");
  }
  text message = {0};
  value_proto_write(given, info, &message);
  output_file file;
  weft_status status = message.exhausted ? WEFT_OUT_OF_MEMORY_ERROR
                                         : output_file_open(path, (file_privacy){0}, &file);
  if (status == WEFT_OK) {
    output_file_write(&file, text_string(&message), message.length);
    status = output_file_commit(&file);
  }
  text_free(&message);
  return status;
}

weft_status weft_array_save_npy(const weft_array *array, const char *path) {
  API_REQUIRE(path);
  tensor t;
  TRY(api_read_array(array, &t));
  return npy_write(&t, path);
}

weft_status weft_array_convert(const weft_array *array, weft_data_type type, void *out_data,
                               size_t capacity) {
  tensor from;
  size_t bytes;
  TRY(api_read_array(array, &from));
  TRY(weft_array_byte_size(&(weft_array){type, array->rank, array->shape}, &bytes));
  if (type == WEFT_STRING || from.type == WEFT_STRING) {
    return error_set(WEFT_TYPE_ERROR, "strings cannot be converted, expected types of numbers");
  }
  if (bytes > (out_data ? capacity : 0)) {
    return error_set(WEFT_TYPE_ERROR, "the buffer has %zu bytes, expected at least %zu",
                     out_data ? capacity : 0, bytes);
  }
  if (ranges_overlap(out_data, bytes, from.data, tensor_bytes(&from))) {
    return error_set(WEFT_TYPE_ERROR, "the buffer overlaps the array");
  }
  /* An odd count of 4-bit elements leaves half of the last byte alone. */
  if (bytes > 0) ((uint8_t *)out_data)[bytes - 1] = 0;
  bool integers = !type_is_float(from.type) && !type_is_float(type);
  int64_t count = tensor_count(&from);
  for (int64_t i = 0; i < count; i++) {
    if (integers) {
      element_set_int(type, out_data, i, element_int(from.type, from.data, i));
    } else {
      element_set_number(type, out_data, i, element_number(from.type, from.data, i));
    }
  }
  return WEFT_OK;
}
