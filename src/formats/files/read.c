#include "formats/files/read.h"

#include <string.h>

#include "formats/mistaken.h"
#include "formats/onnx/onnx.h"
#include "formats/webnn/webnn.h"

/* ---- ONNX ---- */

/* Protobuf has no signature, but writers emit fields in order, and so begin with ir_version (a
 * small number) or, lacking that, with producer_name or the graph. */
static bool recognize_onnx(const uint8_t *data, size_t size) {
  enum { IR_VERSION = 0x08, PRODUCER_NAME = 0x12, GRAPH = 0x3a, OPSET_IMPORT = 0x42 };
  if (size == 0 || mistaken_file_is_known(data, size)) return false;
  if (data[0] == IR_VERSION || data[0] == PRODUCER_NAME) return true;
  /* These two tags are also the letters ':' and 'B', so the message's first tag must follow. */
  enum { NODE_OR_DOMAIN = 0x0a, VERSION = 0x10, LONGEST_PREFIX = 7 };
  size_t prefix = size < LONGEST_PREFIX ? size : LONGEST_PREFIX;
  return (data[0] == GRAPH || data[0] == OPSET_IMPORT) &&
         (memchr(data, NODE_OR_DOMAIN, prefix) || memchr(data, VERSION, prefix));
}

static const weft_declared_value *declare_ports(arena *memory, const onnx_port_summary *ports,
                                                int count) {
  weft_declared_value *values = ARENA_NEW(memory, weft_declared_value, count);
  for (int i = 0; values && i < count; i++) {
    values[i] = (weft_declared_value){ports[i].name, ports[i].type, ports[i].shape};
  }
  return values;
}

static weft_status summarize_onnx(const model_source *source, arena *memory, weft_summary *out) {
  onnx_summary found;
  TRY(onnx_summarize(source->data, source->size, memory, &found));
  weft_operator_count *operators = ARENA_NEW(memory, weft_operator_count, found.operator_count);
  for (int i = 0; operators && i < found.operator_count; i++) {
    const onnx_operator_summary *op = &found.operators[i];
    bool plain = strcmp(op->domain, "ai.onnx") == 0;
    const char *name = plain ? op->name : arena_format(memory, "%s.%s", op->domain, op->name);
    operators[i] = (weft_operator_count){name, op->count, op->supported};
  }
  *out = (weft_summary){
      .format = arena_format(memory, "ONNX, opset %d", found.opset),
      .inputs = declare_ports(memory, found.inputs, found.input_count),
      .outputs = declare_ports(memory, found.outputs, found.output_count),
      .input_count = found.input_count,
      .output_count = found.output_count,
      .operators = operators,
      .operator_count = found.operator_count,
      .parameters = found.parameters,
  };
  return memory->exhausted ? WEFT_OUT_OF_MEMORY_ERROR : WEFT_OK;
}

/* ---- Choosing the format ---- */

typedef struct {
  const char *left_out; /* its name, if this build cannot read it */
  bool (*recognize)(const uint8_t *data, size_t size);
  weft_status (*read)(graph *g, const model_source *source);
  weft_status (*summarize)(const model_source *source, arena *memory, weft_summary *out_summary);
} model_format;

static const model_format FORMATS[] = {
#if defined(WEFT_WITHOUT_WEBNN_FILES)
    {"a WebNN graph (.webnn or GraphJson)", webnn_recognize},
#else
    {NULL, webnn_recognize, webnn_read, webnn_summarize},
#endif
    {NULL, recognize_onnx, onnx_read, summarize_onnx},
};

static weft_status find_format(const model_source *source, const model_format **out_format) {
  for (int i = 0; i < COUNT_OF(FORMATS); i++) {
    *out_format = &FORMATS[i];
    if (!FORMATS[i].recognize(source->data, source->size)) continue;
    if (!FORMATS[i].left_out) return WEFT_OK;
    return error_set(WEFT_NOT_SUPPORTED_ERROR,
                     "found %s, a format that this build of weftnn leaves out; convert it to ONNX",
                     FORMATS[i].left_out);
  }
  return mistaken_file_error(source->data, source->size, "an ONNX model or a WebNN graph");
}

weft_status source_read(graph *g, source_files *files, const weft_model_options *options) {
  const source_file *file = files->model;
  const model_source source = {file->data, file->size, file->storage, file->path, options, files};
  const model_format *format;
  weft_status status = find_format(&source, &format);
  if (status == WEFT_OK) status = format->read(g, &source);
  return file->path ? error_context(status, "%s", file->path) : status;
}

weft_status source_summarize(const char *path, arena *memory, weft_summary *out_summary) {
  mapped_file file;
  TRY(mapped_file_open(path, &file));
  weft_model_options options = WEFT_MODEL_OPTIONS_INIT;
  model_source source = {file.data, file.size, NULL, path, &options};
  const model_format *format;
  weft_status status = find_format(&source, &format);
  if (status == WEFT_OK) status = format->summarize(&source, memory, out_summary);
  mapped_file_close(&file);
  return error_context(status, "%s", path);
}
