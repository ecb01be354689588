/* Tensors and their element types. The strings in them are in text.c. */
#include <inttypes.h>

#include "value.h"

static const struct {
  ONNXTensorElementDataType type;
  size_t bytes;
} engine_types[] = {
    [WEFT_FLOAT32] = {ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, 4},
    [WEFT_FLOAT16] = {ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16, 2},
    [WEFT_INT32] = {ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32, 4},
    [WEFT_UINT32] = {ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT32, 4},
    [WEFT_INT64] = {ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64, 8},
    [WEFT_UINT64] = {ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT64, 8},
    [WEFT_INT8] = {ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8, 1},
    [WEFT_UINT8] = {ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8, 1},
    [WEFT_INT4] = {ONNX_TENSOR_ELEMENT_DATA_TYPE_INT4, 0},
    [WEFT_UINT4] = {ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT4, 0},
    [WEFT_BOOL] = {ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL, 1},
    [WEFT_FLOAT64] = {ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE, 8},
    [WEFT_INT16] = {ONNX_TENSOR_ELEMENT_DATA_TYPE_INT16, 2},
    [WEFT_UINT16] = {ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT16, 2},
    [WEFT_BFLOAT16] = {ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16, 2},
    [WEFT_STRING] = {ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING, sizeof(string)},
};

/* The engine's type, or the table's length. */
static size_t find_type(ONNXTensorElementDataType type) {
  size_t index = 0;
  while (index < COUNT_OF(engine_types) && engine_types[index].type != type) index++;
  return index;
}

OrtStatus *type_to_engine(ONNXTensorElementDataType type, weft_data_type *out) {
  *out = (weft_data_type)find_type(type);
  if (*out < COUNT_OF(engine_types)) return NULL;
  return fail(ORT_NOT_IMPLEMENTED, "weftnn has no tensors of ONNX's element type %d", (int)type);
}

ONNXTensorElementDataType type_from_engine(weft_data_type type) {
  return type < COUNT_OF(engine_types) ? engine_types[type].type
                                       : ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
}

const char *type_name(ONNXTensorElementDataType type) {
  const char *name;
  return weft_data_type_name((int)find_type(type), &name) ? "undefined" : name;
}

size_t type_bytes(ONNXTensorElementDataType type) {
  return engine_types[find_type(type)].bytes;
}

/* A tensor that has no data yet. ONNX Runtime's code for a negative size depends on the entry. */
static OrtStatus *tensor_new(const OrtMemoryInfo *memory, const int64_t *shape, size_t rank,
                             ONNXTensorElementDataType type, OrtErrorCode negative,
                             OrtValue **out) {
  weft_data_type engine_type;
  TRY(type_to_engine(type, &engine_type));
  if (rank && !shape) return fail(ORT_INVALID_ARGUMENT, "the shape is NULL, with %zu axes", rank);
  if (rank > UINT16_MAX) return fail(ORT_INVALID_ARGUMENT, "a shape has %zu axes", rank);
  size_t count = 1, bytes = 0;
  bool too_large = false, empty = false;
  for (size_t i = 0; i < rank; i++) {
    if (shape[i] < 0) return fail(negative, "axis %zu has the size %" PRId64, i, shape[i]);
    too_large |= __builtin_mul_overflow(count, shape[i], &count);
    empty |= shape[i] == 0;
  }
  too_large |= __builtin_mul_overflow(count, type_bytes(type), &bytes) || bytes > PTRDIFF_MAX;
  if (too_large && !empty) return fail(ORT_FAIL, "the tensor's size overflows");
  if (!type_bytes(type)) bytes = count / 2 + count % 2;

  OrtValue *tensor = malloc(sizeof *tensor + rank * sizeof *shape);
  if (!tensor) return no_memory();
  *tensor = (OrtValue){1, ONNX_TYPE_TENSOR, .type = type, .memory = *memory};
  tensor->count = count;
  tensor->bytes = bytes;
  tensor->rank = rank;
  for (size_t i = 0; i < rank; i++) tensor->shape[i] = shape[i];
  *out = tensor;
  return NULL;
}

OrtStatus *ort_CreateTensorAsOrtValue(OrtAllocator *allocator, const int64_t *shape, size_t rank,
                                      ONNXTensorElementDataType type, OrtValue **out) {
  REQUIRE(allocator, out);
  REQUIRE(allocator->Free);
  const OrtMemoryInfo *memory;
  OrtValue *tensor;
  TRY(allocator_memory(allocator, &memory));
  TRY(tensor_new(memory, shape, rank, type, ORT_FAIL, &tensor));
  tensor->owner = allocator;
  OrtStatus *status = NULL;
  if (tensor->bytes) status = ort_AllocatorAlloc(allocator, tensor->bytes, &tensor->data);
  if (tensor->data && value_is_text(tensor)) memset(tensor->data, 0, tensor->bytes);
  return value_finish(status, tensor, out);
}

OrtStatus *ort_CreateTensorWithDataAsOrtValue(const OrtMemoryInfo *memory, void *data, size_t bytes,
                                              const int64_t *shape, size_t rank,
                                              ONNXTensorElementDataType type, OrtValue **out) {
  REQUIRE(memory, out);
  TRY(memory_check(memory));
  if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING) {
    return fail(ORT_INVALID_ARGUMENT,
                "a tensor of strings is made with CreateTensorAsOrtValue and FillStringTensor");
  }
  OrtValue *tensor;
  TRY(tensor_new(memory, shape, rank, type, ORT_INVALID_ARGUMENT, &tensor));
  tensor->data = data;
  OrtStatus *status = NULL;
  if (tensor->bytes > (data ? bytes : 0)) {
    status = fail(ORT_INVALID_ARGUMENT, "the buffer has %zu bytes, but the tensor needs %zu",
                  data ? bytes : 0, tensor->bytes);
  }
  return value_finish(status, tensor, out);
}

OrtStatus *ort_CreateTensorWithDataAndDeleterAsOrtValue(OrtAllocator *deleter, void *data,
                                                        size_t bytes, const int64_t *shape,
                                                        size_t rank, ONNXTensorElementDataType type,
                                                        OrtValue **out) {
  REQUIRE(deleter, out);
  REQUIRE(deleter->Free);
  const OrtMemoryInfo *memory;
  TRY(allocator_memory(deleter, &memory));
  TRY(ort_CreateTensorWithDataAsOrtValue(memory, data, bytes, shape, rank, type, out));
  (*out)->owner = deleter;
  return NULL;
}

OrtStatus *tensor_check(const OrtValue *value) {
  if (value_is_tensor(value)) return NULL;
  return fail(ORT_RUNTIME_EXCEPTION, "the value is %s, expected a tensor", value_kind_name(value));
}

OrtStatus *tensor_copy_elements(OrtValue *to, size_t to_index, const OrtValue *from,
                                size_t from_index, size_t count) {
  if (value_is_text(to)) {
    for (size_t i = 0; i < count; i++) {
      const string *source = (const string *)from->data + from_index + i;
      TRY(string_set((string *)to->data + to_index + i, source->text, source->length));
    }
  } else if (count) {
    const size_t size = type_bytes(to->type);
    memmove((char *)to->data + to_index * size, (const char *)from->data + from_index * size,
            size ? count * size : from->bytes);
  }
  return NULL;
}

/* ONNX Runtime's strings are C++ objects, so the bytes of ours would mislead a caller. */
static OrtStatus *check_numbers(const OrtValue *value, OrtErrorCode code) {
  TRY(tensor_check(value));
  if (!value_is_text(value)) return NULL;
  return fail(code, "the tensor holds strings, which have entries of their own");
}

OrtStatus *ort_GetTensorMutableData(OrtValue *value, void **out) {
  REQUIRE(value, out);
  TRY(check_numbers(value, ORT_NOT_IMPLEMENTED));
  *out = value->data;
  return NULL;
}

OrtStatus *ort_GetTensorData(const OrtValue *value, const void **out) {
  REQUIRE(value, out);
  TRY(check_numbers(value, ORT_NOT_IMPLEMENTED));
  *out = value->data;
  return NULL;
}

OrtStatus *ort_GetTensorSizeInBytes(const OrtValue *value, size_t *out) {
  REQUIRE(value, out);
  TRY(check_numbers(value, ORT_INVALID_ARGUMENT));
  *out = value->bytes;
  return NULL;
}

OrtStatus *ort_GetTensorMemoryInfo(const OrtValue *value, const OrtMemoryInfo **out) {
  REQUIRE(value, out);
  TRY(tensor_check(value));
  *out = &value->memory;
  return NULL;
}

OrtStatus *ort_GetTensorElementTypeAndShapeDataReference(const OrtValue *value,
                                                         ONNXTensorElementDataType *out_type,
                                                         const int64_t **out_shape,
                                                         size_t *out_rank) {
  REQUIRE(value, out_type, out_shape, out_rank);
  if (!value_is_tensor(value))
    return fail(ORT_INVALID_ARGUMENT, "the value is %s, expected a tensor", value_kind_name(value));
  *out_type = value->type;
  *out_shape = value->rank ? value->shape : NULL;
  *out_rank = value->rank;
  return NULL;
}

OrtStatus *ort_TensorAt(OrtValue *value, const int64_t *place, size_t rank, void **out) {
  REQUIRE(value, out);
  if (rank) REQUIRE(place);
  TRY(check_numbers(value, ORT_INVALID_ARGUMENT));
  if (!type_bytes(value->type))
    return fail(ORT_INVALID_ARGUMENT, "an element of %s has no address", type_name(value->type));
  if (rank != value->rank)
    return fail(ORT_INVALID_ARGUMENT, "there are %zu indices for %zu axes", rank, value->rank);
  size_t index = 0;
  for (size_t i = 0; i < rank; i++) {
    if (place[i] < 0 || place[i] >= value->shape[i]) {
      return fail(ORT_INVALID_ARGUMENT, "the index is %" PRId64 " on an axis of size %" PRId64,
                  place[i], value->shape[i]);
    }
    index = index * (size_t)value->shape[i] + (size_t)place[i];
  }
  *out = (char *)value->data + index * type_bytes(value->type);
  return NULL;
}

OrtStatus *ort_CopyTensors(const OrtEnv *env, const OrtValue *const *sources,
                           OrtValue *const *targets, OrtSyncStream *stream, size_t count) {
  (void)stream;
  REQUIRE(env);
  REQUIRE_EACH(sources, count);
  REQUIRE_EACH(targets, count);
  for (size_t i = 0; i < count; i++) {
    const OrtValue *from = sources[i];
    OrtValue *to = targets[i];
    if (!value_is_tensor(from) || !value_is_tensor(to) || from->type != to->type ||
        from->count != to->count) {
      return fail(ORT_INVALID_ARGUMENT, "pair %zu is not two tensors of one type and size", i);
    }
    if (from != to) TRY(tensor_copy_elements(to, 0, from, 0, from->count));
  }
  return NULL;
}
