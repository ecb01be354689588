#include "formats/onnx_export/encode.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "formats/onnx/tensor_proto.h"
#include "graph/strings.h"

static void encode_varint(text *out, uint64_t bits) {
  char bytes[10];
  size_t count = 0;
  for (; bits >= 0x80; bits >>= 7) bytes[count++] = (char)(bits | 0x80);
  bytes[count++] = (char)bits;
  text_append(out, bytes, count);
}

static void encode_tag(text *out, uint32_t field, wire_type wire) {
  encode_varint(out, field << 3 | wire);
}

void encode_int(text *out, uint32_t field, int64_t x) {
  encode_tag(out, field, WIRE_VARINT);
  encode_varint(out, (uint64_t)x);
}

static void encode_float(text *out, uint32_t field, double x) {
  float narrow = (float)x;
  encode_tag(out, field, WIRE_FIXED32);
  text_append(out, (const char *)&narrow, sizeof narrow);
}

void encode_heading(text *out, uint32_t field, uint64_t size) {
  encode_tag(out, field, WIRE_BYTES);
  encode_varint(out, size);
}

void encode_string(text *out, uint32_t field, const char *string) {
  const size_t begun = encode_begin(out, field);
  for (const char *zero; (zero = strstr(string, "\xC0\x80")); string = zero + 2) {
    text_append(out, string, (size_t)(zero - string));
    text_append(out, "", 1);
  }
  text_append(out, string, strlen(string));
  encode_end(out, begun);
}

size_t encode_begin(text *out, uint32_t field) {
  encode_tag(out, field, WIRE_BYTES);
  return out->length;
}

/* The length is appended, and then moved before the message. */
void encode_end(text *out, size_t begun) {
  size_t size = out->length - begun;
  encode_varint(out, size);
  if (out->exhausted) return;
  char length[10], *message = out->bytes + begun;
  size_t length_bytes = out->length - begun - size;
  memcpy(length, message + size, length_bytes);
  memmove(message + length_bytes, message, size);
  memcpy(message, length, length_bytes);
}

void encode_entry(text *out, uint32_t field, const char *key, const char *entry) {
  size_t begun = encode_begin(out, field);
  encode_string(out, ENTRY_KEY, key);
  encode_string(out, ENTRY_VALUE, entry);
  encode_end(out, begun);
}

void encode_attribute(text *out, const attribute_proto *attribute) {
  const attribute_proto *a = attribute;
  encode_string(out, ATTRIBUTE_NAME, a->name);
  if (a->kind == ONNX_FLOAT) encode_float(out, ATTRIBUTE_FLOAT, a->real);
  if (a->kind == ONNX_INT) encode_int(out, ATTRIBUTE_INT, a->integer);
  if (a->kind == ONNX_STRING) encode_string(out, ATTRIBUTE_STRING, a->string);
  for (int i = 0; a->kind == ONNX_FLOATS && i < a->reals.count; i++) {
    encode_float(out, ATTRIBUTE_FLOATS, a->reals.items[i]);
  }
  for (int i = 0; a->kind == ONNX_INTS && i < a->ints.count; i++) {
    encode_int(out, ATTRIBUTE_INTS, a->ints.items[i]);
  }
  for (int i = 0; a->kind == ONNX_STRINGS && i < a->strings.count; i++) {
    encode_string(out, ATTRIBUTE_STRINGS, a->strings.items[i]);
  }
  encode_int(out, ATTRIBUTE_KIND, a->kind);
}

void encode_node_attribute(text *out, const attribute_proto *attribute) {
  if (!attribute->name) return;
  const size_t begun = encode_begin(out, NODE_ATTRIBUTE);
  encode_attribute(out, attribute);
  encode_end(out, begun);
}

int onnx_type_code(data_type type) {
  int code = 1;
  while (strcmp(onnx_type_code_name(code), type_name(type)) != 0) code++;
  return code;
}

void encode_tensor_header(text *out, const char *name, data_type type, int_list shape) {
  for (int i = 0; i < shape.count; i++) encode_int(out, TENSOR_DIMS, shape.items[i]);
  encode_int(out, TENSOR_DATA_TYPE, onnx_type_code(type));
  if (*name) encode_string(out, TENSOR_NAME, name);
}

void encode_typed_data(text *out, data_type type, const void *data, size_t bytes) {
  for (size_t i = 0; type == WEFT_STRING && i < bytes / sizeof(char *); i++) {
    encode_string(out, TENSOR_STRING_DATA, element_string(data, (int64_t)i));
  }
  if (bytes == 0 || type == WEFT_STRING) return;
  protobuf_numbers numbers = tensor_proto_typed_numbers(&(tensor_proto){.type = type});
  size_t begun = encode_begin(out, numbers.number);
  if (numbers.wire == WIRE_VARINT) {
    /* A number is a pair of nibbles, or the bits of a 16-bit float. */
    data_type unit = type_bits(type) < 8 ? WEFT_UINT8 : type_is_float(type) ? WEFT_UINT16 : type;
    for (size_t i = 0; i < bytes / type_bytes(unit, 1); i++) {
      encode_varint(out, (uint64_t)element_int(unit, data, (int64_t)i));
    }
  } else {
    text_append(out, data, bytes);
  }
  encode_end(out, begun);
}

void encode_vector_attribute(text *out, const char *name, data_type type, int64_t count,
                             const void *data) {
  const size_t attribute = encode_begin(out, NODE_ATTRIBUTE);
  encode_attribute(out, &(attribute_proto){name, ONNX_TENSOR});
  const size_t vector = encode_begin(out, ATTRIBUTE_TENSOR);
  encode_tensor_header(out, "", type, INTS(count));
  encode_typed_data(out, type, data, type_bytes(type, count));
  encode_end(out, vector);
  encode_end(out, attribute);
}

void encode_location(text *out, const char *location, uint64_t offset, size_t bytes) {
  char digits[sizeof "18446744073709551615"];
  encode_entry(out, TENSOR_EXTERNAL_DATA, "location", location);
  (void)snprintf(digits, sizeof digits, "%" PRIu64, offset);
  encode_entry(out, TENSOR_EXTERNAL_DATA, "offset", digits);
  (void)snprintf(digits, sizeof digits, "%zu", bytes);
  encode_entry(out, TENSOR_EXTERNAL_DATA, "length", digits);
  encode_int(out, TENSOR_DATA_LOCATION, 1);
}

weft_status encode_lent_initializer(text *out, source_files *files, graph *g, const char *name,
                                    data_type type, int_list shape, const void *data) {
  const tensor t = tensor_dense(type, shape.count, shape.items, NULL);
  const size_t begun = encode_begin(out, GRAPH_INITIALIZER), bytes = tensor_bytes(&t);
  encode_tensor_header(out, name, type, shape);
  if (type == WEFT_STRING) {
    encode_typed_data(out, type, data, bytes);
  } else if (bytes < LEAST_EXTERNAL_BYTES) {
    encode_heading(out, TENSOR_RAW_DATA, bytes);
    text_append(out, data, bytes);
  } else {
    /* No model that has loaded has a location that is absolute. */
    const char *location = arena_format(g->memory, "/%p+%zu", data, bytes);
    TRY_ALLOC(location);
    TRY(source_files_lend_file(files, g, location, data, bytes));
    encode_location(out, location, 0, bytes);
  }
  encode_end(out, begun);
  return WEFT_OK;
}

void encode_opset(text *out, const char *domain, int version) {
  size_t opset = encode_begin(out, MODEL_OPSET_IMPORT);
  encode_string(out, OPSET_DOMAIN, domain);
  encode_int(out, OPSET_VERSION, version);
  encode_end(out, opset);
}
