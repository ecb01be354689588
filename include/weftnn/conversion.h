/* Utilities for writing converters between ONNX and WebNN: the code that weftnn's own use.
 *
 * ONNX messages are passed as serialised protobuf. A result that a call allocates is one block,
 * with all that it points to, and is given back with weft_conversion_release. */
#ifndef WEFTNN_CONVERSION_H
#define WEFTNN_CONVERSION_H

#include "weftnn/webnn.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Frees a result of any call here that says so. NULL is fine. */
WEFT_API void weft_conversion_release(const void *result);

/* Followed by a zero byte, so text can be used as a string. */
typedef struct weft_bytes {
  const char *data;
  size_t size;
} weft_bytes;

/* ---- Types and operators ---- */

/* A code is a TensorProto.DataType. One that weftnn lacks is a WEFT_NOT_SUPPORTED_ERROR. */
WEFT_API weft_status weft_onnx_type_code(int type, int *out_code);
WEFT_API weft_status weft_onnx_type_from_code(int code, weft_data_type *out_type);

/* From "matmul" to "MatMul" and back; a name may be given in any case. An operator that has no
 * single counterpart is a WEFT_NOT_SUPPORTED_ERROR. */
WEFT_API weft_status weft_operator_to_onnx(const char *name, const char **out_op_type);
WEFT_API weft_status weft_operator_from_onnx(const char *op_type, const char **out_name);

/* ---- Attributes ---- */

/* The values are AttributeProto.AttributeType's. */
typedef enum weft_attribute_kind {
  WEFT_ATTRIBUTE_FLOAT = 1,
  WEFT_ATTRIBUTE_INT = 2,
  WEFT_ATTRIBUTE_STRING = 3,
  WEFT_ATTRIBUTE_FLOATS = 6,
  WEFT_ATTRIBUTE_INTS = 7,
  WEFT_ATTRIBUTE_STRINGS = 8,
} weft_attribute_kind;

typedef struct weft_onnx_attribute {
  const char *name;
  weft_attribute_kind kind;
  union {
    double real; /* ONNX stores reals as float32 */
    int64_t integer;
    const char *text;
    weft_reals reals;
    weft_ints ints;
    weft_texts texts;
  } value;
} weft_onnx_attribute;

/* To and from an AttributeProto. Release the results. */
WEFT_API weft_status weft_onnx_attribute_encode(const weft_onnx_attribute *attribute,
                                                const weft_bytes **out_message);
WEFT_API weft_status weft_onnx_attribute_decode(const void *message, size_t size,
                                                const weft_onnx_attribute **out_attribute);

/* Reads an attribute of a NodeProto. The result, to release, is NULL if the node has none of that
 * name; one of another kind is a WEFT_TYPE_ERROR. */
WEFT_API weft_status weft_onnx_node_attribute(const void *node_message, size_t size,
                                              const char *name, weft_attribute_kind kind,
                                              const weft_onnx_attribute **out_attribute);

/* ---- Tensors ---- */

typedef struct weft_onnx_tensor {
  const char *name; /* NULL is as "" */
  weft_array array;
} weft_onnx_tensor;

/* To a TensorProto, with the elements in `raw_data` or else in the field for their type; and from
 * one in either form. Release the results. */
WEFT_API weft_status weft_onnx_tensor_encode(const weft_onnx_tensor *source, bool raw,
                                             const weft_bytes **out_message);
WEFT_API weft_status weft_onnx_tensor_decode(const void *message, size_t size,
                                             const weft_onnx_tensor **out_tensor);

/* Tensors whose elements are all `x`, cast as WebNN casts a number; strings are empty. Release the
 * results. */
WEFT_API weft_status weft_onnx_tensor_scalar(const char *name, weft_data_type type, weft_number x,
                                             const weft_onnx_tensor **out_tensor);
WEFT_API weft_status weft_onnx_tensor_filled(const char *name, weft_data_type type, weft_ints shape,
                                             weft_number x, const weft_onnx_tensor **out_tensor);

/* ---- Identifiers ---- */

/* ASCII letters, digits and "_", not beginning with a digit, "true", "false" or "null". */
WEFT_API bool weft_identifier_is_valid(const char *name);

/* Makes each other character "_", so "::" becomes "__", and puts "_" before a beginning that is not
 * allowed. Release the result. */
WEFT_API weft_status weft_identifier_sanitize(const char *name, const weft_bytes **out_identifier);

/* Hands out identifiers, for one thread at a time. Release it. */
typedef struct weft_namer weft_namer;
WEFT_API weft_status weft_namer_create(weft_namer **out_namer);

/* The sanitised name, with a number added if that has been handed out. It lives as long as `namer`.
 */
WEFT_API weft_status weft_namer_unique(weft_namer *namer, const char *name,
                                       const char **out_identifier);

/* ---- Shape inference ---- */

/* A type and shape. A size that has a name is dynamic, and is -1 in a result. */
typedef struct weft_shape {
  weft_data_type type;
  size_t rank;
  int64_t sizes[WEFT_MAX_RANK];
  const char *names[WEFT_MAX_RANK]; /* in a result, maybe an expression such as "2*batch" */
} weft_shape;

typedef struct weft_shapes {
  size_t count;
  const weft_shape *items;
} weft_shapes;

/* The shapes of an operator's outputs, with no weights and no context. Release the result.
 *
 * `op` is one of WebNN's operators, or "squeeze" or "unsqueeze", which take "axes". `inputs` are
 * its operands in order, and `arguments` the rest, as for weft_builder_apply. One of a reshape's
 * sizes may be -1. Sizes may also be given as WEFT_ARGUMENT_TEXTS, each a number or an input's
 * dimension. `overrides` fix dimensions by name; one that no input has is ignored. */
WEFT_API weft_status weft_infer_shapes(const char *op, weft_shapes inputs,
                                       const weft_argument *arguments, size_t argument_count,
                                       const weft_dim_override *overrides, size_t override_count,
                                       const weft_shapes **out_shapes);

#ifdef __cplusplus
}
#endif
#endif
