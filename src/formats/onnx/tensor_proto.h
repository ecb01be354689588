/* ONNX's element types, and its TensorProto message as typed data. */
#ifndef WEFT_FORMATS_ONNX_TENSOR_PROTO_H
#define WEFT_FORMATS_ONNX_TENSOR_PROTO_H

#include "base/arena.h"
#include "formats/onnx/protobuf.h"
#include "graph/tensor.h"

/* The type for a TensorProto.DataType. One that the engine lacks is refused by name. */
weft_status onnx_type_from_code(int64_t code, data_type *out_type);

/* "float32", "string", "float8e4m3fn" and so on; "unknown" for a code that ONNX does not define. */
const char *onnx_type_code_name(int64_t code);

/* It points into the message. */
typedef struct {
  byte_span message, name;
  data_type type;
  int rank;
  int64_t shape[MAX_RANK];
  int64_t count;
  size_t bytes;       /* of the decoded elements */
  const uint8_t *raw; /* the elements in place, maybe unaligned; NULL if they need decoding */
  /* External data lies in the file `location`, from `offset`. Point `raw` at it before decoding. */
  bool external;
  byte_span location;
  uint64_t offset;
} tensor_proto;

/* Also checks that the message holds as many elements as its shape calls for. */
weft_status tensor_proto_parse(byte_span message, tensor_proto *out_tensor);

/* The typed field that holds the elements. Each number is one element's bits, or two nibbles. */
protobuf_numbers tensor_proto_typed_numbers(const tensor_proto *t);

/* Writes `t->bytes` bytes, and the text of strings into `memory`. Fails for external data that has
 * not been found. */
weft_status tensor_proto_decode(const tensor_proto *t, arena *memory, void *out_data);

/* A file's string in the form of graph/strings.h, but not yet checked. NULL if memory ran out. */
const char *onnx_copy_text(arena *memory, byte_span bytes);

/* Reads the repeated field `field_number` of a message as a shape of up to MAX_RANK sizes. */
weft_status tensor_proto_read_shape(byte_span message, uint32_t field_number, int *out_rank,
                                    int64_t *out_shape);

#endif
