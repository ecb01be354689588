#include "api/webnn/limits.h"

#include <inttypes.h>

#define ANY_TENSOR \
  { TYPES_ANY | TYPES_NIBBLE, 0, WEFT_MAX_RANK }

const weft_support_limits *weft_op_support_limits(void) {
  /* Both layouts reach the same kernels, and nchw spares ONNX clients their transposes. */
  static const weft_support_limits limits = {"nchw", (uint64_t)MAX_DIMENSION * sizeof(int64_t),
                                             ANY_TENSOR, ANY_TENSOR, ANY_TENSOR};
  return &limits;
}

weft_status limits_check_type(const char *name, data_type type, type_set allowed) {
  const char *found = NULL;
  TRY(weft_data_type_name((int)type, &found));
  if (TYPE_BIT(type) & allowed) return WEFT_OK;
  error_format("%s has type %s, expected", name, found);
  const char *separator = " ";
  for (int other = 0; other < DATA_TYPE_COUNT; other++) {
    if (!(allowed & TYPE_BIT(other))) continue;
    error_format("%s%s%s", weft_error_message(), separator, type_name(other));
    allowed &= ~TYPE_BIT(other);
    separator = allowed & (allowed - 1) ? ", " : " or ";
  }
  return WEFT_TYPE_ERROR;
}

bool limits_is_token(const dim_table *dims, int64_t size) {
  return dims && !dim_is_static(size) && (uint32_t)size < (uint32_t)dims->expressions.count;
}

weft_status limits_check_shape(const dim_table *dims, weft_ints shape) {
  if (shape.count > WEFT_MAX_RANK)
    return error_set(WEFT_TYPE_ERROR, "rank is %zu, expected at most %d", shape.count,
                     WEFT_MAX_RANK);
  if (shape.count > 0) API_REQUIRE(shape.items);
  int64_t count = 1;
  for (size_t i = 0; i < shape.count; i++) {
    int64_t size = shape.items[i];
    if (limits_is_token(dims, size)) continue;
    if (size < 1 || size > MAX_DIMENSION)
      return error_set(WEFT_TYPE_ERROR, "the size of axis %zu is %" PRId64 ", expected 1 to %d", i,
                       size, MAX_DIMENSION);
    count *= size;
    if (count > MAX_DIMENSION)
      return error_set(WEFT_TYPE_ERROR,
                       "axes 0 to %zu hold %" PRId64 " elements, expected at most %d", i, count,
                       MAX_DIMENSION);
  }
  return WEFT_OK;
}

weft_status limits_check_descriptor(const dim_table *dims, data_type type, weft_ints shape) {
  TRY(limits_check_type("the descriptor", type, weft_op_support_limits()->input.types));
  return limits_check_shape(dims, shape);
}

size_t limits_byte_length(data_type type, weft_ints shape) {
  tensor dense = tensor_dense(type, (int)shape.count, shape.items, NULL);
  return tensor_bytes(&dense);
}

weft_status limits_check_buffer(const void *data, size_t bytes, size_t expected) {
  if (bytes != expected)
    return error_set(WEFT_TYPE_ERROR, "the buffer has %zu bytes, expected %zu", bytes, expected);
  API_REQUIRE(data);
  return WEFT_OK;
}
