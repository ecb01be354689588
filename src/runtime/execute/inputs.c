#include "runtime/execute/inputs.h"

#include <string.h>

static weft_status wrong_shape(const graph *g, const port *input, const tensor *given) {
  text shapes = {0};
  dim_format_shape(g->dims, given->rank, given->shape, &shapes);
  text_format(&shapes, ", expected ");
  dim_format_shape(g->dims, input->value->rank, input->value->shape, &shapes);
  error_format("input '%s' has shape %s", input->name, text_string(&shapes));
  text_free(&shapes);
  return WEFT_TYPE_ERROR;
}

weft_status inputs_check(const graph *g, int index, const tensor *input) {
  const port *declared = &g->inputs.items[index];
  const value *v = declared->value;
  if (input->type != v->type) {
    return error_set(WEFT_TYPE_ERROR, "input '%s' has type %s, expected %s", declared->name,
                     type_name(input->type), type_name(v->type));
  }
  bool fits = v->rank == RANK_UNKNOWN || v->rank == input->rank;
  for (int axis = 0; fits && axis < v->rank; axis++) {
    fits = !dim_is_static(v->shape[axis]) || v->shape[axis] == input->shape[axis];
  }
  return fits ? WEFT_OK : wrong_shape(g, declared, input);
}

void inputs_take(execution *e, int index, const tensor *input) {
  tensor *kept = &e->inputs[index];
  if (kept->rank != input->rank ||
      memcmp(kept->shape, input->shape, (size_t)input->rank * sizeof(int64_t)) != 0) {
    *kept = *input;
    e->inputs_bound = false;
  }
  /* Kernels may add 0 to the address of an empty input. */
  inputs_read_at(e, index, input->data ? input->data : (void *)e);
  e->buffers[index].place = (device_address){0};
  e->has_outputs = false;
}

/* A blank state gets its shape from the symbols that the other inputs have defined. */
static weft_status fill_blanks(execution *e) {
  dim_evaluate(e->plan->graph->dims, e->symbols.binding);
  for (int i = 0; i < e->ties.all.count; i++) {
    tie *t = e->ties.all.items[i];
    if (!t->blank) continue;
    TRY(tie_fill_blank(t, e->symbols.binding));
    e->inputs[t->input] = t->state->now;
  }
  for (int i = 0; i < e->plan->graph->inputs.count; i++) {
    symbols_take_input(&e->symbols, i, &e->inputs[i]);
  }
  return WEFT_OK;
}

static weft_status define_symbols(execution *e) {
  const graph *g = e->plan->graph;
  bool has_blanks = false;
  for (int i = 0; i < g->inputs.count; i++) {
    if (e->ties.of_input[i] && e->ties.of_input[i]->blank) {
      has_blanks = true;
    } else if (tensor_present(&e->inputs[i])) {
      symbols_take_input(&e->symbols, i, &e->inputs[i]);
    } else {
      return error_set(WEFT_TYPE_ERROR, "input '%s' is not set (the model has %d inputs)",
                       g->inputs.items[i].name, g->inputs.count - g->second_inputs);
    }
  }
  return has_blanks ? fill_blanks(e) : WEFT_OK;
}

weft_status inputs_bind(execution *e) {
  const symbol_values *outer = e->outer_symbols;
  if (e->inputs_bound && (!outer || outer->version == e->symbols.outer_version)) return WEFT_OK;
  double start = profile_clock(e);
  e->inputs_bound = false;
  e->bound_steps = 0;
  symbols_reset(&e->symbols, outer);
  TRY(define_symbols(e));
  TRY(symbols_settle(&e->symbols, e->inputs));
  e->inputs_bound = true;
  e->root->binding_seconds += profile_clock(e) - start;
  return WEFT_OK;
}
