#include "formats/onnx/protobuf.h"

#include <string.h>

bool span_equals(byte_span span, const char *string) {
  return span.size == strlen(string) && (span.size == 0 || !memcmp(span.data, string, span.size));
}

static weft_status take_bytes(byte_span *rest, uint64_t size, byte_span *out_bytes) {
  if (size > rest->size) {
    return error_set(WEFT_DATA_ERROR,
                     "the data is cut off or damaged: a field needs %llu bytes, and %zu remain",
                     (unsigned long long)size, rest->size);
  }
  *out_bytes = (byte_span){rest->data, size};
  *rest = (byte_span){rest->data + size, rest->size - size};
  return WEFT_OK;
}

static weft_status take_varint(byte_span *rest, uint64_t *out_bits) {
  *out_bits = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    if (rest->size == 0) return take_bytes(rest, 1, &(byte_span){0});
    const uint8_t byte = *rest->data++;
    rest->size--;
    *out_bits |= (uint64_t)(byte & 0x7F) << shift;
    if (byte < 0x80) return WEFT_OK;
  }
  return error_set(WEFT_DATA_ERROR, "the data is damaged: a number is longer than 10 bytes");
}

static weft_status take_number(byte_span *rest, wire_type wire, uint64_t *out_bits) {
  if (wire == WIRE_VARINT) return take_varint(rest, out_bits);
  byte_span bytes;
  TRY(take_bytes(rest, wire == WIRE_FIXED32 ? 4 : 8, &bytes));
  *out_bits = 0;
  for (size_t i = 0; i < bytes.size; i++) *out_bits |= (uint64_t)bytes.data[i] << (8 * i);
  return WEFT_OK;
}

static weft_status take_field(byte_span *rest, protobuf_field *out_field) {
  uint64_t tag;
  TRY(take_varint(rest, &tag));
  wire_type wire = (wire_type)(tag & 7);
  bool numeric = wire == WIRE_VARINT || wire == WIRE_FIXED32 || wire == WIRE_FIXED64;
  if (tag < 8 || tag > UINT32_MAX || !(numeric || wire == WIRE_BYTES)) {
    return error_set(WEFT_DATA_ERROR, "the data is damaged: 0x%llx is not a protobuf tag",
                     (unsigned long long)tag);
  }
  *out_field = (protobuf_field){.number = (uint32_t)(tag >> 3), .wire = wire};
  if (numeric) return take_number(rest, wire, &out_field->bits);
  uint64_t size;
  TRY(take_varint(rest, &size));
  return take_bytes(rest, size, &out_field->bytes);
}

bool protobuf_next(protobuf_reader *reader, protobuf_field *out_field) {
  if (reader->status != WEFT_OK || reader->rest.size == 0) return false;
  reader->status = take_field(&reader->rest, out_field);
  return reader->status == WEFT_OK;
}

bool protobuf_next_bytes(protobuf_reader *reader, uint32_t number, byte_span *out_bytes) {
  for (protobuf_field field; protobuf_next(reader, &field);) {
    if (field.number != number) continue;
    *out_bytes = field.bytes;
    return true;
  }
  return false;
}

weft_status protobuf_check(byte_span message) {
  protobuf_reader reader = {message};
  for (protobuf_field field; protobuf_next(&reader, &field);) continue;
  return reader.status;
}

protobuf_field protobuf_find(byte_span message, uint32_t number) {
  protobuf_reader reader = {message};
  protobuf_field found = {0};
  for (protobuf_field field; protobuf_next(&reader, &field);) {
    if (field.number == number) found = field;
  }
  return found;
}

size_t protobuf_count(byte_span message, uint32_t number) {
  protobuf_reader reader = {message};
  size_t count = 0;
  for (protobuf_field field; protobuf_next(&reader, &field);) count += field.number == number;
  return count;
}

bool protobuf_next_number(protobuf_numbers *numbers, uint64_t *out_bits) {
  while (numbers->packed.size == 0) {
    protobuf_field field;
    if (!protobuf_next(&numbers->fields, &field)) return false;
    if (field.number != numbers->number) continue;
    if (field.wire == numbers->wire) {
      *out_bits = field.bits;
      return true;
    }
    numbers->packed = field.bytes;
  }
  numbers->fields.status = take_number(&numbers->packed, numbers->wire, out_bits);
  return numbers->fields.status == WEFT_OK;
}

weft_status protobuf_count_numbers(protobuf_numbers numbers, size_t *out_count) {
  *out_count = 0;
  for (uint64_t bits; protobuf_next_number(&numbers, &bits);) ++*out_count;
  return numbers.fields.status;
}

float protobuf_float(uint64_t bits) {
  uint32_t low = (uint32_t)bits;
  float x;
  memcpy(&x, &low, sizeof x);
  return x;
}
