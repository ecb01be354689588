/* Writing an ONNX model out again, field for field. Only the tensors change whose data lay in other
 * files or was replaced, so that the new file does not depend on the old ones; and the sizes of
 * inputs that were fixed at load. */
#include <string.h>

#include "formats/onnx/stored_tensor.h"
#include "formats/onnx_export/encode.h"
#include "formats/onnx_export/export.h"

typedef enum {
  MODEL,
  FUNCTION,
  GRAPH,
  NODE,
  ATTRIBUTE,
  SPARSE,
  INPUT,
  INPUT_TYPE,
  DENSE_TYPE,
  SHAPE,
  DIMENSION,
  TENSOR,
  INITIALIZER,
  SPARSE_INITIALIZER
} message_kind;

/* The fields through which a tensor or the size of an input can be reached. */
static const struct {
  uint8_t outer, field, inner;
} WAYS[] = {
    {MODEL, MODEL_GRAPH, GRAPH},
    {MODEL, MODEL_FUNCTION, FUNCTION},
    {FUNCTION, FUNCTION_NODE, NODE},
    {FUNCTION, FUNCTION_DEFAULT_ATTRIBUTE, ATTRIBUTE},
    {GRAPH, GRAPH_NODE, NODE},
    {GRAPH, GRAPH_INITIALIZER, INITIALIZER},
    {GRAPH, GRAPH_SPARSE_INITIALIZER, SPARSE_INITIALIZER},
    {GRAPH, GRAPH_INPUT, INPUT},
    {INPUT, VALUE_INFO_TYPE, INPUT_TYPE},
    {INPUT_TYPE, TYPE_TENSOR, DENSE_TYPE},
    {DENSE_TYPE, TYPE_SHAPE, SHAPE},
    {SHAPE, SHAPE_DIMENSION, DIMENSION},
    {NODE, NODE_ATTRIBUTE, ATTRIBUTE},
    {ATTRIBUTE, ATTRIBUTE_TENSOR, TENSOR},
    {ATTRIBUTE, ATTRIBUTE_GRAPH, GRAPH},
    {ATTRIBUTE, ATTRIBUTE_SPARSE_TENSOR, SPARSE},
    {SPARSE, SPARSE_VALUES, TENSOR},
    {SPARSE, SPARSE_INDICES, TENSOR},
};

/* A graph in a graph is three messages down. */
enum { MAX_MESSAGE_DEPTH = 3 * ONNX_MAX_DEPTH + 8 };

typedef struct {
  graph *graph;
  source_files files;
  text out;
  output_file *data_file; /* NULL if all the data goes in the model */
  const char *location;
  uint64_t offset;
  const value *input; /* the one that is being written, if the graph has it */
  int axis;
} rewriter;

static void write_tensor(rewriter *r, uint32_t field, const char *name, const tensor *t) {
  const size_t begun = encode_begin(&r->out, field), bytes = tensor_bytes(t);
  encode_tensor_header(&r->out, name, t->type, (int_list){t->rank, t->shape});
  if (t->type == WEFT_STRING) {
    encode_typed_data(&r->out, t->type, t->data, bytes);
  } else if (r->data_file && bytes >= LEAST_EXTERNAL_BYTES) {
    target_align(r->data_file, &r->offset, EXTERNAL_ALIGNMENT);
    encode_location(&r->out, r->location, r->offset, bytes);
    output_file_write(r->data_file, t->data, bytes);
    r->offset += bytes;
  } else {
    encode_heading(&r->out, TENSOR_RAW_DATA, bytes);
    text_append(&r->out, t->data, bytes);
  }
  encode_end(&r->out, begun);
}

/* A tensor that cannot be read is one that the model never uses, and stays as it is. */
static weft_status rewrite_tensor(rewriter *r, const protobuf_field *field, message_kind kind,
                                  bool *out_written) {
  const byte_span message =
      kind == SPARSE_INITIALIZER ? protobuf_find(field->bytes, SPARSE_VALUES).bytes : field->bytes;
  const char *name = onnx_copy_text(r->graph->memory, protobuf_find(message, TENSOR_NAME).bytes);
  TRY_ALLOC(name);
  const source_file *supplied = NULL;
  if (kind != TENSOR) TRY(source_files_find_supplied(&r->files, r->graph, name, true, &supplied));
  if (supplied) {
    tensor replacement = *supplied->shaped;
    replacement.data = (void *)supplied->data;
    write_tensor(r, GRAPH_INITIALIZER, name, &replacement);
    *out_written = true;
    return WEFT_OK;
  }
  tensor_proto t;
  if (kind == SPARSE_INITIALIZER || tensor_proto_parse(message, &t) != WEFT_OK) return WEFT_OK;
  if (t.external) {
    const weft_status status = stored_tensor_find_data(r->graph, &r->files, &t);
    if (status != WEFT_OK) return status == WEFT_OUT_OF_MEMORY_ERROR ? status : WEFT_OK;
  } else if (!t.raw || !r->data_file || kind != INITIALIZER) {
    return WEFT_OK;
  }
  const tensor found = tensor_dense(t.type, t.rank, t.shape, (void *)t.raw);
  write_tensor(r, field->number, name, &found);
  *out_written = true;
  return WEFT_OK;
}

static void find_input(rewriter *r, byte_span message) {
  const byte_span name = protobuf_find(message, VALUE_INFO_NAME).bytes;
  r->input = NULL;
  r->axis = 0;
  for (int i = 0; i < r->graph->inputs.count; i++) {
    const port *p = &r->graph->inputs.items[i];
    if (!p->form && !r->input && span_equals(name, p->name)) r->input = p->value;
  }
}

static bool rewrite_dimension(rewriter *r, byte_span message) {
  const int axis = r->axis++;
  if (!r->input || axis >= r->input->rank || !dim_is_static(r->input->shape[axis])) return false;
  const size_t begun = encode_begin(&r->out, SHAPE_DIMENSION);
  encode_int(&r->out, DIMENSION_VALUE, r->input->shape[axis]);
  const byte_span denotation = protobuf_find(message, DIMENSION_DENOTATION).bytes;
  if (denotation.size > 0) {
    encode_heading(&r->out, DIMENSION_DENOTATION, denotation.size);
    text_append(&r->out, (const char *)denotation.data, denotation.size);
  }
  encode_end(&r->out, begun);
  return true;
}

static weft_status rewrite_message(rewriter *r, byte_span message, message_kind kind, int depth);

static weft_status rewrite_field(rewriter *r, const protobuf_field *field, message_kind kind,
                                 int depth, bool *out_written) {
  if (kind == INPUT && (depth > 1 || r->graph->inputs.count == 0)) return WEFT_OK;
  if (kind == INPUT) find_input(r, field->bytes);
  if (kind == DIMENSION) *out_written = rewrite_dimension(r, field->bytes);
  if (kind >= TENSOR) TRY(rewrite_tensor(r, field, kind, out_written));
  if (*out_written || kind == TENSOR || kind == INITIALIZER) return WEFT_OK;
  const size_t begun = encode_begin(&r->out, field->number);
  TRY(rewrite_message(r, field->bytes, kind == SPARSE_INITIALIZER ? SPARSE : kind, depth + 1));
  encode_end(&r->out, begun);
  *out_written = true;
  return WEFT_OK;
}

/* What is malformed, or too deep, lies where the importer never looked. It is copied too. */
static weft_status rewrite_message(rewriter *r, byte_span message, message_kind kind, int depth) {
  protobuf_reader reader = {message};
  byte_span rest = message;
  for (protobuf_field field; depth < MAX_MESSAGE_DEPTH && protobuf_next(&reader, &field);
       rest = reader.rest) {
    bool written = false;
    for (int i = 0; field.wire == WIRE_BYTES && i < COUNT_OF(WAYS); i++) {
      if (WAYS[i].outer != kind || WAYS[i].field != field.number) continue;
      TRY(rewrite_field(r, &field, WAYS[i].inner, depth, &written));
    }
    if (!written) text_append(&r->out, (const char *)rest.data, rest.size - reader.rest.size);
  }
  if (rest.size > 0) text_append(&r->out, (const char *)rest.data, rest.size);
  return WEFT_OK;
}

weft_status onnx_rewrite(model_target *target) {
  rewriter r = {target->graph, {.earlier = target->source}};
  TRY(source_files_reopen_model(&r.files, r.graph));
  const source_file *model = r.files.model;
  if (target->data_name || target->options->external_data ||
      source_files_bytes(target->source) > MAX_GRAPH_BYTES) {
    TRY(target_add_data_file(target, &r.data_file, &r.location));
  }
  weft_status status = rewrite_message(&r, (byte_span){model->data, model->size}, MODEL, 0);
  if (status == WEFT_OK) status = target_write_text(&target->files.files[0], &r.out);
  text_free(&r.out);
  return status;
}
