#include "formats/webnn/describe.h"

#include <math.h>
#include <string.h>

#include "formats/translation/copy.h"
#include "formats/translation/webnn.h"
#include "formats/webnn/syntax.h"

static item *new_object(describer *d) {
  return item_new(d->memory, ITEM_OBJECT);
}

static item *new_array(describer *d) {
  return item_new(d->memory, ITEM_ARRAY);
}

static void set_string(describer *d, item *object, const char *key, const char *string) {
  item_set(object, key, item_string(d->memory, string));
}

static const char *new_id(describer *d, const char *name, const char *otherwise) {
  return name_pool_take_identifier(&d->id_pool, name && *name ? name : otherwise);
}

static item *declare(describer *d, const value *v, data_type type) {
  item *declaration = new_object(d);
  set_string(d, declaration, "dataType", type_name(type));
  if (v->rank != RANK_UNKNOWN) item_set(declaration, "shape", describe_dims(d, shape_of(v)));
  return declaration;
}

/* ---- Constants ---- */

/* Some readers pass @scalar through float32, and none takes it for 4-bit types. */
static bool is_one_plain_number(const value *v) {
  size_t width = type_bytes(v->type, 1), bytes = value_bytes(v);
  if (type_bits(v->type) < 8 || bytes == 0) return false;
  double x = element_real(v->type, v->data, 0);
  if (type_is_float(v->type) ? !isfinite(x) || (x == 0 && signbit(x)) : fabs(x) > 0x1p24)
    return false;
  return memcmp(v->data, (const char *)v->data + width, bytes - width) == 0;
}

/* `v` has one of WebNN's types. */
static void declare_constant(describer *d, const char *id, const value *v) {
  item *init = item_set(item_set(d->consts, id, declare(d, v, v->type)), "init", new_object(d));
  d->memory->exhausted |= !VECTOR_PUSH(&d->declared, (stored_weight){id, v});
  if (graph_failed(d->graph)) return;
  if (is_one_plain_number(v)) {
    set_string(d, init, "kind", "scalar");
    item_set(init, "value", item_number(d->memory, element_number(v->type, v->data, 0)));
  } else if (value_bytes(v) <= MAX_INLINE_BYTES) {
    set_string(d, init, "kind", "inlineBytes");
    item_set(init, "bytes", item_bytes(d->memory, v->data, value_bytes(v)));
  } else {
    set_string(d, init, "kind", "weights");
    set_string(d, init, "ref", id);
    d->memory->exhausted |= !VECTOR_PUSH(&d->weights, (stored_weight){id, v});
  }
}

static void name_constant(describer *d, const value *constant) {
  graph *g = d->graph;
  const value *v = constant_first_seen(g, &d->constants, constant);
  d->ids[constant->id] = d->ids[v->id];
  if (d->ids[v->id]) return;
  const char *id = d->ids[v->id] = new_id(d, v->name, "constant");
  data_type shown = webnn_shown_type(v->type);
  declare_constant(d, id, constant_converted(g, v, shown));
  if (shown == v->type) return;
  item *note = item_set(d->const_notes, id, new_object(d));
  set_string(d, note, "dataType", type_name(v->type));
  if (v->type == WEFT_FLOAT64) {
    const char *bits = new_id(d, arena_format(d->memory, "%s_bits", id), "bits");
    declare_constant(d, bits,
                     graph_constant_in(g, WEFT_UINT64, v->rank, v->shape, v->data, v->storage));
    set_string(d, note, "bits", bits);
  }
}

static item *refer_to(describer *d, const value *v) {
  return item_string(d->memory, d->ids[v->id]);
}

/* ---- Nodes ---- */

static item *describe_nodes(describer *d, const graph *g, item *graph_notes);

/* A nested graph is all in the notes, so it has its true types, and lists where order matters. */
static item *declare_nested(describer *d, const graph *nested) {
  item *description = new_object(d), *inputs = item_set(description, "inputs", new_array(d));
  for (int i = 0; i < nested->inputs.count; i++) {
    const value *v = nested->inputs.items[i].value;
    for (int axis = 0; axis < v->rank; axis++) name_new_symbol(d, v->shape[axis]);
    d->ids[v->id] = new_id(d, v->name, "input");
    set_string(d, item_append(inputs, declare(d, v, v->type)), "id", d->ids[v->id]);
  }
  return description;
}

static void describe_nested(describer *d, const graph *nested, item *description) {
  item_set(description, "nodes", describe_nodes(d, nested, NULL));
  item *outputs = item_set(description, "outputs", new_array(d));
  for (int i = 0; i < nested->outputs.count; i++) {
    item_append(outputs, refer_to(d, nested->outputs.items[i].value));
  }
}

static void describe_operands(describer *d, const node *n, item *inputs, item *options) {
  const operand_def *def = op_get(n->op)->operands;
  /* Old readers look for a convolution's bias only among the positional operands. */
  bool all_positional = n->op == OP_CONV2D || n->op == OP_CONV_TRANSPOSE2D;
  for (int i = 0; i < n->inputs.count; i++) {
    const value *v = n->inputs.items[i];
    if (v && (all_positional || !(def->flags & (OPERAND_OPTIONAL | OPERAND_EXTENSION)))) {
      item_append(inputs, refer_to(d, v));
    } else if (v) {
      item_set(options, def->name, refer_to(d, v));
    }
    if (!(def->flags & OPERAND_VARIADIC)) def++;
  }
}

/* Whether a reader arrives at the option without being told. */
static bool goes_unsaid(const describer *d, const node *n, const option_def *def) {
  int_list list = option_dims(def, n->options);
  for (int i = 0; op_get(n->op)->flags & OP_DEFINES_DIMS && i < list.count; i++) {
    dim size = list.items[i];
    if (dim_is_symbol(d->graph->dims, size) && !dim_names_find(&d->dims, size)) return true;
  }
  if (def->kind == OPTION_POINTER || !strcmp(def->name, "outerExpressions")) return true;
  if (def->flags & OPTION_POSITIONAL) return false;
  if (!strcmp(def->name, "strides") || !strcmp(def->name, "dilations")) return all_equal(list, 1);
  if (!strcmp(def->name, "padding") || !strcmp(def->name, "outputPadding"))
    return all_equal(list, 0);
  return option_is_default(def, n->options);
}

/* Adds the options, and gives the exact values of those that the grammar cannot say. */
static item *describe_options(describer *d, const node *n, item *options) {
  item *exact_options = new_object(d);
  for (const option_def *def = op_get(n->op)->options; def && def->name; def++) {
    if (goes_unsaid(d, n, def)) continue;
    if (def->kind == OPTION_GRAPH) {
      item_set(exact_options, def->name,
               declare_nested(d, *OPTION_FIELD(graph *, n->options, def)));
      continue;
    }
    item *plain, *exact = describe_option(d, def, n->options, &plain);
    item_set(options, n->op == OP_CAST ? "to" : def->name, plain ? plain : exact);
    if (plain) item_set(exact_options, def->name, exact);
  }
  return exact_options;
}

/* The symbols that a node defines: each is an element of its input or a size of an output. */
static item *describe_new_symbols(describer *d, const node *n) {
  item *symbols = new_object(d);
  if (n->op == OP_READ_DIMS) {
    int_list read = ((const read_dims_options *)n->options)->symbols;
    for (int i = 0; i < read.count; i++) {
      item_set(symbols, name_new_symbol(d, read.items[i]), item_ints(d->memory, INTS(i)));
    }
  }
  for (int i = 0; op_get(n->op)->flags & OP_DEFINES_DIMS && i < n->outputs.count; i++) {
    const value *v = n->outputs.items[i];
    for (int axis = 0; axis < v->rank; axis++) {
      item_set(symbols, name_new_symbol(d, v->shape[axis]), item_ints(d->memory, INTS(i, axis)));
    }
  }
  return symbols;
}

static item *describe_notes(describer *d, const node *n, item *options) {
  item *notes = new_object(d), *exact_options = describe_options(d, n, options);
  item_set_unless_empty(notes, "dims", take_definitions(d));
  for (const option_def *def = op_get(n->op)->options; def && def->name; def++) {
    if (def->kind != OPTION_GRAPH) continue;
    describe_nested(d, *OPTION_FIELD(graph *, n->options, def),
                    (item *)item_get(exact_options, def->name));
  }
  item_set_unless_empty(notes, "options", exact_options);
  item_set_unless_empty(notes, "defines", describe_new_symbols(d, n));
  return notes;
}

static item *describe_node(describer *d, const node *n, item *graph_notes) {
  const op_def *row = op_get(n->op);
  item *statement = new_object(d), *inputs = new_array(d), *options = new_object(d);
  item *outputs = new_array(d);
  if (op_needs_preparing(row)) {
    graph_fail(d->graph, WEFT_NOT_SUPPORTED_ERROR,
               "%s '%s' holds a table, which the WebNN forms cannot store; use --strict, or "
               "convert to .onnx",
               row->name, n->label);
    return statement;
  }
  describe_operands(d, n, inputs, options);
  item *notes = describe_notes(d, n, options);
  item_set(notes, "graph", graph_notes);
  for (int i = 0; i < n->outputs.count; i++) {
    const value *v = n->outputs.items[i];
    if (!d->ids[v->id]) d->ids[v->id] = new_id(d, v->name, row->name);
    item_append(outputs, refer_to(d, v));
  }
  const char *id = n->outputs.count ? d->ids[n->outputs.items[0]->id] : new_id(d, NULL, row->name);
  if (*n->label && strcmp(n->label, id) != 0) set_string(d, options, "label", n->label);
  if (item_first(notes))
    item_set(item_set(options, "metadata", new_object(d)), METADATA_KEY, notes);
  set_string(d, statement, "id", id);
  set_string(d, statement, "op", row->name);
  item_set(statement, "inputs", inputs);
  item_set(statement, "options", options);
  if (n->outputs.count > 1) item_set(statement, "outputs", outputs);
  d->quantized |= n->op == OP_QUANTIZE_LINEAR || n->op == OP_DEQUANTIZE_LINEAR;
  return statement;
}

static item *describe_nodes(describer *d, const graph *g, item *graph_notes) {
  item *nodes = new_array(d);
  for (int i = 0; i < g->nodes.count && !graph_failed(g); i++) {
    item_append(nodes, describe_node(d, g->nodes.items[i], i == 0 ? graph_notes : NULL));
  }
  return nodes;
}

/* ---- The graph ---- */

/* An output's name is its operand's, so each needs a node of its own. */
static void separate_outputs(graph *g) {
  bool *is_output = ARENA_NEW(g->memory, bool, graph_value_count(g));
  g->fold = NULL;
  for (int i = 0; is_output && i < g->outputs.count; i++) {
    value **v = &g->outputs.items[i].value;
    bool usable = (*v)->producer && !is_output[(*v)->id];
    is_output[(*v)->id] = true;
    if (!usable) *v = op_identity(g, *v);
  }
}

/* The names of an output's dynamic axes, or NULL if a reader would arrive at them all. */
static item *describe_dim_names(describer *d, const port *output) {
  item *names = new_array(d);
  bool needed = false;
  for (int axis = 0; output->axis_names && axis < output->value->rank; axis++) {
    const dim size = output->value->shape[axis];
    const char *name = output->axis_names[axis];
    if (!name || dim_is_static(size)) name = "";
    item_append(names, item_string(d->memory, name));
    const dim_expression *e = dim_lookup(d->graph->dims, size);
    needed |= *name && (e->from_data || !e->name || strcmp(name, e->name) != 0);
  }
  return needed ? names : NULL;
}

/* Gives the ports their identifiers. Gives their order, true names and true types, unless
 * upstream's sorted list of identifiers says it all. */
static item *name_ports(describer *d, const port *ports, int count, bool declared) {
  item *notes = new_array(d);
  bool needed = false;
  for (int i = 0; i < count; i++) {
    const value *v = ports[i].value;
    const char *id = d->ids[v->id] = new_id(d, ports[i].name, "_");
    item *note = item_append(notes, new_object(d));
    set_string(d, note, "id", id);
    if (strcmp(id, ports[i].name) != 0) set_string(d, note, "name", ports[i].name);
    if (declared ? webnn_shown_type(v->type) != v->type : v->type == WEFT_BOOL) {
      set_string(d, note, "dataType", type_name(v->type));
    }
    if (!declared) item_set(note, "dimNames", describe_dim_names(d, &ports[i]));
    needed |= (note && note->count > 1) || (i > 0 && strcmp(ports[i - 1].name, id) > 0);
  }
  return needed ? notes : NULL;
}

static item *describe_metadata(describer *d, bool fields) {
  item *properties = new_object(d);
  for (int i = 0; i < d->graph->metadata.count; i++) {
    const metadata_entry *entry = &d->graph->metadata.items[i];
    if (entry->is_field == fields) set_string(d, properties, entry->key, entry->text);
  }
  return properties;
}

/* Declares the constants before any node is described, as the first node's notes list them. */
static void declare_constants(describer *d, const graph *g) {
  for (int i = 0; i < g->nodes.count && !graph_failed(g); i++) {
    const node *n = g->nodes.items[i];
    for (int k = 0; k < n->inputs.count; k++) {
      if (n->inputs.items[k] && n->inputs.items[k]->data) name_constant(d, n->inputs.items[k]);
    }
    for (int k = 0; node_nested_graph(n, k); k++) declare_constants(d, node_nested_graph(n, k));
  }
  for (int i = 0; i < g->outputs.count; i++) {
    if (g->outputs.items[i].value->data) name_constant(d, g->outputs.items[i].value);
  }
}

static item *describe_document(describer *d) {
  const graph *g = d->graph;
  item *notes = new_object(d), *inputs = new_object(d), *outputs = new_object(d);
  item_set(notes, "inputs", name_ports(d, g->inputs.items, g->inputs.count, true));
  item_set(notes, "outputs", name_ports(d, g->outputs.items, g->outputs.count, false));
  item_set_unless_empty(notes, "bounds", describe_input_symbols(d));
  declare_constants(d, g);
  item_set_unless_empty(notes, "consts", d->const_notes);
  /* Even if it is empty, since a reader would otherwise look for fields among the properties. */
  if (g->metadata.count > 0) item_set(notes, "fields", describe_metadata(d, true));
  item_set_unless_empty(notes, "properties", describe_metadata(d, false));
  for (int i = 0; i < g->inputs.count; i++) {
    const value *v = g->inputs.items[i].value;
    item_set(inputs, d->ids[v->id], declare(d, v, webnn_shown_type(v->type)));
  }
  for (int i = 0; i < g->outputs.count; i++) {
    const value *v = g->outputs.items[i].value;
    item_set(outputs, d->ids[v->id], refer_to(d, v));
  }
  item *nodes = describe_nodes(d, g, item_first(notes) ? notes : NULL), *document = new_object(d);
  set_string(d, document, "format", GRAPH_JSON_FORMAT);
  item_set(document, "version", item_int(d->memory, 2));
  set_string(d, document, "name", *g->name ? g->name : "graph");
  if (d->quantized) item_set(document, "quantized", item_bool(d->memory, true));
  item_set(document, "inputs", inputs);
  item_set(document, "consts", d->consts);
  item_set(document, "nodes", nodes);
  item_set(document, "outputs", outputs);
  return document;
}

weft_status describe_graph(graph *g, describer *out_describer, item **out_document) {
  describer *d = out_describer;
  *d = (describer){g, g->memory, .id_pool = {g->memory}, .dim_pool = {g->memory},
                   .dims = {g, define_dim_in_notes, d}};
  name_pool_take(&d->id_pool, SAFETENSORS_METADATA_KEY); /* no tensor may have it */
  separate_outputs(g);
  d->ids = ARENA_NEW(d->memory, const char *, graph_value_count(g));
  d->consts = new_object(d);
  d->const_notes = new_object(d);
  TRY(graph_take_status(g));
  *out_document = describe_document(d);
  return graph_take_status(g);
}

void describer_free(describer *d) {
  name_pool_free(&d->id_pool);
  name_pool_free(&d->dim_pool);
  map_free(&d->constants);
  VECTOR_FREE(&d->declared);
  VECTOR_FREE(&d->weights);
  VECTOR_FREE(&d->definitions);
  dim_names_free(&d->dims);
}
