#include "weftnn/tensor_file.h"

#include "api/arguments.h"
#include "base/mapped_file.h"
#include "base/memory.h"
#include "formats/mistaken.h"
#include "formats/onnx/tensor_proto.h"
#include "formats/tensor_file/npy.h"

struct weft_tensor_file {
  tensor contents;
  weft_array array;
  arena text;
};

/* Writers emit fields in order, so a TensorProto begins with dims, plain or packed, or else with
 * data_type. */
static bool recognize_tensor_proto(const uint8_t *data, size_t size) {
  enum { DIMS = 0x08, PACKED_DIMS = 0x0a, DATA_TYPE = 0x10 };
  return !mistaken_file_is_known(data, size) &&
         (data[0] == DIMS || data[0] == PACKED_DIMS || data[0] == DATA_TYPE);
}

static weft_status read_tensor_proto(const uint8_t *data, size_t size, arena *text,
                                     tensor *out_tensor) {
  tensor_proto proto;
  TRY(error_context(tensor_proto_parse((byte_span){data, size}, &proto),
                    "not a readable ONNX tensor"));
  void *elements = memory_alloc(proto.bytes);
  TRY_ALLOC(elements);
  *out_tensor = tensor_dense(proto.type, proto.rank, proto.shape, elements);
  return tensor_proto_decode(&proto, text, elements);
}

static weft_status read_tensor(const uint8_t *data, size_t size, arena *text, tensor *out_tensor) {
  if (npy_recognize(data, size)) return npy_read(data, size, out_tensor);
  if (recognize_tensor_proto(data, size)) return read_tensor_proto(data, size, text, out_tensor);
  return mistaken_file_error(data, size, "a tensor (.npy, or ONNX .pb)");
}

weft_status weft_tensor_file_load_memory(const void *data, size_t size,
                                         weft_tensor_file **out_file) {
  API_CLEAR(out_file);
  API_REQUIRE(data);
  weft_tensor_file *file = memory_alloc_zeroed(1, sizeof *file);
  TRY_ALLOC(file);
  tensor *t = &file->contents;
  weft_status status = read_tensor(data, size, &file->text, t);
  if (status != WEFT_OK) {
    weft_tensor_file_release(file);
    return status;
  }
  file->array = (weft_array){t->type, t->rank, t->shape, t->data};
  *out_file = file;
  return WEFT_OK;
}

weft_status weft_tensor_file_load(const char *path, weft_tensor_file **out_file) {
  API_CLEAR(out_file);
  API_REQUIRE(path);
  mapped_file mapped;
  TRY(mapped_file_open(path, &mapped));
  weft_status status = weft_tensor_file_load_memory(mapped.data, mapped.size, out_file);
  mapped_file_close(&mapped);
  return error_context(status, "%s", path);
}

void weft_tensor_file_release(weft_tensor_file *file) {
  if (!file) return;
  memory_free(file->contents.data);
  arena_free(&file->text);
  memory_free(file);
}

const weft_array *weft_tensor_file_array(const weft_tensor_file *file) {
  return file ? &file->array : NULL;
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
