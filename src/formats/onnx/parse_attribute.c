/* AttributeProto and TypeProto. */
#include <string.h>

#include "formats/onnx/parser.h"
#include "formats/onnx/tensor_proto.h"

const attribute_proto *node_proto_attribute(const node_proto *proto, const char *name) {
  for (int i = 0; i < proto->attribute_count; i++) {
    if (!strcmp(proto->attributes[i].name, name)) return &proto->attributes[i];
  }
  return NULL;
}

static weft_status parse_shape(model_parser *parser, byte_span shape, type_proto *type) {
  size_t rank = protobuf_count(shape, SHAPE_DIMENSION);
  TRY_ALLOC(type->sizes = ARENA_NEW(parser->memory, int64_t, rank));
  TRY_ALLOC(type->names = ARENA_NEW(parser->memory, const char *, rank));
  TRY_ALLOC(type->denotations = ARENA_NEW(parser->memory, const char *, rank));
  type->rank = 0;
  protobuf_reader reader = {shape};
  for (byte_span dimension; protobuf_next_bytes(&reader, SHAPE_DIMENSION, &dimension);) {
    protobuf_field size = protobuf_find(dimension, DIMENSION_VALUE);
    type->sizes[type->rank] = size.number ? (int64_t)size.bits : -1;
    TRY(parse_string(parser, protobuf_find(dimension, DIMENSION_DENOTATION).bytes,
                     &type->denotations[type->rank]));
    TRY(parse_string(parser, protobuf_find(dimension, DIMENSION_NAME).bytes,
                     &type->names[type->rank++]));
  }
  return reader.status;
}

/* Steps into the element of a sequence or optional type, if `*type` is of that kind. */
static bool unwrap(byte_span *type, uint32_t kind) {
  protobuf_field wrapper = protobuf_find(*type, kind);
  if (wrapper.number) *type = protobuf_find(wrapper.bytes, TYPE_ELEMENT).bytes;
  return wrapper.number != 0;
}

weft_status parse_type(model_parser *parser, byte_span message, type_proto *out_type) {
  enum { CODE_INT64 = 7, CODE_STRING = 8 };
  *out_type = (type_proto){.rank = RANK_UNKNOWN};
  out_type->optional = unwrap(&message, TYPE_OPTIONAL);
  out_type->sequence = unwrap(&message, TYPE_SEQUENCE);
  const protobuf_field keyed = protobuf_find(message, TYPE_MAP);
  if (keyed.number) {
    out_type->key = (int64_t)protobuf_find(keyed.bytes, MAP_TYPE_KEY).bits;
    message = protobuf_find(keyed.bytes, MAP_TYPE_VALUE).bytes;
  }
  protobuf_field dense = protobuf_find(message, TYPE_TENSOR);
  const bool plain_map =
      !out_type->optional && (out_type->key == CODE_INT64 || out_type->key == CODE_STRING);
  out_type->other = (!dense.number && message.size > 0) || (keyed.number && !plain_map);
  out_type->element = (int64_t)protobuf_find(dense.bytes, TYPE_ELEMENT).bits;
  protobuf_field shape = protobuf_find(dense.bytes, TYPE_SHAPE);
  return shape.number ? parse_shape(parser, shape.bytes, out_type) : WEFT_OK;
}

static weft_status parse_ints(model_parser *parser, byte_span message, int_list *out_list) {
  protobuf_numbers numbers = {{message}, ATTRIBUTE_INTS, WIRE_VARINT};
  size_t count;
  TRY(protobuf_count_numbers(numbers, &count));
  dim *items = ARENA_NEW(parser->memory, dim, count);
  TRY_ALLOC(items);
  *out_list = (int_list){(int)count, items};
  for (uint64_t bits; protobuf_next_number(&numbers, &bits);) *items++ = (dim)bits;
  return WEFT_OK;
}

static weft_status parse_reals(model_parser *parser, byte_span message, real_list *out_list) {
  protobuf_numbers numbers = {{message}, ATTRIBUTE_FLOATS, WIRE_FIXED32};
  size_t count;
  TRY(protobuf_count_numbers(numbers, &count));
  double *items = ARENA_NEW(parser->memory, double, count);
  TRY_ALLOC(items);
  *out_list = (real_list){(int)count, items};
  for (uint64_t bits; protobuf_next_number(&numbers, &bits);) *items++ = protobuf_float(bits);
  return WEFT_OK;
}

static weft_status parse_strings(model_parser *parser, byte_span message, name_list *out_list) {
  size_t count = protobuf_count(message, ATTRIBUTE_STRINGS);
  TRY_ALLOC(out_list->items = ARENA_NEW(parser->memory, const char *, count));
  protobuf_reader reader = {message};
  for (byte_span item; protobuf_next_bytes(&reader, ATTRIBUTE_STRINGS, &item);) {
    TRY_ALLOC(out_list->items[out_list->count++] = onnx_copy_text(parser->memory, item));
  }
  return reader.status;
}

static weft_status parse_value(const parse_frame *frame, byte_span message, const char *label,
                               attribute_proto *out) {
  model_parser *parser = frame->parser;
  out->kind = (attribute_kind)(protobuf_find(message, ATTRIBUTE_KIND).bits & 0xFF);
  switch (out->kind) {
  case ONNX_FLOAT:
    out->real = protobuf_float(protobuf_find(message, ATTRIBUTE_FLOAT).bits);
    return WEFT_OK;
  case ONNX_INT:
    out->integer = (int64_t)protobuf_find(message, ATTRIBUTE_INT).bits;
    return WEFT_OK;
  case ONNX_STRING:
    TRY_ALLOC(out->string =
                  onnx_copy_text(parser->memory, protobuf_find(message, ATTRIBUTE_STRING).bytes));
    return WEFT_OK;
  case ONNX_TENSOR:
  case ONNX_SPARSE_TENSOR: {
    bool sparse = out->kind == ONNX_SPARSE_TENSOR;
    protobuf_field field =
        protobuf_find(message, sparse ? ATTRIBUTE_SPARSE_TENSOR : ATTRIBUTE_TENSOR);
    return parse_tensor(parser, (stored_tensor){label, field.bytes, sparse}, &out->tensor);
  }
  case ONNX_GRAPH:
    return parse_graph(frame, protobuf_find(message, ATTRIBUTE_GRAPH).bytes, &out->graph);
  case ONNX_FLOATS:
    return parse_reals(parser, message, &out->reals);
  case ONNX_INTS:
    return parse_ints(parser, message, &out->ints);
  case ONNX_STRINGS:
    return parse_strings(parser, message, &out->strings);
  case ONNX_TYPE:
    TRY_ALLOC(out->type = ARENA_NEW(parser->memory, type_proto, 1));
    return parse_type(parser, protobuf_find(message, ATTRIBUTE_TYPE_PROTO).bytes, out->type);
  }
  /* No importer asks for another kind, so the node will be refused. */
  return WEFT_OK;
}

static bool find_attribute(byte_span owner, uint32_t field_number, const char *name,
                           byte_span *out_message) {
  protobuf_reader reader = {owner};
  while (protobuf_next_bytes(&reader, field_number, out_message)) {
    if (span_equals(protobuf_find(*out_message, ATTRIBUTE_NAME).bytes, name)) return true;
  }
  return false;
}

/* Gives the attribute its value from `message`, following a reference to the call's attribute or
 * else to the function's default. One that ends nowhere is absent. */
static weft_status resolve(const parse_frame *frame, byte_span message, const char *label,
                           attribute_proto *out, bool *out_present) {
  const char *reference;
  TRY(parse_string(frame->parser, protobuf_find(message, ATTRIBUTE_REFERENCE).bytes, &reference));
  *out_present = !*reference;
  if (*out_present) return parse_value(frame, message, label, out);
  if (!frame->caller) {
    return error_set(WEFT_DATA_ERROR,
                     "the attribute '%s' of node '%s' refers to '%s', outside any function",
                     out->name, label, reference);
  }
  TRY(parse_charge(frame->parser, frame->call.size));
  if (find_attribute(frame->call, NODE_ATTRIBUTE, reference, &message)) {
    TRY(resolve(frame->caller, message, label, out, out_present));
    if (*out_present) return WEFT_OK;
  }
  *out_present = find_attribute(frame->function, FUNCTION_DEFAULT_ATTRIBUTE, reference, &message);
  if (!*out_present) return WEFT_OK;
  TRY(parse_charge(frame->parser, message.size));
  return parse_value(frame, message, label, out);
}

/* Whether an attribute is a tool's own note. A Constant's result is its value, whatever else it
 * carries. A node with no operator is being read for a caller, who may ask for any. */
static bool is_private(const node_proto *proto, const char *name) {
  if (!proto->op_type) return false;
  if (!strncmp(name, "__", 2)) return true;
  return !strcmp(proto->op_type, "Constant") && !strcmp(proto->domain, ONNX_DEFAULT_DOMAIN) &&
         strncmp(name, "value", 5) != 0 && strcmp(name, "sparse_value") != 0;
}

weft_status parse_attributes(const parse_frame *frame, byte_span message, node_proto *proto) {
  size_t count = protobuf_count(message, NODE_ATTRIBUTE);
  TRY_ALLOC(proto->attributes = ARENA_NEW(frame->parser->memory, attribute_proto, count));
  protobuf_reader reader = {message};
  for (byte_span item; protobuf_next_bytes(&reader, NODE_ATTRIBUTE, &item);) {
    attribute_proto *attribute = &proto->attributes[proto->attribute_count];
    bool present;
    TRY(parse_string(frame->parser, protobuf_find(item, ATTRIBUTE_NAME).bytes, &attribute->name));
    if (is_private(proto, attribute->name)) continue;
    TRY(resolve(frame, item, proto->label, attribute, &present));
    proto->attribute_count += present;
  }
  return reader.status;
}
