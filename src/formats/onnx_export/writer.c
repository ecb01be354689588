#include "formats/onnx_export/writer.h"

#include <string.h>

#include "formats/target.h"

const char *fresh_name(onnx_writer *w, const char *wanted) {
  return name_pool_take(&w->tensor_names, wanted);
}

static const char *name_for(onnx_writer *w, const value *v, const char *otherwise) {
  return fresh_name(w, v->name && *v->name ? v->name : otherwise);
}

static const char *initializer_name(onnx_writer *w, const value *constant) {
  const value *first = constant_first_seen(w->graph, &w->constants, constant);
  const char *name = map_get(&w->constant_names, &first->id, sizeof first->id);
  if (name) return name;
  name = name_for(w, first, "constant");
  if (!map_put(&w->constant_names, &first->id, sizeof first->id, (void *)name) ||
      !VECTOR_PUSH(&w->initializers, (initializer){name, first})) {
    graph_try(w->graph, WEFT_OUT_OF_MEMORY_ERROR);
  }
  return name;
}

static void allow_type(onnx_writer *w, data_type type) {
  if (TYPE_BIT(type) & TYPES_NIBBLE) need_opset(w, EXPORT_OPSET);
}

const char *name_of(onnx_writer *w, const value *v) {
  if (!v || graph_failed(w->graph)) return "";
  allow_type(w, v->type);
  if (v->data) return initializer_name(w, v);
  if (!w->names[v->id]) w->names[v->id] = name_for(w, v, op_get(v->producer->op)->name);
  return w->names[v->id];
}

const char *operand(onnx_writer *w, int index) {
  return name_of(w, w->node->inputs.items[index]);
}

name_list names_of(onnx_writer *w, value_list values) {
  name_list names = {0, ARENA_NEW(w->graph->memory, const char *, values.count)};
  for (; names.items && names.count < values.count; names.count++) {
    names.items[names.count] = name_of(w, values.items[names.count]);
  }
  return names;
}

const char *reshaped(onnx_writer *w, const value *v, int_list shape) {
  if (!v) return "";
  if (v->data && dims_are_static(shape)) {
    return name_of(w, constant_reshaped(w->graph, v, shape));
  }
  return emit(w, "Reshape", NAMES(name_of(w, v), dims_vector(w, shape)), NO_ATTRIBUTES);
}

bool is_all_zero(const value *v) {
  for (size_t i = 0; v->data && i < value_bytes(v); i++) {
    if (((const char *)v->data)[i]) return false;
  }
  return v->data != NULL;
}

const char *number_scalar(onnx_writer *w, data_type type, number x) {
  void *data;
  value *v = graph_constant_new(w->graph, type, 0, NULL, &data);
  if (data) element_set_number(type, data, 0, x);
  return name_of(w, v);
}

static size_t begin_named_node(onnx_writer *w, const char *op_type, const char *name,
                               name_list inputs, name_list outputs, attribute_list attributes) {
  text *out = w->body;
  size_t begun = encode_begin(out, GRAPH_NODE);
  while (inputs.count > 0 && !*inputs.items[inputs.count - 1]) inputs.count--;
  for (int i = 0; i < inputs.count; i++) encode_string(out, NODE_INPUT, inputs.items[i]);
  for (int i = 0; i < outputs.count; i++) encode_string(out, NODE_OUTPUT, outputs.items[i]);
  if (*name) encode_string(out, NODE_NAME, name_pool_take(&w->node_names, name));
  encode_string(out, NODE_OP_TYPE, op_type);
  for (int i = 0; i < attributes.count; i++) encode_node_attribute(out, &attributes.items[i]);
  return begun;
}

size_t begin_node(onnx_writer *w, const char *op_type, name_list inputs, name_list outputs,
                  attribute_list attributes) {
  return begin_named_node(w, op_type, w->node ? w->node->label : "", inputs, outputs, attributes);
}

size_t begin_ml_node(onnx_writer *w, const char *op_type, const char *input, name_list outputs,
                     attribute_list attributes) {
  const size_t begun = begin_node(w, op_type, NAMES(input), outputs, attributes);
  encode_string(w->body, NODE_DOMAIN, ML_DOMAIN);
  w->uses_ml = true;
  return begun;
}

const char *emit(onnx_writer *w, const char *op_type, name_list inputs, attribute_list attributes) {
  const char *output = fresh_name(w, op_type);
  encode_end(w->body, begin_named_node(w, op_type, "", inputs, NAMES(output), attributes));
  return output;
}

const char *emit_cast(onnx_writer *w, const char *input, data_type from, data_type to) {
  if (from == to) return input;
  return emit(w, "Cast", NAMES(input), ATTRIBUTES(INT_ATTRIBUTE("to", onnx_type_code(to))));
}

void finish_as(onnx_writer *w, const char *op_type, name_list inputs, attribute_list attributes) {
  encode_end(w->body, begin_node(w, op_type, inputs, names_of(w, w->node->outputs), attributes));
}

void finish_microsoft(onnx_writer *w, const char *op_type, name_list inputs,
                      attribute_list attributes) {
  const size_t begun = begin_node(w, op_type, inputs, names_of(w, w->node->outputs), attributes);
  encode_string(w->body, NODE_DOMAIN, MICROSOFT_DOMAIN);
  encode_end(w->body, begun);
  w->uses_microsoft = true;
}

void finish(onnx_writer *w, name_list inputs, attribute_list attributes) {
  finish_as(w, export_find(w->node->op)->name, inputs, attributes);
}

void finish_cast(onnx_writer *w, const char *input, data_type from) {
  data_type to = w->node->outputs.items[0]->type;
  finish_as(w, from == to ? "Identity" : "Cast", NAMES(input),
            ATTRIBUTES(INT_ATTRIBUTE(from == to ? NULL : "to", onnx_type_code(to))));
}

void write_cast(onnx_writer *w, const node *n) {
  finish_cast(w, operand(w, 0), n->inputs.items[0]->type);
}

void write_with_axis(onnx_writer *w, const node *n) {
  const axis_options *o = n->options;
  finish(w, names_of(w, n->inputs), ATTRIBUTES(INT_ATTRIBUTE("axis", o->axis)));
}

static void write_node(onnx_writer *w, const node *n) {
  const export_def *row = export_find(n->op);
  w->node = n;
  if (!row || !(row->name || row->write)) {
    refuse_export(w->graph, n,
                  n->op == OP_DEFERRED ? "a rank or an axis depends on data here"
                                       : "this is an operator of weftnn's own");
  } else if (row->types && !(row->types & TYPE_BIT(n->inputs.items[0]->type))) {
    const char *type = type_name(n->inputs.items[0]->type);
    const char *problem = arena_format(w->graph->memory, "it works on %s", type);
    refuse_export(w->graph, n, problem);
  } else if (row->write) {
    row->write(w, n);
  } else {
    finish(w, names_of(w, n->inputs), NO_ATTRIBUTES);
  }
  for (int i = 0; i < n->outputs.count; i++) offer_symbols(w, n->outputs.items[i]);
}

void write_nodes(onnx_writer *w, graph *g) {
  take_in_blocked_weights(g);
  const node *outer = w->node;
  for (int i = 0; i < g->nodes.count && !graph_failed(g); i++) write_node(w, g->nodes.items[i]);
  w->node = outer;
}

/* The name of a dynamic size, or NULL or "". Where the file gave it none, it has that of an input's
 * axis, or else its expression if no file declared the tensor. */
static const char *dimension_name(graph *g, dim d, const char **declared) {
  if (declared && *declared && **declared) return *declared;
  for (int i = 0; i < g->inputs.count && dim_is_symbol(g->dims, d); i++) {
    const port *input = &g->inputs.items[i];
    for (int axis = 0; axis < input->value->rank; axis++) {
      if (input->value->shape[axis] != d) continue;
      return input->axis_names ? input->axis_names[axis] : graph_dim_text(g, d);
    }
  }
  const dim_expression *e = dim_lookup(g->dims, d);
  if (declared || e->from_data) return NULL;
  /* An expression that was cut short could be taken for another. */
  const char *name = graph_dim_text(g, d);
  return e->name || !strstr(name, "...") ? name : NULL;
}

static void write_dimension(onnx_writer *w, dim d, const char **declared) {
  size_t begun = encode_begin(w->body, SHAPE_DIMENSION);
  if (dim_is_static(d)) {
    encode_int(w->body, DIMENSION_VALUE, d);
  } else {
    const char *name = dimension_name(w->graph, d, declared);
    if (name && *name) encode_string(w->body, DIMENSION_NAME, name);
  }
  encode_end(w->body, begun);
}

void write_value_info(onnx_writer *w, uint32_t field, const char *name, const value *v,
                      const char **axis_names) {
  text *out = w->body;
  allow_type(w, v->type);
  size_t info = encode_begin(out, field);
  encode_string(out, VALUE_INFO_NAME, name);
  size_t type = encode_begin(out, VALUE_INFO_TYPE), dense = encode_begin(out, TYPE_TENSOR);
  encode_int(out, TYPE_ELEMENT, onnx_type_code(v->type));
  if (v->rank != RANK_UNKNOWN) {
    size_t shape = encode_begin(out, TYPE_SHAPE);
    for (int axis = 0; axis < v->rank; axis++) {
      write_dimension(w, v->shape[axis], axis_names ? &axis_names[axis] : NULL);
    }
    encode_end(out, shape);
  }
  encode_end(out, dense);
  encode_end(out, type);
  encode_end(out, info);
}
