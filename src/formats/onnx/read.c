/* The model as a whole: its inputs, outputs and metadata. */
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "formats/onnx/fields.h"
#include "formats/onnx/onnx.h"
#include "formats/onnx/operator_table.h"
#include "formats/onnx/ports.h"
#include "formats/onnx/stored_tensor.h"
#include "formats/onnx/walk.h"

/* WebNN's limit on a size. It also lets a slice that ends at INT32_MAX be seen to take all. */
enum { MAX_DYNAMIC_SIZE = INT32_MAX };

/* Before this version every initializer had to be listed as an input, so none was meant as one. */
enum { FIRST_IR_WITH_DEFAULTS = 4 };

typedef struct {
  onnx_scope scope;
  const weft_model_options *options;
  uint64_t ir_version;
  bool ignores_unknown_dims;
  map dim_names;
  text dim_listing; /* ", batch, sequence" */
} model_reader;

static bool add_metadata(graph *g, byte_span key, byte_span entry, bool is_field) {
  if (key.size == 0) return true;
  metadata_entry added = {
      arena_string(g->memory, (const char *)key.data, key.size),
      entry.size ? arena_string(g->memory, (const char *)entry.data, entry.size) : "", is_field};
  return added.key && added.text && VECTOR_PUSH(&g->metadata, added);
}

static weft_status read_metadata(graph *g, byte_span file) {
  static const struct {
    const char *key;
    uint32_t number;
    bool in_graph;
  } strings[] = {{"producer_name", MODEL_PRODUCER_NAME},
                 {"producer_version", MODEL_PRODUCER_VERSION},
                 {"domain", MODEL_DOMAIN},
                 {"description", MODEL_DOC_STRING},
                 {"graph_description", GRAPH_DOC_STRING, true}};
  const byte_span body = protobuf_find(file, MODEL_GRAPH).bytes;
  for (int i = 0; i < COUNT_OF(strings); i++) {
    byte_span key = {(const uint8_t *)strings[i].key, strlen(strings[i].key)};
    byte_span entry = protobuf_find(strings[i].in_graph ? body : file, strings[i].number).bytes;
    if (entry.size) TRY_ALLOC(add_metadata(g, key, entry, true));
  }
  int64_t version = (int64_t)protobuf_find(file, MODEL_VERSION).bits;
  if (version != 0) {
    metadata_entry entry = {"model_version", arena_format(g->memory, "%" PRId64, version), true};
    TRY_ALLOC(entry.text && VECTOR_PUSH(&g->metadata, entry));
  }
  protobuf_reader reader = {file};
  for (byte_span pair; protobuf_next_bytes(&reader, MODEL_METADATA, &pair);) {
    TRY_ALLOC(add_metadata(g, protobuf_find(pair, ENTRY_KEY).bytes,
                           protobuf_find(pair, ENTRY_VALUE).bytes, false));
  }
  return WEFT_OK;
}

/* Exporters write these for sizes that have nothing to do with each other. */
static bool names_nothing(const char *name) {
  static const char *const placeholders[] = {"", "?", "*", "-1", "None", "unknown", "dynamic"};
  for (int i = 0; i < COUNT_OF(placeholders); i++) {
    if (!strcmp(name, placeholders[i])) return true;
  }
  return false;
}

static weft_status read_dim(model_reader *reader, const value_info_proto *input, int axis,
                            dim *out_size) {
  graph *g = reader->scope.graph;
  *out_size = dim_from_int(input->type.sizes[axis]);
  if (input->type.sizes[axis] >= 0) return WEFT_OK;
  const char *name = input->type.names[axis];
  if (names_nothing(name)) TRY_ALLOC(name = arena_format(g->memory, "%s_dim%d", input->name, axis));
  if (!map_get(&reader->dim_names, name, strlen(name))) {
    TRY_ALLOC(map_put(&reader->dim_names, name, strlen(name), reader));
    text_format(&reader->dim_listing, ", %s", name);
  }
  for (size_t i = reader->options->dim_count; i-- > 0;) {
    const weft_dim_override *fixed = &reader->options->dims[i];
    const char *denotation = input->type.denotations[axis];
    if (*denotation && !strcasecmp(fixed->name, denotation)) {
      TRY_ALLOC(map_put(&reader->dim_names, fixed->name, strlen(fixed->name), reader));
    } else if (strcmp(fixed->name, name) != 0) {
      continue;
    }
    *out_size = fixed->size;
    if (fixed->size >= 0 && fixed->size <= MAX_DYNAMIC_SIZE) return WEFT_OK;
    return error_set(WEFT_TYPE_ERROR, "dimension '%s' is set to %" PRId64 ", expected 0 to %d",
                     name, fixed->size, MAX_DYNAMIC_SIZE);
  }
  const int split = g->name_splits ? g->name_splits[g->inputs.count * MAX_RANK + axis] : 0;
  if (split != 0) TRY_ALLOC(name = arena_format(g->memory, "%s#%d", name, split + 1));
  *out_size = dim_symbol(g->dims, name, 0, MAX_DYNAMIC_SIZE);
  return WEFT_OK;
}

static weft_status read_input(model_reader *reader, const value_info_proto *input) {
  graph *g = reader->scope.graph;
  const type_proto *declared = &input->type;
  if (declared->sequence || declared->optional || declared->key || declared->other) {
    return onnx_begin_input(g, input);
  }
  if (declared->rank > MAX_RANK) {
    return error_set(WEFT_NOT_SUPPORTED_ERROR, "its rank is %d, above the limit of %d",
                     declared->rank, MAX_RANK);
  }
  data_type type;
  TRY(onnx_type_from_code(declared->element, &type));
  dim shape[MAX_RANK];
  for (int axis = 0; axis < declared->rank; axis++) {
    TRY(read_dim(reader, input, axis, &shape[axis]));
  }
  value *v = graph_input(g, input->name, type, declared->rank, shape);
  onnx_bind(&reader->scope, input->name, (onnx_item){v});
  if (!graph_failed(g)) g->inputs.items[g->inputs.count - 1].axis_names = declared->names;
  return graph_take_status(g);
}

static bool is_freed(const weft_model_options *options, const char *name) {
  for (size_t i = 0; i < options->free_input_count; i++) {
    if (!strcmp(options->free_inputs[i], name)) return true;
  }
  return false;
}

static bool has_input(const graph_proto *body, const char *name) {
  for (int i = 0; i < body->input_count; i++) {
    if (!strcmp(body->inputs[i].name, name)) return true;
  }
  return false;
}

static weft_status check_options(const model_reader *reader, const graph_proto *body) {
  const weft_model_options *options = reader->options;
  TRY_ALLOC(!reader->dim_listing.exhausted);
  for (size_t i = 0; i < options->dim_count && !reader->ignores_unknown_dims; i++) {
    const char *name = options->dims[i].name;
    if (map_get(&reader->dim_names, name, strlen(name))) continue;
    return error_set(WEFT_TYPE_ERROR, "the model has no dynamic dimension '%s'; it has %s", name,
                     reader->dim_names.count ? text_string(&reader->dim_listing) + 2 : "none");
  }
  for (size_t i = 0; i < options->free_input_count; i++) {
    if (has_input(body, options->free_inputs[i])) continue;
    return error_set(WEFT_TYPE_ERROR, "'%s' cannot be freed, as it is not an input of the model",
                     options->free_inputs[i]);
  }
  return WEFT_OK;
}

static weft_status read_graph(model_reader *reader, const graph_proto *body) {
  graph *g = reader->scope.graph;
  g->name = body->name;
  g->names_are_hints = true;
  onnx_bind_initializers(&reader->scope, body);
  for (int i = 0; i < body->input_count; i++) {
    const value_info_proto *input = &body->inputs[i];
    if (input->has_default && !is_freed(reader->options, input->name)) {
      g->default_count += reader->ir_version >= FIRST_IR_WITH_DEFAULTS;
      continue;
    }
    TRY(error_context(read_input(reader, input), "input '%s'", input->name));
  }
  onnx_finish_inputs(&reader->scope);
  TRY(check_options(reader, body));
  TRY(onnx_import_nodes(&reader->scope, body));
  return onnx_add_outputs(&reader->scope, body);
}

weft_status onnx_read(graph *g, const model_source *source) {
  byte_span file = {source->data, source->size};
  /* The parsed model lives as long as the graph, which takes its labels and deferred parts. */
  model_proto *model = ARENA_NEW(g->memory, model_proto, 1);
  operator_use *uses;
  TRY_ALLOC(model);
  TRY(model_proto_parse(file, g->memory, model));
  TRY(onnx_list_operators(model, g->memory, &uses));
  TRY(onnx_refuse_unsupported(uses));
  TRY(read_metadata(g, file));
  TRY(stored_tensors_load(g, source, model));
  model_reader reader = {{g, model}, source->options, protobuf_find(file, MODEL_IR_VERSION).bits};
  if (source->files) {
    reader.ignores_unknown_dims = source->files->model->ignores_unknown_dims;
    source->files->onnx_graph = model->graph;
  }
  weft_status status = read_graph(&reader, model->graph);
  onnx_scope_free(&reader.scope);
  map_free(&reader.dim_names);
  text_free(&reader.dim_listing);
  return status;
}
