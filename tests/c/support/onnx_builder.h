/* Small ONNX models, written from a test. Lists of names and of sizes are separated by spaces. */
#ifndef WEFT_TESTS_SUPPORT_ONNX_BUILDER_H
#define WEFT_TESTS_SUPPORT_ONNX_BUILDER_H

#include "formats/onnx_export/encode.h"

/* The fields of the graph. Start zeroed. */
typedef struct {
  text fields;
} onnx_builder;

/* `field` is GRAPH_INPUT or GRAPH_OUTPUT. A size is a number, a name, or "_" for neither. A NULL
 * `sizes` declares no rank. */
void build_port(onnx_builder *b, uint32_t field, const char *name, data_type type,
                const char *sizes);

/* `op_type` may begin with a domain and a dot. `attributes` end with a zeroed one, or are NULL. */
void build_node(onnx_builder *b, const char *op_type, const char *inputs, const char *outputs,
                const attribute_proto *attributes);

/* A vector of floats. With a `location`, its data is at the start of that file instead. */
void build_initializer(onnx_builder *b, const char *name, int64_t count, const float *data,
                       const char *location);

/* Frees the builder. The caller frees the model's bytes. */
text build_model(onnx_builder *b);

/* y = x * w + b, for x of [rows, 2]. w is [2, 3] and b [10, 20], and both have defaults. */
text affine_model(void);

#endif
