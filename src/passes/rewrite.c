#include "passes/rewrite.h"

#include <string.h>

#include "base/stop.h"

/* Rewrites that one node may lead to, for each of its operands. This keeps the pass linear. */
enum { FUEL_PER_OPERAND = 64 };

/* Constants up to this size are the same operand if their bytes are the same. */
enum { COMPARED_ELEMENTS = 16 };

typedef struct {
  graph *graph;
  const rule *const *lists;
  VECTOR(node *) pending, dying; /* stacks */
  map replacements;              /* by value id */
  map known;                     /* nodes, by signature */
  text signature;
  arena scratch;
  int64_t fuel;
} rewriter;

value_list copy_inputs(graph *g, const node *n) {
  value **items =
      (value **)arena_copy(g->memory, (void *)n->inputs.items, n->inputs.count, sizeof(value *));
  if (!items) graph_try(g, WEFT_OUT_OF_MEMORY_ERROR);
  return (value_list){items ? n->inputs.count : 0, items};
}

value *apply_to(graph *g, const node *n, value *first, const void *options) {
  value_list inputs = copy_inputs(g, n);
  if (inputs.count) inputs.items[0] = first;
  return graph_op(g, n->op, inputs, options);
}

static bool allocated(rewriter *r, bool succeeded) {
  return succeeded || graph_try(r->graph, WEFT_OUT_OF_MEMORY_ERROR);
}

static value *resolve(const rewriter *r, value *v) {
  for (value *next = v; next; next = map_get(&r->replacements, &v->id, sizeof v->id)) v = next;
  return v;
}

static bool is_unused(const node *n) {
  for (int i = 0; i < n->outputs.count; i++)
    if (n->outputs.items[i]->uses > 0) return false;
  return !(op_get(n->op)->flags & OP_DEFINES_DIMS);
}

/* Takes back the uses of a node that is gone, and of those that only it kept alive. */
static void release(rewriter *r, node *n) {
  for (; n; n = r->dying.count ? r->dying.items[--r->dying.count] : NULL) {
    for (int i = 0; i < n->inputs.count; i++) {
      value *v = n->inputs.items[i];
      if (v && --v->uses == 0 && v->producer && is_unused(v->producer))
        allocated(r, VECTOR_PUSH(&r->dying, v->producer));
    }
  }
}

/* Puts `results` in the place of the node's outputs. The nodes from `first_new` on compute them,
 * and go back to be rewritten. */
static void replace(rewriter *r, node *n, value **results, int first_new) {
  graph *g = r->graph;
  for (int i = 0; i < n->outputs.count; i++) {
    value *old = n->outputs.items[i];
    value *result = op_reshape(g, results[i], shape_of(old));
    if (graph_failed(g)) return;
    result->uses += old->uses;
    old->uses = 0;
    if (!result->name) result->name = old->name;
    allocated(r, map_put(&r->replacements, &old->id, sizeof old->id, result));
  }
  while (g->nodes.count > first_new) {
    node *made = g->nodes.items[--g->nodes.count];
    if (is_unused(made)) continue;
    for (int i = 0; i < made->inputs.count; i++)
      if (made->inputs.items[i]) made->inputs.items[i]->uses++;
    allocated(r, VECTOR_PUSH(&r->pending, made));
  }
  release(r, n);
}

static void sign_operand(text *out, const value *v) {
  if (v && v->data && static_count(v) <= COMPARED_ELEMENTS) {
    const int header[] = {-2, (int)v->type, v->rank};
    text_append(out, (const char *)header, sizeof header);
    text_append(out, (const char *)v->shape, (size_t)v->rank * sizeof(dim));
    text_append(out, v->data, type_bytes(v->type, static_count(v)));
  } else {
    int id = v ? v->id : -1;
    text_append(out, (const char *)&id, sizeof id);
  }
}

/* Sets `signature` to bytes that two nodes share only if they compute the same. */
static bool sign(rewriter *r, const node *n) {
  const int header[] = {(int)n->op, n->inputs.count, n->outputs.count};
  r->signature.length = 0;
  text_append(&r->signature, (const char *)header, sizeof header);
  for (int i = 0; i < n->inputs.count; i++) sign_operand(&r->signature, n->inputs.items[i]);
  options_fingerprint(op_get(n->op)->options, n->options, &r->signature);
  return allocated(r, !r->signature.exhausted);
}

static void remember(rewriter *r, node *n) {
  char *key = arena_string(&r->scratch, r->signature.bytes, r->signature.length);
  allocated(r, key && map_put(&r->known, key, r->signature.length, n));
}

static bool all_constant(value *const *values, int count) {
  for (int i = 0; i < count; i++)
    if (!values[i]->data) return false;
  return true;
}

static bool find_twin(const rewriter *r, value **out_results) {
  const node *twin = map_get(&r->known, r->signature.bytes, r->signature.length);
  if (!twin) return false;
  for (int i = 0; i < twin->outputs.count; i++) out_results[i] = resolve(r, twin->outputs.items[i]);
  return !is_unused(twin) || all_constant(out_results, twin->outputs.count);
}

static bool rule_fits(const rule *candidate, op_id op) {
  if (candidate->op == ANY_ELEMENTWISE) return op_get(op)->flags & OP_ELEMENTWISE;
  if (candidate->op == ANY_REDUCTION) return is_reduction(op);
  return candidate->op == ANY_OPERATOR || candidate->op == (int)op;
}

static bool try_rule(graph *g, const rule *candidate, const node *n, value **out_results) {
  int first_new = g->nodes.count;
  bool applied = false;
  if (candidate->rewrite) {
    out_results[0] = candidate->rewrite(g, n);
    applied = out_results[0] != NULL;
  } else {
    applied = candidate->rewrite_all(g, n, out_results);
  }
  if (!applied) g->nodes.count = first_new;
  if (graph_failed(g))
    graph_try(g, error_context(graph_take_status(g), "while optimising (%s)", candidate->name));
  return applied || graph_failed(g);
}

static bool try_rules(rewriter *r, const node *n, value **out_results) {
  for (const rule *const *list = r->lists; *list && r->fuel > 0; list++) {
    for (const rule *candidate = *list; candidate->name; candidate++) {
      if (!rule_fits(candidate, n->op) || !try_rule(r->graph, candidate, n, out_results)) continue;
      r->fuel--;
      return true;
    }
  }
  return false;
}

/* Gives whether the node is gone. */
static bool rewrite_pure(rewriter *r, node *n) {
  graph *g = r->graph;
  int first_new = g->nodes.count;
  value **results = ARENA_NEW(&r->scratch, value *, n->outputs.count);
  if (!allocated(r, results != NULL) || !sign(r, n)) return false;
  g->label = n->label;
  if (!find_twin(r, results)) {
    bool rewritten = try_rules(r, n, results);
    if (graph_failed(g)) return false;
    /* Anything else that a rule gives may not be computed yet when the twin comes. */
    if (!rewritten || all_constant(results, n->outputs.count)) remember(r, n);
    if (!rewritten) return false;
  }
  replace(r, n, results, first_new);
  return true;
}

static void rewrite_node(rewriter *r, node *original) {
  graph *g = r->graph;
  r->fuel = (int64_t)FUEL_PER_OPERAND * (original->inputs.count + original->outputs.count);
  allocated(r, VECTOR_PUSH(&r->pending, original));
  while (r->pending.count > 0 && !graph_failed(g)) {
    node *n = r->pending.items[--r->pending.count];
    for (int i = 0; i < n->inputs.count; i++) n->inputs.items[i] = resolve(r, n->inputs.items[i]);
    if (!node_is_pure(n) || !rewrite_pure(r, n)) allocated(r, VECTOR_PUSH(&g->nodes, n));
  }
}

void rewrite_graph(graph *g, const rule *const *lists) {
  if (graph_failed(g)) return;
  graph_prune(g);
  rewriter r = {.graph = g, .lists = lists};
  node **originals = g->nodes.items;
  int count = g->nodes.count;
  const char *label = g->label;
  fold_function *fold = g->fold;
  memset(&g->nodes, 0, sizeof g->nodes);
  g->fold = NULL;
  for (int i = 0; i < count && graph_try(g, stop_check()) && !graph_failed(g); i++)
    rewrite_node(&r, originals[i]);
  for (int i = 0; i < g->outputs.count; i++)
    g->outputs.items[i].value = resolve(&r, g->outputs.items[i].value);
  g->label = label;
  g->fold = fold;
  if (!graph_failed(g)) graph_prune(g);
  memory_free((void *)originals);
  VECTOR_FREE(&r.pending);
  VECTOR_FREE(&r.dying);
  map_free(&r.replacements);
  map_free(&r.known);
  text_free(&r.signature);
  arena_free(&r.scratch);
}
