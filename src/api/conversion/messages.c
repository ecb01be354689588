/* AttributeProto and TensorProto. */
#include <string.h>

#include "api/conversion/result.h"
#include "formats/onnx/parser.h"
#include "formats/onnx/tensor_proto.h"
#include "formats/onnx_export/encode.h"

static weft_status check_kind(int64_t kind) {
  bool is_single = kind >= ONNX_FLOAT && kind <= ONNX_STRING;
  if (is_single || (kind >= ONNX_FLOATS && kind <= ONNX_STRINGS)) return WEFT_OK;
  return error_set(WEFT_TYPE_ERROR,
                   "the attribute's kind is %d, expected an int, float, string or list of one",
                   (int)kind);
}

static weft_status to_proto(const weft_onnx_attribute *from, attribute_proto *to) {
  TRY(check_kind(from->kind));
  *to = (attribute_proto){from->name, (attribute_kind)from->kind};
  if (to->kind == ONNX_FLOAT) to->real = from->value.real;
  if (to->kind == ONNX_INT) to->integer = from->value.integer;
  if (to->kind == ONNX_STRING) to->string = from->value.text;
  if (to->kind < ONNX_FLOATS) return WEFT_OK;
  /* The three lists have one layout. */
  weft_ints list = from->value.ints;
  if (list.count > INT32_MAX || (list.count > 0 && !list.items)) {
    return error_set(WEFT_TYPE_ERROR, "attribute '%s' has NULL for its items, or too many",
                     from->name);
  }
  to->ints = (int_list){(int)list.count, list.items};
  for (int i = 0; to->kind == ONNX_STRINGS && i < to->strings.count; i++) {
    if (to->strings.items[i]) continue;
    return error_set(WEFT_TYPE_ERROR, "attribute '%s' has NULL for item %d", from->name, i);
  }
  return WEFT_OK;
}

weft_status weft_onnx_attribute_encode(const weft_onnx_attribute *attribute,
                                       const weft_bytes **out_message) {
  API_CLEAR(out_message);
  API_REQUIRE(attribute);
  API_REQUIRE(attribute->name);
  if (attribute->kind == WEFT_ATTRIBUTE_STRING) API_REQUIRE(attribute->value.text);
  attribute_proto proto;
  TRY(to_proto(attribute, &proto));
  BEGIN_RESULT();
  text message = {0};
  encode_attribute(&message, &proto);
  return result_finish(result, result_take_text(result, &message), out_message);
}

static weft_status decode_attribute(byte_span message, conversion_result *result) {
  TRY(protobuf_check(message));
  TRY(check_kind((int64_t)protobuf_find(message, ATTRIBUTE_KIND).bits));
  if (protobuf_find(message, ATTRIBUTE_REFERENCE).bytes.size > 0) {
    return error_set(WEFT_NOT_SUPPORTED_ERROR, "the attribute refers to one of a function's");
  }
  /* The importer reads a node's attributes, so this one is put in a node. */
  text holder = {0};
  encode_heading(&holder, NODE_ATTRIBUTE, message.size);
  text_append(&holder, (const char *)message.data, message.size);
  node_proto proto = {.label = ""};
  weft_status status =
      holder.exhausted
          ? WEFT_OUT_OF_MEMORY_ERROR
          : parse_attributes(&(parse_frame){&(model_parser){&result->memory}},
                             (byte_span){(const uint8_t *)holder.bytes, holder.length}, &proto);
  text_free(&holder);
  TRY(status);
  const attribute_proto *from = proto.attributes;
  weft_onnx_attribute *to = &result->attribute;
  *to = (weft_onnx_attribute){from->name, (weft_attribute_kind)from->kind};
  if (from->kind == ONNX_FLOAT) to->value.real = from->real;
  if (from->kind == ONNX_INT) to->value.integer = from->integer;
  if (from->kind == ONNX_STRING) {
    /* Any bytes, as far as the first NUL. */
    const byte_span bytes = protobuf_find(message, ATTRIBUTE_STRING).bytes;
    TRY_ALLOC(to->value.text =
                  bytes.size ? arena_string(&result->memory, (const char *)bytes.data, bytes.size)
                             : "");
  }
  if (from->kind >= ONNX_FLOATS)
    to->value.ints = (weft_ints){(size_t)from->ints.count, from->ints.items};
  return WEFT_OK;
}

weft_status weft_onnx_attribute_decode(const void *message, size_t size,
                                       const weft_onnx_attribute **out_attribute) {
  API_CLEAR(out_attribute);
  API_REQUIRE(message);
  BEGIN_RESULT();
  return result_finish(result, decode_attribute((byte_span){message, size}, result), out_attribute);
}

weft_status weft_onnx_node_attribute(const void *node_message, size_t size, const char *name,
                                     weft_attribute_kind kind,
                                     const weft_onnx_attribute **out_attribute) {
  API_CLEAR(out_attribute);
  API_REQUIRE(node_message);
  API_REQUIRE(name);
  protobuf_reader reader = {{node_message, size}};
  for (byte_span message; protobuf_next_bytes(&reader, NODE_ATTRIBUTE, &message);) {
    if (!span_equals(protobuf_find(message, ATTRIBUTE_NAME).bytes, name)) continue;
    uint64_t found = protobuf_find(message, ATTRIBUTE_KIND).bits;
    if (found == kind) return weft_onnx_attribute_decode(message.data, message.size, out_attribute);
    return error_set(WEFT_TYPE_ERROR, "attribute '%s' is of kind %d, expected %d", name, (int)found,
                     kind);
  }
  return reader.status;
}

weft_status weft_onnx_tensor_encode(const weft_onnx_tensor *source, bool raw,
                                    const weft_bytes **out_message) {
  API_CLEAR(out_message);
  API_REQUIRE(source);
  const weft_array *array = &source->array;
  tensor elements;
  TRY(api_read_array(array, &elements));
  size_t bytes = tensor_bytes(&elements);
  BEGIN_RESULT();
  text message = {0};
  encode_tensor_header(&message, source->name ? source->name : "", array->type,
                       (int_list){(int)array->rank, array->shape});
  if (raw && array->type != WEFT_STRING) {
    encode_heading(&message, TENSOR_RAW_DATA, bytes);
    text_append(&message, array->data, bytes);
  } else {
    encode_typed_data(&message, array->type, array->data, bytes);
  }
  return result_finish(result, result_take_text(result, &message), out_message);
}

/* Gives the result a tensor of zeros. */
static weft_status new_tensor(conversion_result *result, byte_span name, weft_array array,
                              void **out_data) {
  size_t bytes;
  TRY(weft_array_byte_size(&array, &bytes));
  array.shape = arena_copy(&result->memory, array.shape, array.rank, sizeof *array.shape);
  array.data = *out_data = arena_alloc(&result->memory, bytes, 1);
  result->tensor = (weft_onnx_tensor){
      name.size ? arena_string(&result->memory, (const char *)name.data, name.size) : "", array};
  TRY_ALLOC(!result->memory.exhausted);
  return WEFT_OK;
}

static weft_status decode_tensor(byte_span message, conversion_result *result) {
  tensor_proto proto;
  void *data;
  TRY(tensor_proto_parse(message, &proto));
  TRY(new_tensor(result, proto.name, (weft_array){proto.type, (size_t)proto.rank, proto.shape},
                 &data));
  return tensor_proto_decode(&proto, &result->memory, data);
}

weft_status weft_onnx_tensor_decode(const void *message, size_t size,
                                    const weft_onnx_tensor **out_tensor) {
  API_CLEAR(out_tensor);
  API_REQUIRE(message);
  BEGIN_RESULT();
  return result_finish(result, decode_tensor((byte_span){message, size}, result), out_tensor);
}

static weft_status fill_tensor(const char *name, weft_array array, weft_number given,
                               conversion_result *result) {
  number x;
  void *data;
  int64_t count;
  TRY(api_read_number("x", given, &x));
  TRY(new_tensor(result, (byte_span){(const uint8_t *)name, name ? strlen(name) : 0}, array,
                 &data));
  TRY(shape_count((int)array.rank, array.shape, &count));
  for (int64_t i = 0; i < count; i++) {
    if (array.type == WEFT_STRING) {
      ((const char **)data)[i] = "";
    } else {
      element_set_number(array.type, data, i, x);
    }
  }
  return WEFT_OK;
}

weft_status weft_onnx_tensor_filled(const char *name, weft_data_type type, weft_ints shape,
                                    weft_number x, const weft_onnx_tensor **out_tensor) {
  API_CLEAR(out_tensor);
  BEGIN_RESULT();
  return result_finish(result,
                       fill_tensor(name, (weft_array){type, shape.count, shape.items}, x, result),
                       out_tensor);
}

weft_status weft_onnx_tensor_scalar(const char *name, weft_data_type type, weft_number x,
                                    const weft_onnx_tensor **out_tensor) {
  return weft_onnx_tensor_filled(name, type, WEFT_NO_INTS, x, out_tensor);
}
