#include "api/session/description.h"

#include <stdlib.h>
#include <string.h>

#include "api/describe.h"
#include "api/model_handle.h"
#include "formats/onnx/fields.h"
#include "formats/onnx/model_proto.h"
#include "formats/onnx/tensor_proto.h"

/* ---- Metadata ---- */

static void read_listed_metadata(const graph *g, arena *memory, weft_session_metadata *out) {
  weft_setting *custom = ARENA_NEW(memory, weft_setting, g->metadata.count);
  *out = (weft_session_metadata){"", "", "", g->name, "", 0, custom};
  const char *version = "";
  const struct {
    const char *key, **field;
  } fields[] = {{"producer_name", &out->producer_name},
                {"domain", &out->domain},
                {"description", &out->description},
                {"graph_description", &out->graph_description},
                {"model_version", &version}};
  for (int i = 0; custom && i < g->metadata.count; i++) {
    const metadata_entry *entry = &g->metadata.items[i];
    if (!entry->is_field) custom[out->custom_count++] = (weft_setting){entry->key, entry->text};
    for (int k = 0; entry->is_field && k < COUNT_OF(fields); k++) {
      if (!strcmp(fields[k].key, entry->key)) *fields[k].field = entry->text;
    }
  }
  out->version = strtoll(version, NULL, 10);
}

static const char *read_text(arena *memory, byte_span message, uint32_t field) {
  const byte_span found = protobuf_find(message, field).bytes;
  return found.size ? arena_string(memory, (const char *)found.data, found.size) : "";
}

static weft_status read_onnx_metadata(byte_span file, arena *memory, weft_session_metadata *out) {
  const byte_span body = protobuf_find(file, MODEL_GRAPH).bytes;
  weft_setting *custom = ARENA_NEW(memory, weft_setting, protobuf_count(file, MODEL_METADATA));
  const protobuf_field version = protobuf_find(file, MODEL_VERSION);
  *out = (weft_session_metadata){read_text(memory, file, MODEL_PRODUCER_NAME),
                                 read_text(memory, file, MODEL_DOMAIN),
                                 read_text(memory, file, MODEL_DOC_STRING),
                                 read_text(memory, body, GRAPH_NAME),
                                 read_text(memory, body, GRAPH_DOC_STRING),
                                 version.number ? (int64_t)version.bits : INT64_MAX,
                                 custom};
  map seen = {0};
  bool fits = true;
  protobuf_reader reader = {file};
  for (byte_span pair; fits && protobuf_next_bytes(&reader, MODEL_METADATA, &pair);) {
    const weft_setting entry = {read_text(memory, pair, ENTRY_KEY),
                                read_text(memory, pair, ENTRY_VALUE)};
    if (memory->exhausted) break;
    /* The last of a key's entries counts. */
    weft_setting *place = map_get(&seen, entry.key, strlen(entry.key));
    if (!place) place = &custom[out->custom_count++];
    *place = entry;
    fits = map_put(&seen, entry.key, strlen(entry.key), place);
  }
  map_free(&seen);
  TRY_ALLOC(fits && !memory->exhausted);
  return WEFT_OK;
}

/* ---- Ports ---- */

typedef struct {
  arena *memory;
  const weft_model_options *options;
  map input_names;   /* of dimensions */
  bool has_defaults; /* then a size that seems fixed may follow one of them */
} port_reader;

static int64_t declared_size(const port_reader *reader, const type_proto *declared, int axis) {
  if (declared->sizes[axis] >= 0) return declared->sizes[axis];
  const char *name = declared->names[axis];
  if (!map_get(&reader->input_names, name, strlen(name))) return -1;
  for (size_t i = reader->options->dim_count; i-- > 0;) {
    if (!strcmp(reader->options->dims[i].name, name)) return reader->options->dims[i].size;
  }
  return -1;
}

/* A name that the importer made up, or an expression, would mean nothing to a client. */
static const char *inferred_name(const port_reader *reader, const char *name) {
  return name && map_get(&reader->input_names, name, strlen(name)) ? name : "";
}

/* Merges what the file declares into what was inferred. Where they conflict, neither counts. */
static void merge_shape(const port_reader *reader, const type_proto *declared, bool is_output,
                        weft_value_info *info) {
  const weft_value_info inferred = *info;
  const bool is_declared =
      declared->rank >= 0 && info->kind != WEFT_VALUE_MAP && info->kind != WEFT_VALUE_MAP_SEQUENCE;
  if (is_declared)
    info->rank = inferred.rank < 0 || inferred.rank == declared->rank ? declared->rank : -1;
  int64_t *shape = ARENA_NEW(reader->memory, int64_t, info->rank < 0 ? 0 : info->rank);
  const char **names = ARENA_NEW(reader->memory, const char *, info->rank < 0 ? 0 : info->rank);
  for (int axis = 0; shape && names && axis < info->rank; axis++) {
    const int64_t found = inferred.rank < 0 ? -1 : inferred.shape[axis];
    const int64_t stated = is_declared ? declared_size(reader, declared, axis) : -1;
    const char *name = is_declared ? declared->names[axis] : "";
    if (stated >= 0) {
      shape[axis] = found < 0 || found == stated ? stated : -1;
    } else {
      shape[axis] = is_output && reader->has_defaults && *name ? -1 : found;
    }
    if (!*name && inferred.rank >= 0) name = inferred_name(reader, inferred.dim_names[axis]);
    names[axis] = shape[axis] < 0 ? name : NULL;
  }
  info->shape = shape;
  info->dim_names = names;
}

static weft_status note_names(port_reader *reader, const graph_proto *body) {
  for (int i = 0; i < body->input_count; i++) {
    const type_proto *type = &body->inputs[i].type;
    for (int axis = 0; axis < type->rank; axis++) {
      const char *name = type->names[axis];
      if (*name) TRY_ALLOC(map_put(&reader->input_names, name, strlen(name), reader));
    }
  }
  return WEFT_OK;
}

static weft_status merge_ports(port_reader *reader, const graph_proto *body,
                               session_description *d) {
  TRY(note_names(reader, body));
  weft_value_info *inputs = ARENA_NEW(reader->memory, weft_value_info, body->input_count);
  TRY_ALLOC(inputs);
  size_t next = 0;
  for (int i = 0; i < body->input_count; i++) {
    const value_info_proto *input = &body->inputs[i];
    weft_value_info info = {input->name, .rank = -1};
    if (next < d->input_count && !strcmp(d->inputs[next].name, input->name)) {
      inputs[next] = d->inputs[next];
      merge_shape(reader, &input->type, false, &inputs[next++]);
    } else if (reader->has_defaults &&
               onnx_type_from_code(input->type.element, &info.type) == WEFT_OK) {
      merge_shape(reader, &input->type, false, &info);
      inputs[d->input_count + d->default_count++] = info;
    }
  }
  d->inputs = inputs;
  for (size_t i = 0; i < d->output_count; i++) {
    merge_shape(reader, &body->outputs[i].type, true, &d->outputs[i]);
  }
  TRY_ALLOC(!reader->memory->exhausted);
  return WEFT_OK;
}

static weft_status list_unread(const graph_proto *body, arena *memory, session_description *d) {
  TRY_ALLOC(d->unread = ARENA_NEW(memory, const char *, d->input_count));
  map read = {0};
  bool fits = true;
  for (int i = 0; i < body->output_count; i++) {
    fits &= map_put(&read, body->outputs[i].name, strlen(body->outputs[i].name), d);
  }
  for (int i = 0; i < body->node_count; i++) {
    const name_list *names = &body->nodes[i]->reads;
    for (int k = 0; k < names->count; k++) {
      fits &= map_put(&read, names->items[k], strlen(names->items[k]), d);
    }
  }
  for (const weft_value_info *input = d->inputs; input < d->inputs + d->input_count; input++) {
    if (input->kind == WEFT_VALUE_TENSOR && !map_get(&read, input->name, strlen(input->name))) {
      d->unread[d->unread_count++] = input->name;
    }
  }
  map_free(&read);
  TRY_ALLOC(fits);
  return WEFT_OK;
}

bool description_is_unread(const session_description *description, const char *name) {
  for (size_t i = 0; i < description->unread_count; i++) {
    if (!strcmp(description->unread[i], name)) return true;
  }
  return false;
}

weft_status description_of_graph(graph *g, const source_files *files,
                                 const weft_model_options *options,
                                 session_description *out_description) {
  session_description *d = out_description;
  *d = (session_description){api_describe_ports(g, g->inputs.items, g->inputs.count),
                             api_describe_ports(g, g->outputs.items, g->outputs.count),
                             (size_t)(g->inputs.count - g->second_inputs), 0,
                             (size_t)(g->outputs.count - g->second_outputs)};
  if (!files->onnx_graph) read_listed_metadata(g, g->memory, &d->metadata);
  TRY(graph_take_status(g));
  if (!files->onnx_graph) return WEFT_OK;
  TRY(read_onnx_metadata((byte_span){files->model->data, files->model->size}, g->memory,
                         &d->metadata));
  TRY(list_unread(files->onnx_graph, g->memory, d));
  port_reader reader = {g->memory, options, .has_defaults = g->default_count > 0};
  const weft_status status = merge_ports(&reader, files->onnx_graph, d);
  map_free(&reader.input_names);
  return status;
}

weft_status description_of_model(const weft_model *model, arena *memory,
                                 session_description *out_description) {
  *out_description = (session_description){
      (weft_value_info *)weft_model_input(model, 0), (weft_value_info *)weft_model_output(model, 0),
      weft_model_input_count(model), 0, weft_model_output_count(model)};
  read_listed_metadata(model_plan(model)->graph, memory, &out_description->metadata);
  TRY_ALLOC(!memory->exhausted);
  return WEFT_OK;
}
