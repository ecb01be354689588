/* The ModelProto. Everything but the weights is encoded in memory; those are copied straight from
 * where they lie. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/integer.h"
#include "formats/onnx_export/export.h"
#include "formats/onnx_export/writer.h"

static const value *through_identities(const value *v) {
  while (value_made_by(v, OP_IDENTITY)) v = v->producer->inputs.items[0];
  return v;
}

/* Ports take their names first. Stores the inputs' names, and gives the outputs'. */
static const char **name_ports(onnx_writer *w, const model_target *target,
                               const char **input_names) {
  graph *g = w->graph;
  for (int i = 0; i < g->inputs.count - g->second_inputs; i++) {
    const port *input = &g->inputs.items[i];
    input_names[i] = w->names[input->value->id] = fresh_name(w, input->name);
    if (!input->form) offer_symbols(w, input->value);
  }
  const char **names = ARENA_NEW(g->memory, const char *, g->outputs.count);
  for (int i = 0; names && i < g->outputs.count - g->second_outputs; i++) {
    port *output = &g->outputs.items[i];
    const value *origin = through_identities(output->value);
    if (w->names[origin->id] && !strcmp(w->names[origin->id], output->name)) {
      output->value = (value *)origin;
      names[i] = output->name;
      continue;
    }
    names[i] = fresh_name(w, output->name);
    if (output->value->producer && !w->names[output->value->id]) {
      w->names[output->value->id] = names[i];
    }
    if (graph_failed(g) || !strcmp(names[i], output->name)) continue;
    error_format("output '%s' is renamed to '%s', as ONNX cannot give two tensors one name",
                 output->name, names[i]);
    target_warn(target);
  }
  return names;
}

static void write_output(onnx_writer *w, const port *output, const char *name) {
  if (output->form) {
    write_map_output(w, output, name);
    return;
  }
  const char *source = name_of(w, output->value);
  if (!strcmp(source, name)) return;
  encode_end(w->body, begin_node(w, "Identity", NAMES(source), NAMES(name), NO_ATTRIBUTES));
}

static void declare_port(onnx_writer *w, uint32_t field, const char *name, const port *p) {
  if (p->form) {
    write_map_info(w, field, name, &p->form->info);
  } else {
    write_value_info(w, field, name, p->value, p->axis_names);
  }
}

static const char *find_field(const graph *g, const char *key) {
  for (int i = 0; i < g->metadata.count; i++) {
    const metadata_entry *entry = &g->metadata.items[i];
    if (entry->is_field && !strcmp(entry->key, key)) return entry->text;
  }
  return NULL;
}

static void encode_field(text *out, uint32_t field, const graph *g, const char *key) {
  const char *found = find_field(g, key);
  if (found) encode_string(out, field, found);
}

static weft_status encode_graph(onnx_writer *w, const model_target *target) {
  graph *g = w->graph;
  w->names = ARENA_NEW(g->memory, const char *, graph_value_count(g));
  w->symbols = ARENA_NEW(g->memory, symbol_source, g->dims->expressions.count);
  const char **input_names = ARENA_NEW(g->memory, const char *, g->inputs.count);
  TRY(graph_take_status(g));
  const int inputs = g->inputs.count - g->second_inputs,
            outputs = g->outputs.count - g->second_outputs;
  const char **output_names = name_ports(w, target, input_names);
  graph_prune(g);
  for (int i = 0; i < inputs && !graph_failed(g); i++) {
    if (g->inputs.items[i].form) write_map_input(w, &g->inputs.items[i], input_names[i]);
  }
  write_nodes(w, g);
  TRY(graph_take_status(g));
  for (int i = 0; i < outputs; i++) write_output(w, &g->outputs.items[i], output_names[i]);
  encode_string(w->body, GRAPH_NAME, *g->name ? g->name : "graph");
  encode_field(w->body, GRAPH_DOC_STRING, g, "graph_description");
  for (int i = 0; i < inputs; i++)
    declare_port(w, GRAPH_INPUT, input_names[i], &g->inputs.items[i]);
  for (int i = 0; i < outputs; i++)
    declare_port(w, GRAPH_OUTPUT, output_names[i], &g->outputs.items[i]);
  TRY_ALLOC(!w->body->exhausted);
  return graph_take_status(g);
}

/* The initializers' fields, with a gap for each one's data that goes in the model itself. */
typedef struct {
  text fields;
  size_t *ends;         /* in `fields`, of each initializer */
  uint64_t inner_bytes; /* of the gaps */
  const char *location; /* of the external data, or NULL */
} weight_plan;

static bool is_external(const weight_plan *plan, const value *constant) {
  return plan->location && constant->type != WEFT_STRING &&
         value_bytes(constant) >= LEAST_EXTERNAL_BYTES;
}

static void plan_weights(const onnx_writer *w, weight_plan *plan) {
  uint64_t offset = 0;
  text_free(&plan->fields);
  plan->inner_bytes = 0;
  for (int i = 0; i < w->initializers.count; i++) {
    const initializer *entry = &w->initializers.items[i];
    const value *v = entry->constant;
    size_t bytes = value_bytes(v), gap = is_external(plan, v) ? 0 : bytes;
    text header = {0};
    encode_tensor_header(&header, entry->name, v->type, shape_of(v));
    if (v->type == WEFT_STRING) {
      encode_typed_data(&header, v->type, v->data, bytes);
      gap = 0;
    } else if (is_external(plan, v)) {
      offset = (uint64_t)round_up((int64_t)offset, EXTERNAL_ALIGNMENT);
      encode_location(&header, plan->location, offset, bytes);
      offset += bytes;
    } else {
      encode_heading(&header, TENSOR_RAW_DATA, bytes);
    }
    encode_heading(&plan->fields, GRAPH_INITIALIZER, header.length + gap);
    text_append(&plan->fields, text_string(&header), header.length);
    plan->fields.exhausted |= header.exhausted;
    plan->ends[i] = plan->fields.length;
    plan->inner_bytes += gap;
    text_free(&header);
  }
}

static uint64_t graph_bytes(const onnx_writer *w, const weight_plan *plan) {
  return w->body->length + plan->fields.length + plan->inner_bytes;
}

/* A .webnn file may have any text there, while ONNX's field holds only a number. */
static void encode_version(text *out, const char *version) {
  char *end;
  const int64_t x = strtoll(version, &end, 10);
  if (*end) {
    encode_entry(out, MODEL_METADATA, "model_version", version);
  } else {
    encode_int(out, MODEL_VERSION, x);
  }
}

/* The producer is not among the fields that are kept: it is now weftnn. */
static void encode_metadata(const graph *g, text *out) {
  encode_field(out, MODEL_DOMAIN, g, "domain");
  encode_field(out, MODEL_DOC_STRING, g, "description");
  const char *version = find_field(g, "model_version");
  if (version) encode_version(out, version);
  for (int i = 0; i < g->metadata.count; i++) {
    const metadata_entry *entry = &g->metadata.items[i];
    if (!entry->is_field) encode_entry(out, MODEL_METADATA, entry->key, entry->text);
  }
}

/* From opset 21 on, ONNX Runtime's optimiser breaks a model in which dequantised int8 activations
 * are reshaped, sliced or pooled, and then refuses to load it. */
static int opset_to_write(const onnx_writer *w) {
  return w->has_int8_activations || w->opset > EXPORT_OPSET ? w->opset : EXPORT_OPSET;
}

static text encode_opening(const onnx_writer *w, uint64_t body_bytes) {
  text out = {0};
  encode_int(&out, MODEL_IR_VERSION,
             w->opset > EXPORT_OPSET ? LATER_IR_VERSION : EXPORT_IR_VERSION);
  encode_string(&out, MODEL_PRODUCER_NAME, "weftnn");
  encode_string(&out, MODEL_PRODUCER_VERSION, WEFT_VERSION);
  encode_opset(&out, "", opset_to_write(w));
  if (w->uses_microsoft) encode_opset(&out, MICROSOFT_DOMAIN, 1);
  if (w->uses_ml) encode_opset(&out, ML_DOMAIN, ML_OPSET);
  encode_metadata(w->graph, &out);
  encode_heading(&out, MODEL_GRAPH, body_bytes);
  return out;
}

static weft_status write_opening(const onnx_writer *w, const weight_plan *plan, output_file *file) {
  text out = encode_opening(w, graph_bytes(w, plan));
  weft_status status = target_write_text(file, &out);
  text_free(&out);
  return status;
}

static weft_status write_to_memory(onnx_writer *w, const model_target *target) {
  source_files *files = target->in_memory;
  TRY(encode_graph(w, target));
  TRY(source_files_derive(target->source, w->graph, files));
  /* Nothing is read from the source's files any more. */
  files->unused_bytes = source_files_bytes(files) - files->model->size;
  for (int i = 0; i < w->initializers.count; i++) {
    const value *v = w->initializers.items[i].constant;
    TRY(encode_lent_initializer(w->body, files, w->graph, w->initializers.items[i].name, v->type,
                                shape_of(v), v->data));
  }
  text model = encode_opening(w, w->body->length);
  text_append(&model, text_string(w->body), w->body->length);
  model.exhausted |= w->body->exhausted;
  return source_files_take_model(files, w->graph, &model);
}

static weft_status write_model(onnx_writer *w, weight_plan *plan, model_target *target) {
  graph *g = w->graph;
  TRY(encode_graph(w, target));
  TRY_ALLOC(plan->ends = ARENA_NEW(g->memory, size_t, w->initializers.count));
  plan_weights(w, plan);
  output_file *file = &target->files.files[0], *data_file = NULL;
  if (target->options->external_data || target->data_name ||
      graph_bytes(w, plan) > MAX_GRAPH_BYTES) {
    TRY(target_add_data_file(target, &data_file, &plan->location));
    plan_weights(w, plan);
  }
  TRY_ALLOC(!plan->fields.exhausted);
  TRY(graph_take_status(g));
  if (graph_bytes(w, plan) > MAX_GRAPH_BYTES) {
    return error_set(WEFT_NOT_SUPPORTED_ERROR,
                     "the graph has %" PRIu64 " bytes besides its external data, above ONNX's 2 GB",
                     graph_bytes(w, plan));
  }
  TRY(write_opening(w, plan, file));
  TRY(target_write_text(file, w->body));
  uint64_t offset = 0;
  for (int i = 0; i < w->initializers.count; i++) {
    const value *v = w->initializers.items[i].constant;
    size_t begin = i > 0 ? plan->ends[i - 1] : 0;
    output_file_write(file, plan->fields.bytes + begin, plan->ends[i] - begin);
    if (is_external(plan, v)) {
      target_align(data_file, &offset, EXTERNAL_ALIGNMENT);
      offset += value_bytes(v);
    }
    if (v->type != WEFT_STRING) target_write_constant(is_external(plan, v) ? data_file : file, v);
  }
  return WEFT_OK;
}

weft_status onnx_write(model_target *target) {
  graph *g = target->graph;
  text body = {0};
  weight_plan plan = {0};
  onnx_writer w = {.graph = g,
                   .opset = LEAST_OPSET,
                   .body = &body,
                   .tensor_names = {g->memory},
                   .node_names = {g->memory},
                   .dims = {g, define_dim, &w}};
  weft_status status =
      target->in_memory ? write_to_memory(&w, target) : write_model(&w, &plan, target);
  text_free(&body);
  text_free(&plan.fields);
  name_pool_free(&w.tensor_names);
  name_pool_free(&w.node_names);
  map_free(&w.constants);
  map_free(&w.constant_names);
  VECTOR_FREE(&w.initializers);
  dim_names_free(&w.dims);
  return status;
}
