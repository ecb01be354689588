/* ONNX's files of one value: TensorProto, SequenceProto, MapProto and OptionalProto. */
#ifndef WEFT_FORMATS_TENSOR_FILE_VALUE_PROTO_H
#define WEFT_FORMATS_TENSOR_FILE_VALUE_PROTO_H

#include "base/arena.h"
#include "base/text.h"
#include "formats/onnx/protobuf.h"
#include "weftnn/value.h"

/* The messages cannot be told apart by content, so `info` says which to expect. The result lies in
 * `memory`, with maps in order of their keys. */
weft_status value_proto_read(byte_span message, const weft_value_info *info, arena *memory,
                             weft_value *out_value);

/* Appends the message for a sound value of the kind in `info`. */
void value_proto_write(const weft_value *given, const weft_value_info *info, text *out);

#endif
