#include "graph/ops/control.h"

#include "graph/ops/rules.h"

result_type result_type_of(const value *v) {
  result_type result = {v->type, v->rank};
  for (int axis = 0; axis < v->rank; axis++) result.shape[axis] = v->shape[axis];
  return result;
}

static dim fresh_size(graph *g) {
  return dim_data_symbol(g->dims, "size", 0, MAX_ELEMENTS);
}

/* Adds outputs for `given`, or else for the list that `describe` makes. Gives the list. */
static const result_type *add_results(graph *g, node *n, int count, const result_type *given,
                                      result_type (*describe)(graph *g, const node *n, int index)) {
  if (!given) {
    result_type *made = ARENA_NEW(g->memory, result_type, count);
    for (int i = 0; i < count && !graph_failed(g); i++) made[i] = describe(g, n, i);
    given = made;
  }
  for (int i = 0; i < count && !graph_failed(g); i++) {
    node_add_output(g, n, given[i].type, given[i].rank, given[i].shape);
  }
  return given;
}

static void require_same_type(graph *g, const char *what, int index, const value *found,
                              const value *expected) {
  if (found->type == expected->type) return;
  graph_fail(g, WEFT_TYPE_ERROR, "%s %d has type %s, expected %s", what, index,
             type_name(found->type), type_name(expected->type));
}

/* Either of two values. A size that they share cannot depend on a symbol private to one of them. */
static result_type either(graph *g, const value *a, const value *b) {
  result_type result = {a->type, a->rank == b->rank ? a->rank : RANK_UNKNOWN};
  for (int axis = 0; axis < result.rank; axis++) {
    result.shape[axis] = a->shape[axis] == b->shape[axis] ? a->shape[axis] : fresh_size(g);
  }
  return result;
}

static result_type describe_if(graph *g, const node *n, int index) {
  const if_options *o = n->options;
  const value *a = o->then_branch->outputs.items[index].value;
  const value *b = o->else_branch->outputs.items[index].value;
  require_same_type(g, "the else branch's output", index, b, a);
  return either(g, a, b);
}

static void infer_if(graph *g, node *n) {
  if_options *o = n->options;
  int inputs = n->inputs.count - 1, outputs = o->then_branch->outputs.count;
  graph_require_equal(g, o->then_branch->inputs.count, inputs, "the then branch's input count");
  graph_require_equal(g, o->else_branch->inputs.count, inputs, "the else branch's input count");
  graph_require_equal(g, o->else_branch->outputs.count, outputs, "the else branch's output count");
  o->results = add_results(g, n, outputs, o->results, describe_if);
}

bool condition_always_holds(const value *condition) {
  double x = 0;
  return value_scalar(condition, &x) && x != 0;
}

static result_type describe_scan(graph *g, const node *n, const value *item) {
  const loop_options *o = n->options;
  if (item->rank == RANK_UNKNOWN || item->rank == MAX_RANK) {
    return (result_type){item->type, RANK_UNKNOWN};
  }
  bool counted = condition_always_holds(n->inputs.items[0]) &&
                 condition_always_holds(o->body->outputs.items[0].value);
  result_type result = {item->type, item->rank + 1};
  result.shape[0] = counted ? dim_max(g->dims, o->limit, 0) : fresh_size(g);
  for (int axis = 0; axis < item->rank; axis++) {
    dim size = item->shape[axis];
    result.shape[axis + 1] = loop_size_is_outer(o, size) ? size : fresh_size(g);
  }
  return result;
}

static result_type describe_loop(graph *g, const node *n, int index) {
  const loop_options *o = n->options;
  const value *next = o->body->outputs.items[1 + index].value;
  if (index >= o->carried_count) return describe_scan(g, n, next);
  const value *initial = n->inputs.items[1 + index];
  require_same_type(g, "carried value", index, next, initial);
  return either(g, initial, o->body->inputs.items[1 + index].value);
}

/* Gives how many inputs the stages add to the body's. */
static int check_stages(graph *g, const node *n) {
  const loop_options *o = n->options;
  const graph *before = o->stages.before, *ahead = o->stages.ahead;
  const dim given = n->inputs.count - 1 - o->carried_count;
  const int steady = before ? before->outputs.count : 0;
  if (before) graph_require_equal(g, before->inputs.count, given, "the first stage's input count");
  if (!ahead) return steady;
  graph_require_equal(g, ahead->inputs.count, 1 + given + steady, "the second stage's input count");
  for (int i = 0; i < ahead->outputs.count && !graph_failed(g); i++) {
    const value *rows = ahead->outputs.items[i].value, *numbers = ahead->inputs.items[0].value;
    if (rows->rank < 1 || numbers->rank != 1 || rows->shape[0] != numbers->shape[0])
      graph_fail(g, WEFT_TYPE_ERROR, "a result of the second stage has no row for each iteration");
  }
  return steady + ahead->outputs.count;
}

static void infer_loop(graph *g, node *n) {
  loop_options *o = n->options;
  int outputs = o->body->outputs.count - 1;
  graph_require_at_least(g, outputs, o->carried_count, "the number of results");
  if (!rule_range(g, "carriedCount", o->carried_count, 0, n->inputs.count - 1)) return;
  graph_require_equal(g, o->body->inputs.count, n->inputs.count + check_stages(g, n),
                      "the body's input count");
  o->results = add_results(g, n, outputs, o->results, describe_loop);
}

static result_type describe_deferred(graph *g, const node *n, int index) {
  result_type result = ((const deferred_options *)n->options)->part->results[index];
  for (int axis = 0; axis < result.rank; axis++) {
    if (result.shape[axis] == 0) result.shape[axis] = fresh_size(g);
  }
  return result;
}

static void infer_deferred(graph *g, node *n) {
  deferred_options *o = n->options;
  o->results = add_results(g, n, o->part->result_count, o->results, describe_deferred);
}

#define CONDITION \
  { "condition", TYPES_LOGICAL, RANK_FROM(RANK_UNKNOWN) }
#define INPUTS \
  { "inputs", TYPES_MOVABLE, RANK_FROM(RANK_UNKNOWN), OPERAND_VARIADIC | OPERAND_STRINGS }
#define RESULTS(type) \
  { "results", OPTION_POINTER, offsetof(type, results) }

static const operand_def conditional_operands[] = {CONDITION, INPUTS, {0}};
static const operand_def any_outputs[] = {{"outputs", TYPES_MOVABLE, ANY_RANK}, {0}};

static const option_def if_fields[] = {
    {"thenBranch", OPTION_GRAPH, offsetof(if_options, then_branch)},
    {"elseBranch", OPTION_GRAPH, offsetof(if_options, else_branch)},
    RESULTS(if_options),
    {0}};

static const option_def loop_fields[] = {
    {"body", OPTION_GRAPH, offsetof(loop_options, body)},
    {"limit", OPTION_INT, offsetof(loop_options, limit), OPTION_SYMBOLIC | OPTION_SIGNED},
    {"carriedCount", OPTION_INT, offsetof(loop_options, carried_count)},
    {"outerExpressions", OPTION_INT, offsetof(loop_options, outer_expressions)},
    RESULTS(loop_options),
    {0}};

static const option_def deferred_fields[] = {
    {"part", OPTION_POINTER, offsetof(deferred_options, part)}, RESULTS(deferred_options), {0}};

enum { CONTROL_FLAGS = OP_DEFINES_DIMS | OP_RETURNS_LIST };

const op_def control_ops[] = {
    {OP_IF, "if", conditional_operands, if_fields, sizeof(if_options), infer_if, CONTROL_FLAGS,
     any_outputs},
    {OP_LOOP, "loop", conditional_operands, loop_fields, sizeof(loop_options), infer_loop,
     CONTROL_FLAGS, any_outputs},
    {OP_DEFERRED, "deferred", OPERANDS(INPUTS), deferred_fields, sizeof(deferred_options),
     infer_deferred, CONTROL_FLAGS, any_outputs},
    {0}};
