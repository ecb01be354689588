/* Giving symbols their values: from the inputs' shapes, and from the steps that define them. */
#include <inttypes.h>

#include "base/integer.h"
#include "runtime/execute/execution_state.h"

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

static weft_status wrong_size(const execution *e, int index, int axis) {
  const graph *g = e->plan->graph;
  const value *v = g->inputs.items[index].value;
  dim d = v->shape[axis];
  text t = {0};
  dim_format_shape(g->dims, e->inputs[index].rank, e->inputs[index].shape, &t);
  text_format(&t, ", expected ");
  dim_format_shape(g->dims, v->rank, v->shape, &t);
  if (is_symbol(g, d)) {
    const dim_expression *symbol = dim_lookup(g->dims, d);
    int64_t size = e->inputs[index].shape[axis];
    if (size < symbol->low || size > symbol->high) {
      text_format(&t, ", where %s is at %s %" PRId64, symbol->name,
                  size < symbol->low ? "least" : "most",
                  clamp_i64(size, symbol->low, symbol->high));
    } else {
      text_format(&t, ", where %s is %" PRId64 " as in input '%s'", symbol->name,
                  dim_value(e->binding, d), first_input_with(g, d));
    }
  }
  error_format("input '%s' has shape %s", g->inputs.items[index].name, text_string(&t));
  text_free(&t);
  return WEFT_TYPE_ERROR;
}

static void define_input_symbols(execution *e, int index) {
  const graph *g = e->plan->graph;
  const value *v = g->inputs.items[index].value;
  for (int axis = 0; axis < v->rank; axis++) {
    dim d = v->shape[axis];
    int64_t size = e->inputs[index].shape[axis];
    if (is_symbol(g, d) && e->binding[dim_index(d)] == DIM_UNBOUND && size >= dim_low(g->dims, d) &&
        size <= dim_high(g->dims, d)) {
      e->binding[dim_index(d)] = size;
    }
  }
}

static bool is_blank(const execution *e, int input) {
  return e->input_ties[input] && e->input_ties[input]->blank;
}

static weft_status define_symbols(execution *e) {
  const graph *g = e->plan->graph;
  for (int i = 0; i < g->inputs.count; i++) {
    if (is_blank(e, i)) continue;
    if (!tensor_present(&e->inputs[i])) {
      return error_set(WEFT_TYPE_ERROR, "input '%s' is not set (the model has %d inputs)",
                       g->inputs.items[i].name, g->inputs.count);
    }
    define_input_symbols(e, i);
  }
  TRY(ties_shape_blanks(e));
  for (int i = 0; i < g->inputs.count; i++) {
    if (is_blank(e, i)) define_input_symbols(e, i);
  }
  return WEFT_OK;
}

weft_status bind_inputs(execution *e) {
  const graph *g = e->plan->graph;
  const execution *outer = e->parent && e->parent->plan->graph->dims == g->dims ? e->parent : NULL;
  if (e->inputs_bound && (!outer || outer->version == e->parent_version)) return WEFT_OK;
  double start = profile_clock(e);
  e->inputs_bound = false;
  e->bound_steps = 0;
  e->version++;
  e->parent_version = outer ? outer->version : 0;
  for (int i = 0; i < g->dims->expressions.count; i++) {
    e->binding[i] = outer ? outer->binding[i] : DIM_UNBOUND;
    e->defined_by[i] = 0;
  }
  TRY(define_symbols(e));
  dim_evaluate(g->dims, e->binding);
  for (int i = 0; i < g->inputs.count; i++) {
    const value *v = g->inputs.items[i].value;
    for (int axis = 0; axis < v->rank; axis++) {
      if (dim_value(e->binding, v->shape[axis]) != e->inputs[i].shape[axis]) {
        return wrong_size(e, i, axis);
      }
    }
  }
  TRY(error_context(graph_run_checks(g, e->binding), "the inputs' shapes do not fit the model"));
  sizes_observe_all(&e->plan->sizes, e->binding, &e->sizes);
  e->inputs_bound = true;
  e->root->binding_seconds += profile_clock(e) - start;
  return WEFT_OK;
}

void execution_define(execution *e, dim symbol, int64_t size) {
  int index = dim_index(symbol), step_number = e->running_step + 1;
  e->defined_by[index] = step_number;
  if (e->binding[index] == size) return;
  propagation_set(&e->propagation, e->binding, index, size);
  e->version++;
  if (e->bound_steps <= step_number) return;
  /* What later steps defined in the last run would fail checks against the new value. */
  e->bound_steps = step_number;
  for (int i = 0; i < e->plan->graph->dims->expressions.count; i++) {
    if (e->defined_by[i] > step_number)
      propagation_set(&e->propagation, e->binding, i, DIM_UNBOUND);
  }
}

weft_status bind_expressions(execution *e) {
  return propagation_run(&e->propagation, e->binding, &e->sizes);
}

weft_status bind_late_output(step_call *call, int index, int rank, const int64_t *shape) {
  execution *e = call->execution;
  const graph *g = e->plan->graph;
  const value *v = call->step->outputs[index].base;
  int64_t count;
  TRY(shape_count(rank, shape, &count));
  if (v->rank != RANK_UNKNOWN && v->rank != rank) {
    return error_set(WEFT_TYPE_ERROR, "output %d has rank %d, expected %d", index, rank, v->rank);
  }
  for (int axis = 0; axis < v->rank; axis++) {
    dim d = v->shape[axis];
    int64_t known = dim_value(e->binding, d);
    if (is_symbol(g, d) &&
        (known == DIM_UNBOUND || e->defined_by[dim_index(d)] == e->running_step + 1)) {
      execution_define(e, d, shape[axis]);
    } else if (known != shape[axis]) {
      return error_set(WEFT_TYPE_ERROR,
                       "output %d has size %" PRId64 " on axis %d, expected %" PRId64, index,
                       shape[axis], axis, known);
    }
  }
  const int *buffers = e->plan->steps.items[e->running_step].buffers;
  bound_buffer *b = &e->buffers[buffers[call->step->input_count + index]];
  b->bytes = type_bytes(v->type, count);
  if (b->tie) {
    b->address = NULL;
  } else {
    TRY_ALLOC(b->address = memory_reserve(&b->block, b->bytes));
  }
  call->outputs[index] = *b->late = tensor_dense(v->type, rank, shape, b->address);
  return WEFT_OK;
}
