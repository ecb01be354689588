/* The state that the parts of model_proto_parse share. */
#ifndef WEFT_FORMATS_ONNX_PARSER_H
#define WEFT_FORMATS_ONNX_PARSER_H

#include "formats/onnx/fields.h"
#include "formats/onnx/model_proto.h"

typedef struct {
  arena *memory;
  node_proto **last_node;
  stored_tensor **last_tensor;
  map functions; /* of byte_span, by domain, name and overload */
  int depth, calls;
  int64_t budget; /* in bytes, for expanding functions, whose calls can multiply without limit */
} model_parser;

/* Where a message lies: in the model itself, or in one call of a function. */
typedef struct parse_frame {
  model_parser *parser;
  const struct parse_frame *caller; /* NULL in the model itself, which renames nothing */
  byte_span call, function;
  const char *prefix; /* keeps this call's own names apart */
  map parameters;     /* the caller's name for each input and output */
  map opsets;         /* of int, by domain */
} parse_frame;

weft_status parse_string(model_parser *parser, byte_span bytes, const char **out_string);
weft_status parse_type(model_parser *parser, byte_span message, type_proto *out_type);

/* Adds a tensor to the model's list. */
weft_status parse_tensor(model_parser *parser, stored_tensor fields, stored_tensor **out_tensor);
weft_status parse_graph(const parse_frame *frame, byte_span message, graph_proto **out_graph);

/* Reads the attributes of the NodeProto `message`, with those that refer to a call's resolved. */
weft_status parse_attributes(const parse_frame *frame, byte_span message, node_proto *proto);

/* Takes `bytes` from the budget. */
weft_status parse_charge(model_parser *parser, size_t bytes);

#endif
