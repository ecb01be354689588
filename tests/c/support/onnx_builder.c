#include "support/onnx_builder.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WORD_SIZE = 64 };

static bool next_word(const char **list, char word[WORD_SIZE]) {
  const size_t length = strcspn(*list, " ");
  (void)snprintf(word, WORD_SIZE, "%.*s", (int)length, *list);
  *list += length + ((*list)[length] != '\0');
  return length > 0;
}

void build_port(onnx_builder *b, uint32_t field, const char *name, data_type type,
                const char *sizes) {
  text *out = &b->fields;
  const size_t port_start = encode_begin(out, field);
  encode_string(out, VALUE_INFO_NAME, name);
  const size_t type_start = encode_begin(out, VALUE_INFO_TYPE);
  const size_t tensor_start = encode_begin(out, TYPE_TENSOR);
  encode_int(out, TYPE_ELEMENT, onnx_type_code(type));
  if (sizes) {
    const size_t shape_start = encode_begin(out, TYPE_SHAPE);
    for (char word[WORD_SIZE]; next_word(&sizes, word);) {
      const size_t size_start = encode_begin(out, SHAPE_DIMENSION);
      if (*word >= '0' && *word <= '9') {
        encode_int(out, DIMENSION_VALUE, strtoll(word, NULL, 10));
      } else if (*word != '_') {
        encode_string(out, DIMENSION_NAME, word);
      }
      encode_end(out, size_start);
    }
    encode_end(out, shape_start);
  }
  encode_end(out, tensor_start);
  encode_end(out, type_start);
  encode_end(out, port_start);
}

void build_node(onnx_builder *b, const char *op_type, const char *inputs, const char *outputs,
                const attribute_proto *attributes) {
  text *out = &b->fields;
  const size_t start = encode_begin(out, GRAPH_NODE);
  const char *dot = strrchr(op_type, '.');
  encode_string(out, NODE_OP_TYPE, dot ? dot + 1 : op_type);
  char word[WORD_SIZE];
  if (dot) {
    (void)snprintf(word, sizeof word, "%.*s", (int)(dot - op_type), op_type);
    encode_string(out, NODE_DOMAIN, word);
  }
  while (next_word(&inputs, word)) encode_string(out, NODE_INPUT, word);
  while (next_word(&outputs, word)) encode_string(out, NODE_OUTPUT, word);
  for (; attributes && attributes->name; attributes++) {
    const size_t attribute_start = encode_begin(out, NODE_ATTRIBUTE);
    encode_attribute(out, attributes);
    encode_end(out, attribute_start);
  }
  encode_end(out, start);
}

void build_initializer(onnx_builder *b, const char *name, int64_t count, const float *data,
                       const char *location) {
  text *out = &b->fields;
  const size_t start = encode_begin(out, GRAPH_INITIALIZER), bytes = (size_t)count * sizeof *data;
  encode_tensor_header(out, name, WEFT_FLOAT32, INTS(count));
  if (location) {
    encode_location(out, location, 0, bytes);
  } else {
    encode_heading(out, TENSOR_RAW_DATA, bytes);
    text_append(out, (const char *)data, bytes);
  }
  encode_end(out, start);
}

text build_model(onnx_builder *b) {
  text out = {0};
  encode_int(&out, MODEL_IR_VERSION, 10);
  for (int microsoft = 0; microsoft < 2; microsoft++) {
    const size_t start = encode_begin(&out, MODEL_OPSET_IMPORT);
    encode_string(&out, OPSET_DOMAIN, microsoft ? "com.microsoft" : "");
    encode_int(&out, OPSET_VERSION, microsoft ? 1 : 24);
    encode_end(&out, start);
  }
  encode_heading(&out, MODEL_GRAPH, b->fields.length);
  text_append(&out, b->fields.bytes, b->fields.length);
  text_free(&b->fields);
  return out;
}

text affine_model(void) {
  onnx_builder b = {0};
  build_port(&b, GRAPH_INPUT, "w", WEFT_FLOAT32, "2");
  build_port(&b, GRAPH_INPUT, "x", WEFT_FLOAT32, "rows 2");
  build_port(&b, GRAPH_INPUT, "b", WEFT_FLOAT32, "2");
  build_port(&b, GRAPH_OUTPUT, "y", WEFT_FLOAT32, "rows 2");
  build_initializer(&b, "w", 2, (float[]){2, 3}, NULL);
  build_initializer(&b, "b", 2, (float[]){10, 20}, NULL);
  build_node(&b, "Mul", "x w", "product", NULL);
  build_node(&b, "Add", "product b", "y", NULL);
  return build_model(&b);
}
