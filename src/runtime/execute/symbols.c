#include "runtime/execute/symbols.h"

#include <inttypes.h>

#include "base/integer.h"

weft_status symbols_create(const plan *p, arena *memory, symbol_values *out_symbols) {
  const int count = p->graph->dims->expressions.count;
  *out_symbols = (symbol_values){p, ARENA_NEW(memory, int64_t, count)};
  out_symbols->defined_by = ARENA_NEW(memory, int, count);
  out_symbols->sizes.values = ARENA_NEW(memory, int64_t, p->sizes.dims.count);
  TRY_ALLOC(!memory->exhausted);
  return p->defines_dims ? propagation_create(p, memory, &out_symbols->propagation) : WEFT_OK;
}

void symbols_reset(symbol_values *s, const symbol_values *outer) {
  s->version++;
  s->outer_version = outer ? outer->version : 0;
  for (int i = 0; i < s->plan->graph->dims->expressions.count; i++) {
    s->binding[i] = outer ? outer->binding[i] : DIM_UNBOUND;
    s->defined_by[i] = 0;
  }
}

static bool is_symbol(const graph *g, dim d) {
  return !dim_is_static(d) && dim_lookup(g->dims, d)->kind == DIM_SYMBOL;
}

/* The input that comes first among those with `d` in their shape. */
static const char *first_input_with(const graph *g, dim d) {
  for (int i = 0; i < g->inputs.count; i++) {
    const value *v = g->inputs.items[i].value;
    for (int axis = 0; axis < v->rank; axis++) {
      if (v->shape[axis] == d) return g->inputs.items[i].name;
    }
  }
  return "";
}

static weft_status wrong_size(const symbol_values *s, int index, const tensor *input, int axis) {
  const graph *g = s->plan->graph;
  const value *v = g->inputs.items[index].value;
  dim d = v->shape[axis];
  text t = {0};
  dim_format_shape(g->dims, input->rank, input->shape, &t);
  text_format(&t, ", expected ");
  dim_format_shape(g->dims, v->rank, v->shape, &t);
  if (is_symbol(g, d)) {
    const dim_expression *symbol = dim_lookup(g->dims, d);
    int64_t size = input->shape[axis];
    if (size < symbol->low || size > symbol->high) {
      text_format(&t, ", where %s is at %s %" PRId64, symbol->name,
                  size < symbol->low ? "least" : "most",
                  clamp_i64(size, symbol->low, symbol->high));
    } else {
      text_format(&t, ", where %s is %" PRId64 " as in input '%s'", symbol->name,
                  dim_value(s->binding, d), first_input_with(g, d));
    }
  }
  error_format("input '%s' has shape %s", g->inputs.items[index].name, text_string(&t));
  text_free(&t);
  return WEFT_TYPE_ERROR;
}

void symbols_take_input(symbol_values *s, int index, const tensor *input) {
  const graph *g = s->plan->graph;
  const value *v = g->inputs.items[index].value;
  for (int axis = 0; axis < v->rank; axis++) {
    dim d = v->shape[axis];
    int64_t size = input->shape[axis];
    if (is_symbol(g, d) && s->binding[dim_index(d)] == DIM_UNBOUND && size >= dim_low(g->dims, d) &&
        size <= dim_high(g->dims, d)) {
      s->binding[dim_index(d)] = size;
    }
  }
}

weft_status symbols_settle(symbol_values *s, const tensor *inputs) {
  const graph *g = s->plan->graph;
  dim_evaluate(g->dims, s->binding);
  for (int i = 0; i < g->inputs.count; i++) {
    const value *v = g->inputs.items[i].value;
    for (int axis = 0; axis < v->rank; axis++) {
      if (dim_value(s->binding, v->shape[axis]) != inputs[i].shape[axis]) {
        return wrong_size(s, i, &inputs[i], axis);
      }
    }
  }
  TRY(error_context(graph_run_checks(g, s->binding), "the inputs' shapes do not fit the model"));
  sizes_observe_all(&s->plan->sizes, s->binding, &s->sizes);
  return WEFT_OK;
}

bool symbols_may_define(const symbol_values *s, dim d, int step_index) {
  return is_symbol(s->plan->graph, d) &&
         (s->binding[dim_index(d)] == DIM_UNBOUND || s->defined_by[dim_index(d)] == step_index + 1);
}

bool symbols_define(symbol_values *s, dim symbol, int64_t size, int step_index) {
  const int index = dim_index(symbol);
  s->defined_by[index] = step_index + 1;
  if (s->binding[index] == size) return false;
  propagation_set(&s->propagation, s->binding, index, size);
  s->version++;
  return true;
}

void symbols_forget_after(symbol_values *s, int step_index) {
  for (int i = 0; i < s->plan->graph->dims->expressions.count; i++) {
    if (s->defined_by[i] > step_index + 1) {
      propagation_set(&s->propagation, s->binding, i, DIM_UNBOUND);
    }
  }
}

weft_status symbols_propagate(symbol_values *s) {
  return propagation_run(&s->propagation, s->binding, &s->sizes);
}
