/* Reading ONNX models. */
#ifndef WEFT_FORMATS_ONNX_ONNX_H
#define WEFT_FORMATS_ONNX_ONNX_H

#include "formats/onnx/model_proto.h"
#include "formats/source.h"

/* Imports the model into the empty graph `g`. Unsupported operators are listed all at once, in a
 * WEFT_NOT_SUPPORTED_ERROR. */
weft_status onnx_read(graph *g, const model_source *source);

/* An input or output as the file declares it. */
typedef struct {
  const char *name;
  const char *type;  /* such as "float32", "string" or "sequence of float32" */
  const char *shape; /* such as "[batch, 3, ?]", or "" if it has none */
} onnx_port_summary;

typedef struct {
  const char *domain, *name; /* the default domain is "ai.onnx" */
  int count;                 /* with nested graphs, and with the model's functions expanded */
  bool supported;
} onnx_operator_summary;

typedef struct {
  int opset; /* of the default domain; 0 if it has none */
  int input_count, output_count, operator_count;
  onnx_port_summary *inputs, *outputs; /* without the inputs that have initializers */
  onnx_operator_summary *operators;    /* in order of first use */
  int64_t parameters;                  /* the elements of all stored tensors */
} onnx_summary;

/* Describes a model without importing it, so it works where onnx_read refuses. All that it gives
 * lies in `memory`. */
weft_status onnx_summarize(const uint8_t *data, size_t size, arena *memory,
                           onnx_summary *out_summary);

/* The same for one input or output. */
weft_status onnx_summarize_port(arena *memory, const value_info_proto *info,
                                onnx_port_summary *out_value);

/* Gives `files` its `onnx_graph`, also without importing it. A node that is unsupported has no row,
 * and a tensor that cannot be read has no constant. */
weft_status onnx_outline(graph *g, source_files *files);

#endif
