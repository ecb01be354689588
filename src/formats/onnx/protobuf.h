/* The protobuf wire format, read in place. A reader never leaves its span and never recurses. */
#ifndef WEFT_FORMATS_ONNX_PROTOBUF_H
#define WEFT_FORMATS_ONNX_PROTOBUF_H

#include "base/error.h"

typedef struct {
  const uint8_t *data;
  size_t size;
} byte_span;

/* For "%.*s": a span as text, cut to a length that suits a message. */
#define SPAN_TEXT(span) \
  (int)((span).size < 200 ? (span).size : 200), ((span).data ? (const char *)(span).data : "")

bool span_equals(byte_span span, const char *string);

typedef enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 } wire_type;

/* Whichever of `bits` and `bytes` the wire type does not give is zero. */
typedef struct {
  uint32_t number;
  wire_type wire;
  uint64_t bits;
  byte_span bytes;
} protobuf_field;

/* Start as `{message}`. */
typedef struct {
  byte_span rest;
  weft_status status; /* WEFT_DATA_ERROR, with the message set, once the bytes proved malformed */
} protobuf_reader;

/* False at the end of the message, or if it is malformed. */
bool protobuf_next(protobuf_reader *reader, protobuf_field *out_field);

/* The same for the next field with this number, which is a string or a message. */
bool protobuf_next_bytes(protobuf_reader *reader, uint32_t number, byte_span *out_bytes);

/* Fails unless the bytes are whole fields. It does not look inside them. */
weft_status protobuf_check(byte_span message);

/* The last field with this number, or a zeroed one. It stops at the first malformed byte, so
 * someone must also walk the message. */
protobuf_field protobuf_find(byte_span message, uint32_t number);

/* How many fields have this number. */
size_t protobuf_count(byte_span message, uint32_t number);

/* Walks a repeated numeric field, whether it is packed or not. Start as `{{message}, number,
 * wire}`, where `wire` is that of one element; a failure is left in `fields.status`. */
typedef struct {
  protobuf_reader fields;
  uint32_t number;
  wire_type wire;
  byte_span packed;
} protobuf_numbers;

bool protobuf_next_number(protobuf_numbers *numbers, uint64_t *out_bits);
weft_status protobuf_count_numbers(protobuf_numbers numbers, size_t *out_count);

/* The value of a `float` field. */
float protobuf_float(uint64_t bits);

#endif
