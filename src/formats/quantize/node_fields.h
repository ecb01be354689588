/* A node as it lies in the file, with no function expanded. If memory runs out, the arena is marked
 * as exhausted, and names are "" or missing. */
#ifndef WEFT_FORMATS_QUANTIZE_NODE_FIELDS_H
#define WEFT_FORMATS_QUANTIZE_NODE_FIELDS_H

#include "formats/onnx/model_proto.h"

typedef struct {
  byte_span message;
  const char *name, *op_type;
  bool is_standard; /* of ONNX's own domain */
  name_list inputs, outputs;
} node_fields;

node_fields node_fields_read(arena *memory, byte_span message);

/* A string of any message, or "". */
const char *read_name_field(arena *memory, byte_span message, uint32_t field);

/* An attribute that the node lacks is empty, 0 and 1 for these. */
byte_span node_fields_attribute(const node_fields *n, const char *name);
int64_t node_fields_int(const node_fields *n, const char *name);
bool node_factor_is_one(const node_fields *n, const char *name);

/* Whether it has one of these standard operators, each of which has a space on both sides. */
bool node_is_one_of(const node_fields *n, const char *operators);

#endif
