/* Carried values that need no carrying: unchanged ones, and counters. */
#include "graph/compose.h"
#include "graph/surgery.h"
#include "passes/loops.h"

static void append(graph *g, node *n) {
  if (!VECTOR_PUSH(&g->nodes, n)) graph_try(g, WEFT_OUT_OF_MEMORY_ERROR);
}

static const value *behind_identities(const value *v) {
  while (value_made_by(v, OP_IDENTITY)) v = v->producer->inputs.items[0];
  return v;
}

/* The constant that each iteration adds to an integer of one element, or NULL. */
static value *step_of_counter(graph *body, const value *now, const value *next) {
  const node *sum = value_made_by(next, OP_ADD);
  if (!sum || (now->type != WEFT_INT32 && now->type != WEFT_INT64)) return NULL;
  if (!value_same_shape(now, next) || value_count(body, now) != 1) return NULL;
  for (int k = 0; k < 2; k++) {
    value *other = sum->inputs.items[1 - k];
    if (behind_identities(sum->inputs.items[k]) == now && other->data) return other;
  }
  return NULL;
}

/* An outer value inside the body. One whose elements are not known becomes the last operand. */
static value *capture(graph *body, value_list *operands, value *outer) {
  if (outer->data) return graph_share_constant(body, outer);
  const node *dims = value_made_by(outer, OP_DIMS);
  if (dims) return graph_op(body, OP_DIMS, (value_list){0}, dims->options);
  operands->items[operands->count++] = outer;
  return graph_input(body, outer->name ? outer->name : "", outer->type, outer->rank, outer->shape);
}

#define REMOVE(list, index)                                    \
  for (int at = (index), end = --(list).count; at < end; at++) \
  (list).items[at] = (list).items[at + 1]

static void stop_carrying(graph *g, node *n, int index) {
  loop_options *o = n->options;
  graph *body = o->body;
  value *initial = n->inputs.items[1 + index], *now = body->inputs.items[1 + index].value;
  graph_redefine(g, n->outputs.items[index], initial);
  REMOVE(n->inputs, 1 + index);
  REMOVE(n->outputs, index);
  REMOVE(body->inputs, 1 + index);
  REMOVE(body->outputs, 1 + index);
  o->carried_count--;
  graph_redefine(body, now, capture(body, &n->inputs, initial));
}

/* It is still carried, for the loop's result, but the body no longer reads that. */
static void count_from_iteration(node *n, int index, value *step) {
  graph *body = ((loop_options *)n->options)->body;
  value *now = body->inputs.items[1 + index].value;
  value *unread = graph_input(body, "counter", now->type, now->rank, now->shape);
  if (graph_failed(body)) return;
  body->inputs.count--;
  body->inputs.items[1 + index].value = unread;
  value *steps = op_mul(body, op_cast(body, body->inputs.items[0].value, now->type), step);
  value *initial = capture(body, &n->inputs, n->inputs.items[1 + index]);
  graph_redefine(body, now, op_add(body, initial, steps));
}

/* The nodes that this adds to the body go before its own. */
static void simplify_loop(graph *g, node *n) {
  loop_options *o = n->options;
  graph *body = o->body;
  loops_simplify_carried(body);
  value **operands = ARENA_NEW(g->memory, value *, n->inputs.count + o->carried_count);
  result_type *results = ARENA_NEW(g->memory, result_type, n->outputs.count);
  if (graph_failed(g)) return;
  for (int i = 0; i < n->inputs.count; i++) operands[i] = n->inputs.items[i];
  n->inputs.items = operands;
  graph own = *body;
  body->nodes.items = NULL;
  body->nodes.count = 0;
  for (int i = (int)o->carried_count - 1; i >= 0 && !graph_failed(g); i--) {
    const value *now = body->inputs.items[1 + i].value;
    const value *next = behind_identities(body->outputs.items[1 + i].value);
    if (now->rank == RANK_UNKNOWN || !value_same_shape(now, n->inputs.items[1 + i])) continue;
    value *step = step_of_counter(body, now, next);
    if (next == now) stop_carrying(g, n, i);
    if (step) count_from_iteration(n, i, step);
  }
  for (int i = 0; i < own.nodes.count; i++) append(body, own.nodes.items[i]);
  VECTOR_FREE(&own.nodes);
  for (int i = 0; i < n->outputs.count; i++) results[i] = result_type_of(n->outputs.items[i]);
  o->results = results;
}

void loops_simplify_carried(graph *g) {
  graph old = *g;
  g->nodes.items = NULL;
  g->nodes.count = 0;
  for (int i = 0; i < old.nodes.count && !graph_failed(g); i++) {
    node *n = old.nodes.items[i];
    append(g, n);
    if (n->op == OP_LOOP) simplify_loop(g, n);
  }
  VECTOR_FREE(&old.nodes);
}
