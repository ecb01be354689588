/* If and Loop. ONNX's nested graphs read outer tensors by name, so only a loop's iteration and
 * carried values remain as inputs. */
#include "graph/ops/control.h"
#include "formats/onnx_export/writer.h"

static const value bool_scalar = {.type = WEFT_BOOL};

static const char *truth_of(onnx_writer *w, const value *condition) {
  const char *scalar =
      condition->rank == 0 ? name_of(w, condition) : reshaped(w, condition, NO_INTS);
  return emit_cast(w, scalar, condition->type, WEFT_BOOL);
}

static void write_own_input(onnx_writer *w, const port *input) {
  const char *name = fresh_name(w, *input->name ? input->name : "carried");
  w->names[input->value->id] = name;
  write_value_info(w, GRAPH_INPUT, name, input->value, NULL);
}

/* Input i of `nested` is operand `first_operand` + i, from input `own_inputs` on. */
static void write_inputs(onnx_writer *w, const graph *nested, int own_inputs, int first_operand) {
  for (int i = 0; i < nested->inputs.count; i++) {
    const port *input = &nested->inputs.items[i];
    if (i < own_inputs) {
      write_own_input(w, input);
    } else {
      w->names[input->value->id] = operand(w, first_operand + i);
    }
    if (i == 0 && own_inputs > 0) {
      write_value_info(w, GRAPH_INPUT, fresh_name(w, "condition"), &bool_scalar, NULL);
    }
    offer_symbols(w, input->value);
  }
}

static void write_outputs(onnx_writer *w, const graph *nested, bool is_loop) {
  for (int i = 0; i < nested->outputs.count; i++) {
    const value *v = nested->outputs.items[i].value;
    bool is_condition = is_loop && i == 0;
    /* An output must be made inside its graph. */
    const char *source = is_condition ? truth_of(w, v) : name_of(w, v);
    write_value_info(w, GRAPH_OUTPUT, emit(w, "Identity", NAMES(source), NO_ATTRIBUTES),
                     is_condition ? &bool_scalar : v, NULL);
  }
}

/* Appends a graph attribute to the NodeProto that is open. */
static void write_nested(onnx_writer *w, const char *name, graph *nested, int own_inputs) {
  int outer_dims = w->dims.named.count;
  size_t attribute = encode_begin(w->body, NODE_ATTRIBUTE);
  encode_attribute(w->body, &(attribute_proto){name, ONNX_GRAPH});
  size_t body = encode_begin(w->body, ATTRIBUTE_GRAPH);
  encode_string(w->body, GRAPH_NAME, name);
  write_inputs(w, nested, own_inputs, own_inputs > 0 ? 0 : 1);
  write_nodes(w, nested);
  write_outputs(w, nested, own_inputs > 0);
  encode_end(w->body, body);
  encode_end(w->body, attribute);
  dim_names_forget(&w->dims, outer_dims);
}

static void write_if(onnx_writer *w, const node *n) {
  const if_options *o = n->options;
  const char *condition = truth_of(w, n->inputs.items[0]);
  size_t begun = begin_node(w, "If", NAMES(condition), names_of(w, n->outputs), NO_ATTRIBUTES);
  write_nested(w, "then_branch", o->then_branch, 0);
  write_nested(w, "else_branch", o->else_branch, 0);
  encode_end(w->body, begun);
}

static void write_loop(onnx_writer *w, const node *n) {
  const loop_options *o = n->options;
  int carried = (int)o->carried_count;
  name_list inputs = {2 + carried, ARENA_NEW(w->graph->memory, const char *, 2 + carried)};
  if (!inputs.items) return;
  inputs.items[0] = dim_scalar(w, o->limit);
  inputs.items[1] = truth_of(w, n->inputs.items[0]);
  for (int i = 0; i < carried; i++) inputs.items[2 + i] = operand(w, 1 + i);
  size_t begun = begin_node(w, "Loop", inputs, names_of(w, n->outputs), NO_ATTRIBUTES);
  write_nested(w, "body", o->body, 1 + carried);
  encode_end(w->body, begun);
}

const export_def control_exports[] = {
    {OP_IF, "If", 0, write_if},
    {OP_LOOP, "Loop", 0, write_loop},
    {OP_COUNT},
};
