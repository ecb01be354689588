/* Copying a graph with no control flow: loops are unrolled, and both sides of a choice are
 * computed. Sizes that the source learns as it runs become numbers on the way. */
#include <math.h>

#include "base/memory.h"
#include "formats/translation/copy.h"
#include "formats/translation/dim_walk.h"
#include "formats/translation/strict.h"
#include "graph/ops/control.h"

typedef struct {
  graph *graph;
  const model_target *target;
  value **values;          /* by the ids of the graph that is being copied */
  VECTOR(int64_t) binding; /* of the copy's dims */
  bool is_stale;           /* a symbol has changed since the expressions were computed */
  bool has_fixed_inputs;
  int unsure;     /* how many of the enclosing graphs may not have been meant to run */
  int64_t budget; /* of nodes */
} flattener;

static void refuse(flattener *f, const node *n, const char *reason) {
  graph_fail(f->graph, WEFT_NOT_SUPPORTED_ERROR,
             "WebNN cannot express: the operator %s at '%s', as %s", op_get(n->op)->name, n->label,
             reason);
}

static void spend(flattener *f, const node *n, int64_t nodes) {
  f->budget -= nodes;
  if (f->budget >= 0 || graph_failed(f->graph)) return;
  refuse(f, n,
         arena_format(f->graph->memory,
                      "writing it out passes the limit of %d added nodes; a smaller --dim may help",
                      MAX_ADDED_NODES));
}

/* ---- Sizes ---- */

static bool cover_dims(flattener *f) {
  while (f->binding.count < f->graph->dims->expressions.count) {
    if (!VECTOR_PUSH(&f->binding, DIM_UNBOUND))
      return graph_try(f->graph, WEFT_OUT_OF_MEMORY_ERROR);
    f->is_stale = true;
  }
  return true;
}

static void learn(flattener *f, dim symbol, dim size) {
  if (!dim_is_symbol(f->graph->dims, symbol) || !cover_dims(f)) return;
  f->binding.items[dim_index(symbol)] = dim_is_static(size) ? size : DIM_UNBOUND;
  f->is_stale = true;
}

static dim resolve(flattener *f, dim d) {
  if (dim_is_static(d) || !cover_dims(f)) return d;
  if (f->is_stale) dim_evaluate(f->graph->dims, f->binding.items);
  f->is_stale = false;
  const int64_t known = dim_value(f->binding.items, d);
  return known == DIM_UNBOUND ? d : known;
}

static void *resolve_options(flattener *f, const node *n) {
  const op_def *row = op_get(n->op);
  arena *memory = f->graph->memory;
  void *options = n->options ? arena_copy(memory, n->options, 1, row->options_size) : NULL;
  if (!options || !options_copy_lists(row->options, options, memory)) return NULL;
  for (const option_def *def = row->options; def && def->name; def++) {
    const int_list dims = option_dims(def, options);
    for (int i = 0; i < dims.count; i++) ((dim *)dims.items)[i] = resolve(f, dims.items[i]);
  }
  return options;
}

/* ---- Values and graphs ---- */

static void assign(flattener *f, const value *original, value *v) {
  if (graph_failed(f->graph)) return;
  f->values[original->id] = v;
  if (!v->name || !*v->name) v->name = original->name;
  for (int axis = 0; axis < original->rank && axis < v->rank; axis++) {
    learn(f, original->shape[axis], v->shape[axis]);
  }
}

static value *copy_of(flattener *f, const value *v) {
  if (v && !f->values[v->id] && !graph_failed(f->graph)) {
    f->values[v->id] = graph_share_constant(f->graph, v);
  }
  return v ? f->values[v->id] : NULL;
}

static void copy_node(flattener *f, const node *n);

/* Gives the outputs, or NULL after a failure. */
static value **call(flattener *f, const graph *body, value *const *arguments) {
  graph *g = f->graph;
  const char *label = g->label;
  for (int i = 0; i < body->inputs.count; i++) assign(f, body->inputs.items[i].value, arguments[i]);
  for (int i = 0; i < body->nodes.count && !graph_failed(g); i++)
    copy_node(f, body->nodes.items[i]);
  g->label = label;
  value **results = ARENA_NEW(g->memory, value *, body->outputs.count + 1);
  for (int i = 0; results && i < body->outputs.count; i++) {
    results[i] = copy_of(f, body->outputs.items[i].value);
  }
  return graph_failed(g) ? NULL : results;
}

/* The same for a graph whose values are numbered apart from those of the one in hand. */
static value **call_apart(flattener *f, const graph *body, value *const *arguments) {
  value **outer = f->values, **results = NULL;
  f->values = memory_alloc_zeroed((size_t)graph_value_count(body) + 1, sizeof(value *));
  if (graph_try(f->graph, f->values ? WEFT_OK : WEFT_OUT_OF_MEMORY_ERROR)) {
    results = call(f, body, arguments);
  }
  memory_free((void *)f->values);
  f->values = outer;
  return results;
}

/* ---- Choices ---- */

static value *choose(flattener *f, const node *n, value *condition, value *yes, value *no) {
  graph *g = f->graph;
  if (!value_same_shape(yes, no)) {
    refuse(f, n,
           arena_format(g->memory, "data decides whether a result's shape is %s or %s",
                        graph_shape_text(g, yes->rank, yes->shape),
                        graph_shape_text(g, no->rank, no->shape)));
  }
  return yes == no ? yes : op_where(g, op_reshape(g, condition, NO_INTS), yes, no);
}

/* The input on which a node's choice rests, or -1. A deferred part must wait for one bool alone. */
static int find_condition(const node *n, value *const *inputs) {
  if (n->op == OP_IF) return 0;
  const deferred_part *part = ((const deferred_options *)n->options)->part;
  int found = -1;
  for (int i = 0; i < n->inputs.count; i++) {
    if (part->needs[i] != KNOW_VALUE || inputs[i]->data) continue;
    if (found >= 0) return n->inputs.count;
    found = i;
  }
  return found;
}

/* A deferred part, built as a run would build it if its one unknown input were `truth`. */
static value **call_deferred(flattener *f, const node *n, value *const *inputs, uint8_t truth) {
  graph *g = f->graph, *body = graph_create_nested(g);
  const deferred_part *part = ((const deferred_options *)n->options)->part;
  tensor *given = ARENA_NEW(g->memory, tensor, n->inputs.count);
  if (graph_failed(g)) return NULL;
  for (int i = 0; i < n->inputs.count; i++) {
    const value *v = inputs[i];
    given[i] = tensor_dense(v->type, v->rank, v->shape, v->data ? (void *)v->data : &truth);
  }
  body->fold = part->fold;
  return graph_try(g, part->build(part, given, body)) ? call_apart(f, body, inputs) : NULL;
}

static value **call_side(flattener *f, const node *n, value *const *inputs, bool truth) {
  if (n->op == OP_DEFERRED) return call_deferred(f, n, inputs, truth);
  const if_options *o = n->options;
  return call(f, truth ? o->then_branch : o->else_branch, inputs + 1);
}

/* NULL, with no failure, if the side does not fit the model's sizes. */
static value **try_side(flattener *f, const node *n, value *const *inputs, bool truth) {
  graph *g = f->graph;
  const int nodes = g->nodes.count;
  value **results = call_side(f, n, inputs, truth);
  const weft_status status = graph_take_status(g);
  if (status != WEFT_TYPE_ERROR) return graph_try(g, status) ? results : NULL;
  g->nodes.count = nodes;
  error_prefix("the %s branch of '%s' cannot run with these sizes, so it gives NaN or 0",
               truth ? "then" : "else", n->label);
  target_warn(f->target);
  return NULL;
}

static value **flatten_choice(flattener *f, const node *n, value *const *inputs) {
  graph *g = f->graph;
  const int at = find_condition(n, inputs);
  if (at < 0) return call_side(f, n, inputs, true);
  if (at == n->inputs.count || (n->op == OP_DEFERRED && (inputs[at]->type != WEFT_BOOL ||
                                                         value_count(g, inputs[at]) != 1))) {
    refuse(f, n, "a rank or an axis depends on data");
    return NULL;
  }
  if (inputs[at]->data) return call_side(f, n, inputs, condition_always_holds(inputs[at]));
  f->unsure++;
  value **yes = try_side(f, n, inputs, true), **no = NULL;
  if (!graph_failed(g)) no = yes ? try_side(f, n, inputs, false) : call_side(f, n, inputs, false);
  f->unsure--;
  value **results = yes ? yes : no;
  for (int i = 0; results && i < n->outputs.count; i++) {
    /* A run that took the missing side would fail, which WebNN has no way to do. */
    const value *v = results[i];
    value *spoilt =
        yes && no ? NULL : op_fill(g, v->type, shape_of(v), type_is_float(v->type) ? NAN : 0);
    results[i] = choose(f, n, inputs[at], yes ? yes[i] : spoilt, no ? no[i] : spoilt);
  }
  return results;
}

/* ---- Loops ---- */

/* `rows` has each iteration's results after the condition. */
static value *stack_rows(flattener *f, const node *n, value **const *rows, int count, int index) {
  graph *g = f->graph;
  value_list parts = {count, ARENA_NEW(g->memory, value *, count)};
  if (count == 0) refuse(f, n, "it never runs, which leaves an empty tensor");
  for (int i = 0; i < count && !graph_failed(g); i++) {
    parts.items[i] = op_unsqueeze(g, rows[i][index], 0);
  }
  return op_concat(g, parts, 0);
}

/* `inputs` become the body's arguments. Once data decides the condition, all iterations up to the
 * limit are written, and those that should not run leave the carried values as they were. */
static value **unroll(flattener *f, const node *n, value **inputs) {
  graph *g = f->graph;
  const loop_options *o = n->options;
  const dim limit = resolve(f, o->limit);
  const int carried = (int)o->carried_count;
  value *condition = inputs[0];
  VECTOR(value **) rows = {0};
  for (dim trip = 0; trip < limit && !graph_failed(g); trip++) {
    const bool is_sure = condition->data;
    if (is_sure && !condition_always_holds(condition)) break;
    if (!dim_is_static(limit) ||
        (!is_sure && (limit > MAX_ADDED_NODES || n->outputs.count > carried))) {
      refuse(f, n, "its number of iterations depends on data");
    }
    spend(f, n, 1);
    inputs[0] = graph_scalar(g, WEFT_INT64, (double)trip);
    f->unsure += !is_sure;
    value **results = call(f, o->body, inputs);
    f->unsure -= !is_sure;
    if (!results) break;
    for (int i = 1; i <= carried; i++) {
      inputs[i] = is_sure ? results[i] : choose(f, n, condition, results[i], inputs[i]);
    }
    condition = is_sure ? results[0] : op_logical_and(g, condition, results[0]);
    if (!VECTOR_PUSH(&rows, results + 1)) graph_try(g, WEFT_OUT_OF_MEMORY_ERROR);
  }
  value **outputs = ARENA_NEW(g->memory, value *, n->outputs.count);
  for (int i = 0; i < n->outputs.count && !graph_failed(g); i++) {
    outputs[i] = i < carried ? inputs[1 + i] : stack_rows(f, n, rows.items, rows.count, i);
  }
  VECTOR_FREE(&rows);
  return outputs;
}

/* ---- Nodes ---- */

static value **copy_control(flattener *f, const node *n, value_list inputs) {
  if (!f->has_fixed_inputs) {
    refuse(f, n, "the inputs' sizes are not fixed. " FIXING_HELPS);
  }
  for (int i = 0; i < inputs.count; i++) {
    if (!value_is_static(inputs.items[i])) refuse(f, n, "a size depends on data");
  }
  if (graph_failed(f->graph)) return NULL;
  return n->op == OP_LOOP ? unroll(f, n, inputs.items) : flatten_choice(f, n, inputs.items);
}

static value **copy_plain(flattener *f, const node *n, value_list inputs) {
  graph *g = f->graph;
  int_list known;
  if (n->op == OP_READ_DIMS && value_ints(g, inputs.items[0], &known) && dims_are_static(known)) {
    const int_list symbols = ((const read_dims_options *)n->options)->symbols;
    for (int i = 0; i < symbols.count; i++) learn(f, symbols.items[i], known.items[i]);
    return NULL;
  }
  if (n->op == OP_CHECK && f->unsure &&
      ((const element_check *)n->options)->need == NEEDS_DIVISOR) {
    /* An implementation may fail on dividing by 0, though the quotient is not wanted. */
    value *x = inputs.items[0], *is_zero = op_equal(g, x, scalar_like(g, x, 0));
    inputs.items[0] = op_where(g, is_zero, scalar_like(g, x, 1), x);
    return inputs.items;
  }
  const int before = g->nodes.count;
  const value_list outputs = graph_apply(g, n->op, inputs, resolve_options(f, n));
  const node *made = outputs.count ? value_made_by(outputs.items[0], n->op) : NULL;
  fold_function *rule = made && g->nodes.count > before ? strict_rule(made) : NULL;
  if (!rule || strict_obstacle(g, made)) return outputs.items;
  value **replaced = ARENA_NEW(g->memory, value *, outputs.count);
  return replaced && rule(g, made, replaced) ? replaced : NULL;
}

static void copy_node(flattener *f, const node *n) {
  graph *g = f->graph;
  value_list inputs = inputs_of(g, n);
  for (int i = 0; i < inputs.count; i++) inputs.items[i] = copy_of(f, inputs.items[i]);
  if (graph_failed(g)) return;
  const int before = g->nodes.count;
  g->label = n->label;
  value **outputs = is_control_flow(n) ? copy_control(f, n, inputs) : copy_plain(f, n, inputs);
  for (int i = 0; outputs && i < n->outputs.count; i++) assign(f, n->outputs.items[i], outputs[i]);
  spend(f, n, !is_control_flow(n) && g->nodes.count > before ? g->nodes.count - before : 1);
}

static weft_status fill(flattener *f, const graph *source) {
  graph *g = f->graph;
  g->name = source->name;
  value **inputs = ARENA_NEW(g->memory, value *, source->inputs.count);
  for (int i = 0; i < source->inputs.count && !graph_failed(g); i++) {
    const value *v = source->inputs.items[i].value;
    inputs[i] = graph_input(g, source->inputs.items[i].name, v->type, v->rank, v->shape);
    f->has_fixed_inputs &= value_is_static(v);
  }
  value **outputs = graph_failed(g) ? NULL : call_apart(f, source, inputs);
  for (int i = 0; outputs && i < source->outputs.count; i++) {
    graph_output(g, source->outputs.items[i].name, outputs[i]);
  }
  if (!graph_failed(g)) graph_prune(g);
  return graph_take_status(g);
}

weft_status graph_flatten(const graph *source, fold_function *fold, const model_target *target,
                          graph **out_flat) {
  bool is_needed = false;
  for (int i = 0; i < source->nodes.count; i++) {
    is_needed |= is_control_flow(source->nodes.items[i]) || strict_rule(source->nodes.items[i]);
  }
  *out_flat = NULL;
  if (!is_needed) return WEFT_OK;
  flattener f = {
      .target = target, .has_fixed_inputs = true, .budget = source->nodes.count + MAX_ADDED_NODES};
  TRY(graph_copy_without_body(source, fold, &f.graph));
  const weft_status status = fill(&f, source);
  VECTOR_FREE(&f.binding);
  if (status == WEFT_OK) *out_flat = f.graph;
  if (status != WEFT_OK) graph_destroy(f.graph);
  return status;
}
