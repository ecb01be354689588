/* Descriptions of types and shapes. */
#include "type_info.h"

#include "value.h"

struct OrtTensorTypeAndShapeInfo {
  ONNXTensorElementDataType type;
  bool has_shape;
  size_t rank;
  int64_t *shape; /* -1 where a size is dynamic */
  char **names;   /* for each axis; NULL for "" */
};

/* The handles of a map's, a sequence's and an optional's description are this struct's address. */
struct OrtTypeInfo {
  ONNXType kind;
  OrtTensorTypeAndShapeInfo tensor;
  ONNXTensorElementDataType key_type;
  OrtTypeInfo *inner; /* a map's value, a sequence's item or an optional's content */
};

/* ---- Tensors ---- */

static void clear_shape(OrtTensorTypeAndShapeInfo *info) {
  for (size_t i = 0; i < info->rank; i++) free(info->names[i]);
  free(info->names);
  free(info->shape);
}

/* The axes that stay keep their sizes and names, and new ones are dynamic. */
static OrtStatus *set_rank(OrtTensorTypeAndShapeInfo *info, size_t rank) {
  if (rank > UINT16_MAX) return fail(ORT_INVALID_ARGUMENT, "a shape has %zu axes", rank);
  OrtTensorTypeAndShapeInfo resized = {info->type, true, 0, calloc(rank + 1, sizeof(int64_t)),
                                       calloc(rank + 1, sizeof(char *))};
  if (!resized.shape || !resized.names) {
    clear_shape(&resized);
    return no_memory();
  }
  for (; resized.rank < rank; resized.rank++) {
    const size_t i = resized.rank;
    resized.shape[i] = i < info->rank ? info->shape[i] : -1;
    if (i >= info->rank) continue;
    resized.names[i] = info->names[i];
    info->names[i] = NULL;
  }
  clear_shape(info);
  *info = resized;
  return NULL;
}

OrtStatus *ort_CreateTensorTypeAndShapeInfo(OrtTensorTypeAndShapeInfo **out) {
  REQUIRE(out);
  *out = calloc(1, sizeof **out);
  if (!*out) return no_memory();
  (*out)->type = ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
  return NULL;
}

void ort_ReleaseTensorTypeAndShapeInfo(OrtTensorTypeAndShapeInfo *info) {
  if (info) clear_shape(info);
  free(info);
}

OrtStatus *ort_SetTensorElementType(OrtTensorTypeAndShapeInfo *info,
                                    ONNXTensorElementDataType type) {
  REQUIRE(info);
  info->type = type;
  return NULL;
}

OrtStatus *ort_SetDimensions(OrtTensorTypeAndShapeInfo *info, const int64_t *shape, size_t rank) {
  REQUIRE(info);
  if (rank) REQUIRE(shape);
  for (size_t i = 0; i < rank; i++)
    if (shape[i] < -1) return fail(ORT_INVALID_ARGUMENT, "axis %zu has a size below -1", i);
  TRY(set_rank(info, rank));
  for (size_t i = 0; i < rank; i++) info->shape[i] = shape[i];
  return NULL;
}

OrtStatus *ort_SetSymbolicDimensions(OrtTensorTypeAndShapeInfo *info, const char **names,
                                     size_t count) {
  REQUIRE(info);
  if (count) REQUIRE(names);
  if (count > info->rank) TRY(set_rank(info, count));
  for (size_t i = 0; i < info->rank; i++)
    TRY(replace_text(&info->names[i], i < count ? names[i] : NULL));
  return NULL;
}

GETTER(GetTensorElementType, OrtTensorTypeAndShapeInfo, ONNXTensorElementDataType, self->type)
GETTER(GetDimensionsCount, OrtTensorTypeAndShapeInfo, size_t, self->rank)

bool ort_TensorTypeAndShape_HasShape(const OrtTensorTypeAndShapeInfo *info) {
  return info && info->has_shape;
}

OrtStatus *ort_GetDimensions(const OrtTensorTypeAndShapeInfo *info, int64_t *shape, size_t count) {
  REQUIRE(info);
  if (count && info->rank) REQUIRE(shape);
  for (size_t i = 0; i < count && i < info->rank; i++) shape[i] = info->shape[i];
  return NULL;
}

OrtStatus *ort_GetSymbolicDimensions(const OrtTensorTypeAndShapeInfo *info, const char **names,
                                     size_t count) {
  REQUIRE(info);
  if (count && info->rank) REQUIRE(names);
  for (size_t i = 0; i < count && i < info->rank; i++)
    names[i] = info->names[i] ? info->names[i] : "";
  return NULL;
}

OrtStatus *ort_GetTensorShapeElementCount(const OrtTensorTypeAndShapeInfo *info, size_t *out) {
  REQUIRE(info, out);
  size_t count = 1;
  for (size_t i = 0; i < info->rank; i++) {
    if (info->shape[i] < 0) {
      *out = SIZE_MAX;
      return NULL;
    }
    if (__builtin_mul_overflow(count, info->shape[i], &count))
      return fail(ORT_FAIL, "the shape's count of elements overflows");
  }
  *out = count;
  return NULL;
}

OrtStatus *ort_GetTensorTypeAndShape(const OrtValue *value, OrtTensorTypeAndShapeInfo **out) {
  REQUIRE(value, out);
  if (!value_is_tensor(value)) {
    return fail(value->absent ? ORT_INVALID_ARGUMENT : ORT_FAIL,
                "the value is %s, expected a tensor", value_kind_name(value));
  }
  OrtTensorTypeAndShapeInfo *info;
  TRY(ort_CreateTensorTypeAndShapeInfo(&info));
  info->type = value->type;
  OrtStatus *status = ort_SetDimensions(info, value->shape, value->rank);
  if (status) ort_ReleaseTensorTypeAndShapeInfo(info);
  *out = status ? NULL : info;
  return status;
}

/* ---- Any type ---- */

void ort_ReleaseTypeInfo(OrtTypeInfo *info) {
  if (!info) return;
  ort_ReleaseTypeInfo(info->inner);
  clear_shape(&info->tensor);
  free(info);
}

/* A deep copy of `info`, which may borrow its parts and lack names. */
static OrtStatus *copy_type(const OrtTypeInfo *info, OrtTypeInfo **out) {
  const OrtTensorTypeAndShapeInfo *tensor = &info->tensor;
  OrtTypeInfo *copy = malloc(sizeof *copy);
  if (!copy) return no_memory();
  *copy = (OrtTypeInfo){info->kind, {tensor->type}, info->key_type};
  OrtStatus *status = info->inner ? copy_type(info->inner, &copy->inner) : NULL;
  if (!status && tensor->has_shape)
    status = ort_SetDimensions(&copy->tensor, tensor->shape, tensor->rank);
  if (!status && tensor->names)
    status = ort_SetSymbolicDimensions(&copy->tensor, (const char **)tensor->names, tensor->rank);
  if (status) ort_ReleaseTypeInfo(copy);
  *out = status ? NULL : copy;
  return status;
}

/* A tensor in a map if there is a `key_type`, and that in a sequence and an optional as asked. */
static OrtStatus *nest(OrtTensorTypeAndShapeInfo tensor, ONNXTensorElementDataType key_type,
                       bool sequence, bool optional, OrtTypeInfo **out) {
  OrtTypeInfo levels[4] = {{ONNX_TYPE_TENSOR, tensor}};
  size_t top = 0;
  if (key_type) levels[++top] = (OrtTypeInfo){ONNX_TYPE_MAP, .key_type = key_type};
  if (sequence) levels[++top].kind = ONNX_TYPE_SEQUENCE;
  if (optional) levels[++top].kind = ONNX_TYPE_OPTIONAL;
  for (size_t i = 1; i <= top; i++) levels[i].inner = &levels[i - 1];
  return copy_type(&levels[top], out);
}

OrtStatus *type_info_of_port(const weft_value_info *port, OrtTypeInfo **out) {
  const bool map = port->kind == WEFT_VALUE_MAP || port->kind == WEFT_VALUE_MAP_SEQUENCE;
  const bool sequence = port->kind == WEFT_VALUE_SEQUENCE || port->kind == WEFT_VALUE_MAP_SEQUENCE;
  OrtTensorTypeAndShapeInfo tensor = {type_from_engine(port->type)};
  if (!map && port->rank >= 0) {
    tensor = (OrtTensorTypeAndShapeInfo){tensor.type, true, (size_t)port->rank,
                                         (int64_t *)port->shape, (char **)port->dim_names};
  }
  return nest(tensor, map ? type_from_engine(port->key_type) : 0, sequence, port->optional, out);
}

OrtStatus *ort_GetTypeInfo(const OrtValue *value, OrtTypeInfo **out) {
  REQUIRE(value, out);
  if (value->absent) {
    *out = NULL;
    return NULL;
  }
  const OrtTensorTypeAndShapeInfo tensor = {value->type, value_is_tensor(value), value->rank,
                                            (int64_t *)value->shape};
  return nest(tensor, value->key_type, value->kind == ONNX_TYPE_SEQUENCE, false, out);
}

GETTER(GetOnnxTypeFromTypeInfo, OrtTypeInfo, ONNXType, self->kind)
GETTER(CastTypeInfoToTensorInfo, OrtTypeInfo, const OrtTensorTypeAndShapeInfo *,
       self->kind == ONNX_TYPE_TENSOR ? &self->tensor : NULL)
GETTER(CastTypeInfoToMapTypeInfo, OrtTypeInfo, const OrtMapTypeInfo *,
       self->kind == ONNX_TYPE_MAP ? (const void *)self : NULL)
GETTER(CastTypeInfoToSequenceTypeInfo, OrtTypeInfo, const OrtSequenceTypeInfo *,
       self->kind == ONNX_TYPE_SEQUENCE ? (const void *)self : NULL)
GETTER(CastTypeInfoToOptionalTypeInfo, OrtTypeInfo, const OrtOptionalTypeInfo *,
       self->kind == ONNX_TYPE_OPTIONAL ? (const void *)self : NULL)
GETTER(GetMapKeyType, OrtMapTypeInfo, ONNXTensorElementDataType,
       ((const OrtTypeInfo *)self)->key_type)

OrtStatus *ort_GetMapValueType(const OrtMapTypeInfo *info, OrtTypeInfo **out) {
  REQUIRE(info, out);
  return copy_type(((const OrtTypeInfo *)info)->inner, out);
}

OrtStatus *ort_GetSequenceElementType(const OrtSequenceTypeInfo *info, OrtTypeInfo **out) {
  REQUIRE(info, out);
  return copy_type(((const OrtTypeInfo *)info)->inner, out);
}

OrtStatus *ort_GetOptionalContainedTypeInfo(const OrtOptionalTypeInfo *info, OrtTypeInfo **out) {
  REQUIRE(info, out);
  return copy_type(((const OrtTypeInfo *)info)->inner, out);
}

/* The engine keeps no denotations. */
OrtStatus *ort_GetDenotationFromTypeInfo(const OrtTypeInfo *info, const char **out_text,
                                         size_t *out_length) {
  REQUIRE(info, out_text, out_length);
  *out_text = "";
  *out_length = 0;
  return NULL;
}
