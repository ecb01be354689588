#include "formats/onnx/tensor_proto.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "formats/onnx/fields.h"
#include "graph/strings.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "ONNX's raw data is used in place");

/* By TensorProto.DataType. A row names a type only if the engine lacks it. */
static const struct {
  data_type type;
  const char *lacking;
} type_codes[] = {
    {.lacking = "undefined"},
    {WEFT_FLOAT32},
    {WEFT_UINT8},
    {WEFT_INT8},
    {WEFT_UINT16},
    {WEFT_INT16},
    {WEFT_INT32},
    {WEFT_INT64},
    {WEFT_STRING},
    {WEFT_BOOL},
    {WEFT_FLOAT16},
    {WEFT_FLOAT64},
    {WEFT_UINT32},
    {WEFT_UINT64},
    {.lacking = "complex64"},
    {.lacking = "complex128"},
    {WEFT_BFLOAT16},
    {.lacking = "float8e4m3fn"},
    {.lacking = "float8e4m3fnuz"},
    {.lacking = "float8e5m2"},
    {.lacking = "float8e5m2fnuz"},
    {WEFT_UINT4},
    {WEFT_INT4},
    {.lacking = "float4e2m1"},
    {.lacking = "float8e8m0"},
    {.lacking = "uint2"},
    {.lacking = "int2"},
    {.lacking = "float6e2m3"},
    {.lacking = "float6e3m2"},
};

const char *onnx_type_code_name(int64_t code) {
  if (code < 0 || code >= COUNT_OF(type_codes)) return "unknown";
  return type_codes[code].lacking ? type_codes[code].lacking : type_name(type_codes[code].type);
}

weft_status onnx_type_from_code(int64_t code, data_type *out_type) {
  if (code <= 0 || code >= COUNT_OF(type_codes)) {
    return error_set(WEFT_DATA_ERROR, "%" PRId64 " is not an ONNX element type", code);
  }
  if (type_codes[code].lacking) {
    return error_set(WEFT_NOT_SUPPORTED_ERROR, "the element type %s is not supported",
                     type_codes[code].lacking);
  }
  *out_type = type_codes[code].type;
  return WEFT_OK;
}

protobuf_numbers tensor_proto_typed_numbers(const tensor_proto *t) {
  switch (t->type) {
  case WEFT_FLOAT32:
    return (protobuf_numbers){{t->message}, TENSOR_FLOAT_DATA, WIRE_FIXED32};
  case WEFT_FLOAT64:
    return (protobuf_numbers){{t->message}, TENSOR_DOUBLE_DATA, WIRE_FIXED64};
  case WEFT_INT64:
    return (protobuf_numbers){{t->message}, TENSOR_INT64_DATA, WIRE_VARINT};
  case WEFT_UINT32:
  case WEFT_UINT64:
    return (protobuf_numbers){{t->message}, TENSOR_UINT64_DATA, WIRE_VARINT};
  default:
    return (protobuf_numbers){{t->message}, TENSOR_INT32_DATA, WIRE_VARINT};
  }
}

weft_status tensor_proto_read_shape(byte_span message, uint32_t field_number, int *out_rank,
                                    int64_t *out_shape) {
  protobuf_numbers sizes = {{message}, field_number, WIRE_VARINT};
  *out_rank = 0;
  for (uint64_t size; protobuf_next_number(&sizes, &size);) {
    if (*out_rank == MAX_RANK) {
      return error_set(WEFT_NOT_SUPPORTED_ERROR, "the rank is above the limit of %d", MAX_RANK);
    }
    if (size > MAX_ELEMENTS) {
      return error_set(WEFT_DATA_ERROR, "%" PRId64 " is not a valid size", (int64_t)size);
    }
    out_shape[(*out_rank)++] = (int64_t)size;
  }
  return sizes.fields.status;
}

static weft_status check_bytes(const tensor_proto *t, uint64_t found) {
  if (found == t->bytes) return WEFT_OK;
  return error_set(WEFT_DATA_ERROR,
                   "the data has %" PRIu64 " bytes, expected %zu for %" PRId64 " %s elements",
                   found, t->bytes, t->count, type_name(t->type));
}

static weft_status parse_decimal(byte_span digits, uint64_t *out_number) {
  char copy[20];
  int length = snprintf(copy, sizeof copy, "%.*s", SPAN_TEXT(digits));
  if (length == 0 || strspn(copy, "0123456789") != digits.size) {
    return error_set(WEFT_DATA_ERROR, "an external offset or length is '%.*s', expected a number",
                     SPAN_TEXT(digits));
  }
  *out_number = strtoull(copy, NULL, 10);
  return WEFT_OK;
}

static weft_status parse_external(tensor_proto *t) {
  protobuf_reader reader = {t->message};
  uint64_t length = 0;
  for (byte_span pair; protobuf_next_bytes(&reader, TENSOR_EXTERNAL_DATA, &pair);) {
    byte_span key = protobuf_find(pair, ENTRY_KEY).bytes;
    byte_span entry = protobuf_find(pair, ENTRY_VALUE).bytes;
    if (span_equals(key, "location")) t->location = entry;
    if (span_equals(key, "offset")) TRY(parse_decimal(entry, &t->offset));
    if (span_equals(key, "length")) TRY(parse_decimal(entry, &length));
  }
  if (t->location.size == 0) return error_set(WEFT_DATA_ERROR, "its external data has no location");
  return length == 0 ? WEFT_OK : check_bytes(t, length);
}

static weft_status parse_typed(tensor_proto *t) {
  protobuf_numbers numbers = tensor_proto_typed_numbers(t);
  byte_span packed = protobuf_find(t->message, numbers.number).bytes;
  if (numbers.wire != WIRE_VARINT && packed.size == t->bytes &&
      protobuf_count(t->message, numbers.number) == 1) {
    t->raw = packed.data;
    return WEFT_OK;
  }
  size_t count;
  TRY(protobuf_count_numbers(numbers, &count));
  return check_bytes(t, count * type_bytes(t->type, 1));
}

weft_status tensor_proto_parse(byte_span message, tensor_proto *out_tensor) {
  tensor_proto *t = out_tensor;
  *t = (tensor_proto){.message = message, .name = protobuf_find(message, TENSOR_NAME).bytes};
  TRY(tensor_proto_read_shape(message, TENSOR_DIMS, &t->rank, t->shape));
  TRY(onnx_type_from_code((int64_t)protobuf_find(message, TENSOR_DATA_TYPE).bits, &t->type));
  if (shape_count(t->rank, t->shape, &t->count) != WEFT_OK) return WEFT_DATA_ERROR;
  t->bytes = type_bytes(t->type, t->count);
  if (t->type == WEFT_STRING) {
    const size_t found = protobuf_count(message, TENSOR_STRING_DATA);
    if (found == (size_t)t->count) return WEFT_OK;
    return error_set(WEFT_DATA_ERROR, "it has %zu strings, expected %" PRId64, found, t->count);
  }
  t->external = protobuf_find(message, TENSOR_DATA_LOCATION).bits == 1;
  if (t->external) return parse_external(t);
  byte_span raw = protobuf_find(message, TENSOR_RAW_DATA).bytes;
  if (raw.size == 0) return parse_typed(t);
  t->raw = raw.data;
  return check_bytes(t, raw.size);
}

const char *onnx_copy_text(arena *memory, byte_span bytes) {
  size_t zeros = 0;
  for (size_t i = 0; i < bytes.size; i++) zeros += bytes.data[i] == 0;
  char *copy = arena_alloc(memory, bytes.size + zeros + 1, 1), *next = copy;
  for (size_t i = 0; copy && i < bytes.size; i++) {
    /* C0 is never valid in a file, and must not pass for the start of a U+0000. */
    *next = (char)(bytes.data[i] == 0xC0 ? 0xC1 : bytes.data[i]);
    next += bytes.data[i] ? 1 : utf8_put(0, next);
  }
  return copy;
}

static weft_status decode_strings(const tensor_proto *t, arena *memory, const char **out_strings) {
  protobuf_reader reader = {t->message};
  byte_span bytes;
  for (int64_t i = 0; i < t->count && protobuf_next_bytes(&reader, TENSOR_STRING_DATA, &bytes);
       i++) {
    TRY_ALLOC(out_strings[i] = onnx_copy_text(memory, bytes));
    if (utf8_check(out_strings[i], i) != WEFT_OK) return WEFT_DATA_ERROR;
  }
  return reader.status;
}

weft_status tensor_proto_decode(const tensor_proto *t, arena *memory, void *out_data) {
  if (t->type == WEFT_STRING) return decode_strings(t, memory, out_data);
  uint8_t *out = out_data;
  if (t->bytes == 0) return WEFT_OK;
  if (t->raw) {
    memcpy(out, t->raw, t->bytes);
  } else if (t->external) {
    return error_set(WEFT_NOT_SUPPORTED_ERROR, "the data is in another file, '%.*s'",
                     SPAN_TEXT(t->location));
  } else {
    protobuf_numbers numbers = tensor_proto_typed_numbers(t);
    size_t width = type_bytes(t->type, 1);
    uint64_t bits;
    for (size_t at = 0; at < t->bytes && protobuf_next_number(&numbers, &bits); at += width) {
      memcpy(out + at, &bits, width);
    }
  }
  if (t->type == WEFT_BOOL) {
    for (size_t i = 0; i < t->bytes; i++) out[i] = out[i] != 0;
  }
  return WEFT_OK;
}
