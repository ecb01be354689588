/* Copying a graph with no control flow: loops are unrolled, and both sides of a choice are
 * computed. Sizes that the source learns as it runs become numbers on the way. */
#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "formats/translation/copy.h"
#include "formats/translation/known_sizes.h"
#include "formats/translation/strict.h"
#include "graph/checked.h"
#include "graph/ops/control.h"

/* The runs in which the source would fail, as they reach a part that does not fit its sizes. */
typedef struct {
  value *happens;    /* a bool scalar, or NULL if there are none */
  const char *cause; /* the first such part, and its error */
} failure;

typedef struct {
  graph *graph;
  const model_target *target;
  value **values; /* by the ids of the graph that is being copied */
  known_sizes sizes;
  bool has_fixed_inputs;
  value *reached; /* whether a run comes to the node in hand; NULL if all do */
  failure failure;
  int64_t budget; /* of nodes */
  /* The loop in hand, if only data can end it in time. It is to blame if the budget runs out. */
  const node *open_loop;
} flattener;

static const char BY_DATA[] = "its number of iterations depends on data";

static void refuse(flattener *f, const node *n, const char *reason) {
  graph_fail(f->graph, WEFT_NOT_SUPPORTED_ERROR,
             "WebNN cannot express: the operator %s at '%s', as %s",
             target_operator_name(f->target, n), n->label, reason);
}

static void spend(flattener *f, const node *n, int64_t nodes) {
  f->budget -= nodes;
  if (f->budget >= 0 || graph_failed(f->graph)) return;
  if (f->open_loop) refuse(f, f->open_loop, BY_DATA);
  refuse(f, n,
         arena_format(f->graph->memory,
                      "writing it out passes the limit of %d added nodes; a smaller --dim may help",
                      MAX_ADDED_NODES));
}

/* ---- Values and graphs ---- */

static void assign(flattener *f, const value *original, value *v) {
  if (graph_failed(f->graph)) return;
  f->values[original->id] = v;
  if (!v->name || !*v->name) v->name = original->name;
  for (int axis = 0; axis < original->rank && axis < v->rank; axis++) {
    sizes_learn(&f->sizes, original->shape[axis], v->shape[axis]);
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
  sizes_check(&f->sizes, body);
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

/* ---- Parts that only some runs reach ---- */

/* How things stood before such a part. */
typedef struct {
  value *reached;
  failure failure;
  int nodes;
} checkpoint;

static checkpoint enter_part(flattener *f, value *condition) {
  graph *g = f->graph;
  value *outer = f->reached;
  condition = op_reshape(g, op_cast(g, condition, WEFT_BOOL), NO_INTS);
  f->reached = outer ? op_logical_and(g, outer, condition) : condition;
  return (checkpoint){outer, f->failure, g->nodes.count};
}

/* A part that does not fit the sizes is taken out again, and the runs that reach it are noted. If
 * `name` is NULL, that is a failure of the graph like any other. */
static void leave_part(flattener *f, checkpoint before, const node *n, const char *name) {
  graph *g = f->graph;
  value *reached = f->reached;
  f->reached = before.reached;
  if (!name) return;
  const weft_status status = graph_take_status(g);
  if (status != WEFT_TYPE_ERROR) {
    graph_try(g, status);
    return;
  }
  g->nodes.count = before.nodes;
  f->failure = before.failure;
  if (f->failure.happens) {
    f->failure.happens = op_logical_or(g, f->failure.happens, reached);
    return;
  }
  f->failure =
      (failure){reached, arena_format(g->memory, "%s of '%s' cannot run at these sizes (%s)", name,
                                      n->label, weft_error_message())};
}

/* WebNN has no way to fail, so an output is NaN where the source gives an error. NaN at the part
 * itself would not do: a comparison or an argMax makes plausible numbers of it. */
static value *spoil_if_failed(flattener *f, const char *name, value *v) {
  graph *g = f->graph;
  if (!f->failure.happens || graph_failed(g)) return v;
  if (type_is_float(v->type)) return op_where(g, f->failure.happens, scalar_like(g, v, NAN), v);
  graph_fail(g, WEFT_NOT_SUPPORTED_ERROR,
             "WebNN cannot express: an error in the output '%s', as %s has no NaN, and %s; another "
             "--dim may help",
             name, type_name(v->type), f->failure.cause);
  return v;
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
  const bool are_alike = yes == no || (!graph_failed(g) && yes->data && no->data &&
                                       !memcmp(yes->data, no->data, value_bytes(yes)));
  return are_alike ? yes : op_where(g, op_reshape(g, condition, NO_INTS), yes, no);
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
  checkpoint before = enter_part(f, inputs[at]);
  value **yes = call_side(f, n, inputs, true);
  leave_part(f, before, n, "the then branch");
  if (graph_failed(g)) return NULL;
  before = enter_part(f, op_logical_not(g, inputs[at]));
  value **no = call_side(f, n, inputs, false);
  leave_part(f, before, n, yes ? "the else branch" : NULL);
  for (int i = 0; yes && no && i < n->outputs.count; i++) {
    yes[i] = choose(f, n, inputs[at], yes[i], no[i]);
  }
  return yes ? yes : no;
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

/* An iteration that data may rule out. NULL, with no failure, if it does not fit the sizes. */
static value **call_if(flattener *f, const node *n, value *condition, value *const *inputs) {
  const checkpoint before = enter_part(f, condition);
  value **results = call(f, ((const loop_options *)n->options)->body, inputs);
  leave_part(f, before, n, "an iteration");
  return results;
}

/* `inputs` become the body's arguments. Once data decides the condition, all iterations up to the
 * limit are written, and those that should not run leave the outputs as they were. Each takes the
 * results of the one before even if that should not have run. So a counter stays a constant, and
 * can end the loop. */
static value **unroll(flattener *f, const node *n, value **inputs) {
  graph *g = f->graph;
  const loop_options *o = n->options;
  const dim limit = sizes_resolve(&f->sizes, o->limit);
  const int carried = (int)o->carried_count;
  value *condition = inputs[0];
  const node *outer = f->open_loop;
  value **outputs = ARENA_NEW(g->memory, value *, n->outputs.count);
  for (int i = 0; outputs && i < carried; i++) outputs[i] = inputs[1 + i];
  VECTOR(value **) rows = {0};
  for (dim trip = 0; trip < limit && !graph_failed(g); trip++) {
    const bool is_sure = condition->data;
    if (is_sure && !condition_always_holds(condition)) break;
    if (!dim_is_static(limit) || (!is_sure && n->outputs.count > carried)) refuse(f, n, BY_DATA);
    if (!is_sure && limit > MAX_ADDED_NODES) f->open_loop = n;
    spend(f, n, 1);
    inputs[0] = graph_scalar(g, WEFT_INT64, (double)trip);
    value **results = is_sure ? call(f, o->body, inputs) : call_if(f, n, condition, inputs);
    if (!results) break;
    for (int i = 1; i <= carried; i++) {
      inputs[i] = results[i];
      outputs[i - 1] = is_sure ? results[i] : choose(f, n, condition, results[i], outputs[i - 1]);
    }
    const bool ends = results[0]->data && !condition_always_holds(results[0]);
    condition = is_sure || ends ? results[0] : op_logical_and(g, condition, results[0]);
    if (!VECTOR_PUSH(&rows, results + 1)) graph_try(g, WEFT_OUT_OF_MEMORY_ERROR);
  }
  f->open_loop = outer;
  for (int i = carried; i < n->outputs.count && !graph_failed(g); i++) {
    outputs[i] = stack_rows(f, n, rows.items, rows.count, i);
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

/* WebNN drops a check, so one that is sure to fail must do so now. */
static value **copy_check(flattener *f, const node *n, value_list inputs) {
  graph *g = f->graph;
  const element_check *o = sizes_resolve_options(&f->sizes, n);
  value *x = inputs.items[0];
  if (!o) return NULL;
  if (x->data && dims_are_static(o->sizes) && !check_is_proved(g, x, o)) {
    graph_fail(g, WEFT_TYPE_ERROR, "'%s' %s", n->label,
               o->need == NEEDS_DIVISOR ? "divides an integer by 0"
                                        : "gets an index or a length that is out of range");
  } else if (f->reached && o->need == NEEDS_DIVISOR) {
    /* An implementation may fail on dividing by 0, though the quotient is not wanted. */
    value *is_zero = op_equal(g, x, scalar_like(g, x, 0));
    inputs.items[0] = op_where(g, is_zero, scalar_like(g, x, 1), x);
  } else {
    inputs.items[0] = graph_op(g, OP_CHECK, inputs, o);
  }
  return inputs.items;
}

/* If one operand of a logicalAnd is false, makes the other a constant too, so that the node folds.
 * The counter alone then ends a loop on `counter < limit and more`. */
static void settle_conjunction(graph *g, value_list inputs) {
  for (int i = 0; i < 2; i++) {
    double x;
    if (!value_scalar(inputs.items[i], &x) || x != 0) continue;
    value *other = inputs.items[1 - i];
    inputs.items[1 - i] = op_fill(g, other->type, shape_of(other), 0);
  }
}

static value **copy_plain(flattener *f, const node *n, value_list inputs) {
  graph *g = f->graph;
  int_list known;
  if (n->op == OP_READ_DIMS && value_ints(g, inputs.items[0], &known) && dims_are_static(known)) {
    const int_list symbols = ((const read_dims_options *)n->options)->symbols;
    for (int i = 0; i < symbols.count; i++)
      sizes_learn(&f->sizes, symbols.items[i], known.items[i]);
    return NULL;
  }
  if (n->op == OP_CHECK) return copy_check(f, n, inputs);
  if (n->op == OP_LOGICAL_AND) settle_conjunction(g, inputs);
  const int before = g->nodes.count;
  const value_list outputs = graph_apply(g, n->op, inputs, sizes_resolve_options(&f->sizes, n));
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
    const char *name = source->outputs.items[i].name;
    graph_output(g, name, spoil_if_failed(f, name, outputs[i]));
  }
  sizes_drop_unneeded(g);
  if (!graph_failed(g)) graph_prune(g);
  TRY(graph_take_status(g));
  if (f->failure.happens) {
    (void)error_set(WEFT_TYPE_ERROR, "%s, so a run that reaches it gives NaN in every output",
                    f->failure.cause);
    target_warn(f->target);
  }
  return WEFT_OK;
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
  f.sizes.graph = f.graph;
  const weft_status status = fill(&f, source);
  VECTOR_FREE(&f.sizes.binding);
  if (status == WEFT_OK) *out_flat = f.graph;
  if (status != WEFT_OK) graph_destroy(f.graph);
  return status;
}
