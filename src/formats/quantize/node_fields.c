#include "formats/quantize/node_fields.h"

#include <string.h>

#include "formats/onnx/fields.h"
#include "formats/onnx/tensor_proto.h"

static const char *copy_name(arena *memory, byte_span bytes) {
  const char *name = onnx_copy_text(memory, bytes);
  return name ? name : "";
}

const char *read_name_field(arena *memory, byte_span message, uint32_t field) {
  return copy_name(memory, protobuf_find(message, field).bytes);
}

static name_list read_names(arena *memory, byte_span message, uint32_t field) {
  name_list names = {0, ARENA_NEW(memory, const char *, protobuf_count(message, field))};
  protobuf_reader reader = {message};
  for (byte_span name; names.items && protobuf_next_bytes(&reader, field, &name);) {
    names.items[names.count++] = copy_name(memory, name);
  }
  return names;
}

node_fields node_fields_read(arena *memory, byte_span message) {
  const byte_span domain = protobuf_find(message, NODE_DOMAIN).bytes;
  return (node_fields){message,
                       read_name_field(memory, message, NODE_NAME),
                       read_name_field(memory, message, NODE_OP_TYPE),
                       domain.size == 0 || span_equals(domain, ONNX_DEFAULT_DOMAIN),
                       read_names(memory, message, NODE_INPUT),
                       read_names(memory, message, NODE_OUTPUT)};
}

byte_span node_fields_attribute(const node_fields *n, const char *name) {
  protobuf_reader reader = {n->message};
  for (byte_span found; protobuf_next_bytes(&reader, NODE_ATTRIBUTE, &found);) {
    if (span_equals(protobuf_find(found, ATTRIBUTE_NAME).bytes, name)) return found;
  }
  return (byte_span){0};
}

int64_t node_fields_int(const node_fields *n, const char *name) {
  return (int64_t)protobuf_find(node_fields_attribute(n, name), ATTRIBUTE_INT).bits;
}

bool node_factor_is_one(const node_fields *n, const char *name) {
  const byte_span found = node_fields_attribute(n, name);
  return found.size == 0 || protobuf_float(protobuf_find(found, ATTRIBUTE_FLOAT).bits) == 1;
}

bool node_is_one_of(const node_fields *n, const char *operators) {
  const size_t length = strlen(n->op_type);
  if (!n->is_standard || length == 0 || strchr(n->op_type, ' ')) return false;
  for (const char *at = operators; (at = strstr(at, n->op_type)); at++) {
    if (at[-1] == ' ' && at[length] == ' ') return true;
  }
  return false;
}
