#include "formats/onnx/ports.h"

#include "formats/onnx/sequence_container.h"
#include "formats/onnx/tensor_proto.h"
#include "graph/compose.h"

static const struct {
  weft_value_kind kind;
  bool optional;
} public_kinds[] = {[FORM_SEQUENCE] = {WEFT_VALUE_SEQUENCE},
                    [FORM_OPTIONAL] = {WEFT_VALUE_TENSOR, true},
                    [FORM_OPTIONAL_SEQUENCE] = {WEFT_VALUE_SEQUENCE, true},
                    [FORM_MAP] = {WEFT_VALUE_MAP},
                    [FORM_MAP_SEQUENCE] = {WEFT_VALUE_MAP_SEQUENCE}};

/* A port's description, with the shape that the file declares for its tensors. */
static port_form *describe(graph *g, const value_info_proto *declared, onnx_form form) {
  const bool in_map = form.type == WEFT_STRING || form.type == WEFT_INT64 ||
                      form.type == WEFT_FLOAT32 || form.type == WEFT_FLOAT64;
  if (form_is_map(form.kind) ? !in_map : type_bits(form.type) < 8) {
    graph_fail(g, WEFT_NOT_SUPPORTED_ERROR, "elements of type %s are supported only in %s",
               type_name(form.type),
               type_bits(form.type) < 8 ? "tensors" : "tensors and sequences");
  }
  const int rank = form_is_map(form.kind) ? 0 : declared->type.rank;
  port_form *described = ARENA_NEW(g->memory, port_form, 1);
  int64_t *shape = ARENA_NEW(g->memory, int64_t, MAX_RANK);
  const char **names = ARENA_NEW(g->memory, const char *, MAX_RANK);
  if (graph_failed(g)) return NULL;
  described->info = (weft_value_info){declared->name,
                                      form.type,
                                      rank <= MAX_RANK ? rank : RANK_UNKNOWN,
                                      shape,
                                      names,
                                      public_kinds[form.kind].kind,
                                      public_kinds[form.kind].optional,
                                      form.key_type};
  for (int axis = 0; axis < described->info.rank; axis++) {
    const char *name = declared->type.names[axis];
    shape[axis] = declared->type.sizes[axis] < 0 ? -1 : declared->type.sizes[axis];
    if (shape[axis] < 0) names[axis] = *name ? name : "?";
  }
  return described;
}

static dim size_symbol(graph *g, const char *input, const char *what) {
  const char *name = arena_format(g->memory, "%s_%s", input, what);
  return name ? dim_symbol(g->dims, name, 0, MAX_ELEMENTS) : 0;
}

weft_status onnx_begin_input(graph *g, const value_info_proto *input) {
  const onnx_form form = onnx_declared_form(&input->type);
  data_type element;
  if (input->type.other || form.kind == FORM_MAP_SEQUENCE) {
    return error_set(WEFT_NOT_SUPPORTED_ERROR,
                     "its type is not supported; expected a tensor or a sequence of them, which "
                     "may be optional, or a map from int64 or strings to single elements");
  }
  TRY(onnx_type_from_code(input->type.element, &element));
  const dim count = size_symbol(g, input->name, "elements");
  graph_input(g, input->name, form.kind == FORM_MAP ? form.key_type : element, 1, &count);
  const port_form *described = describe(g, input, form);
  if (described) g->inputs.items[g->inputs.count - 1].form = described;
  return graph_take_status(g);
}

void onnx_finish_inputs(onnx_scope *scope) {
  graph *g = scope->graph;
  for (int i = 0, count = g->inputs.count; i < count; i++) {
    const port first = g->inputs.items[i];
    if (!first.form) continue;
    const weft_value_info *info = &first.form->info;
    ((port_form *)first.form)->second = g->inputs.count;
    g->second_inputs++;
    onnx_container container = {FORM_MAP, true, info->type, info->rank};
    value *second;
    if (info->kind == WEFT_VALUE_MAP) {
      second = graph_input(g, first.name, info->type, 1, first.value->shape);
    } else {
      container.kind = info->kind == WEFT_VALUE_TENSOR ? FORM_OPTIONAL
                       : info->optional                ? FORM_OPTIONAL_SEQUENCE
                                                       : FORM_SEQUENCE;
      const dim shape[] = {size_symbol(g, first.name, "items"), TABLE_WIDTH};
      second = graph_input(g, first.name, WEFT_INT64, 2, shape);
    }
    container.parts = VALUES(first.value, second);
    onnx_bind(scope, first.name, onnx_contain(g, container));
  }
}

/* Gives the output's second tensor, or NULL if it has only one. */
static value *add_output(onnx_scope *scope, const value_info_proto *output) {
  graph *g = scope->graph;
  if (!*output->name) {
    graph_fail(g, WEFT_DATA_ERROR, "it has no name");
    return NULL;
  }
  onnx_item item = onnx_lookup(scope, output->name);
  const onnx_form found = onnx_form_of(item), declared = onnx_declared_form(&output->type);
  onnx_form form = found;
  /* The importer makes no optional of what surely has a value, and a loop may leave one. */
  if (declared.kind == form_optional(found.kind) || found.kind == form_optional(declared.kind)) {
    form.kind = found.kind == FORM_OPTIONAL ? found.kind : declared.kind;
  }
  item = onnx_conform(g, item, form);
  const value_list parts = onnx_parts(&item);
  graph_output(g, output->name, parts.items[0]);
  if (graph_failed(g)) return NULL;
  port *added = &g->outputs.items[g->outputs.count - 1];
  added->axis_names = output->type.rank == added->value->rank
                          ? output->type.names
                          : ARENA_NEW(g->memory, const char *, MAX_RANK);
  const port_form *described = item.container ? describe(g, output, form) : NULL;
  if (!described) return NULL;
  added->form = described;
  return parts.items[1];
}

weft_status onnx_add_outputs(onnx_scope *scope, const graph_proto *body) {
  graph *g = scope->graph;
  value **seconds = ARENA_NEW(g->memory, value *, body->output_count);
  TRY_ALLOC(seconds);
  for (int i = 0; i < body->output_count; i++) {
    seconds[i] = add_output(scope, &body->outputs[i]);
    TRY(error_context(graph_take_status(g), "output '%s'", body->outputs[i].name));
  }
  for (int i = 0; i < body->output_count; i++) {
    if (!seconds[i]) continue;
    ((port_form *)g->outputs.items[i].form)->second = g->outputs.count;
    g->second_outputs++;
    graph_output(g, body->outputs[i].name, seconds[i]);
  }
  return graph_take_status(g);
}
