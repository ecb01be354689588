/* Values: tensors, sequences and maps, and the empty value of an optional. */
#ifndef WEFT_ORT_VALUE_H
#define WEFT_ORT_VALUE_H

#include <stdatomic.h>

#include "allocator.h"

/* An element of a string tensor. It may hold any bytes. */
typedef struct string {
  char *text; /* owned and terminated; NULL if it was never set */
  size_t length;
} string;

/* Bindings and options hold references, so a caller may release a value that they still use. */
struct OrtValue {
  atomic_size_t references;
  ONNXType kind;
  bool absent;                    /* an optional without a value, which has nothing below */
  ONNXTensorElementDataType type; /* of a tensor, a sequence's tensors, or the values of maps */

  /* A sequence's items, or a map's two vectors: its keys in ascending order, and their values. */
  OrtValue **items;
  size_t item_count;
  ONNXTensorElementDataType key_type; /* of a map or a sequence of maps; else undefined */

  void *data;
  OrtAllocator *owner; /* frees `data`; NULL if the caller does */
  OrtMemoryInfo memory;
  size_t count, bytes, rank;
  int64_t shape[];
};

/* What an element type is to the engine, and back. */
OrtStatus *type_to_engine(ONNXTensorElementDataType type, weft_data_type *out);
ONNXTensorElementDataType type_from_engine(weft_data_type type);
const char *type_name(ONNXTensorElementDataType type);

/* 0 for a type of less than a byte. */
size_t type_bytes(ONNXTensorElementDataType type);

/* A value whose items are all NULL, or NULL if memory has run out. */
OrtValue *value_new(ONNXType kind, ONNXTensorElementDataType type, size_t item_count);

OrtValue *value_retain(const OrtValue *value);

/* Ends the making of a value: gives it to `out` if `status` is success, and else releases it. */
OrtStatus *value_finish(OrtStatus *status, OrtValue *value, OrtValue **out);

/* A copy that shares nothing. */
OrtStatus *value_copy(const OrtValue *value, OrtAllocator *allocator, OrtValue **out);

static inline bool value_is_tensor(const OrtValue *value) {
  return value->kind == ONNX_TYPE_TENSOR && !value->absent;
}

static inline bool value_is_text(const OrtValue *value) {
  return value_is_tensor(value) && value->type == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING;
}

/* "a tensor", "a sequence" and so on. */
const char *value_kind_name(const OrtValue *value);

OrtStatus *tensor_check(const OrtValue *value);

/* Copies elements between tensors of one type. Types of less than a byte are copied whole. */
OrtStatus *tensor_copy_elements(OrtValue *to, size_t to_index, const OrtValue *from,
                                size_t from_index, size_t count);

/* With NULL for `text`, the string keeps what it has, and is cut or filled up with zeros. */
OrtStatus *string_set(string *s, const char *text, size_t length);

#endif
