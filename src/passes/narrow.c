#include "passes/narrow.h"

#include <string.h>

#include "graph/surgery.h"
#include "passes/cuts.h"

/* The nodes that compute one choice of rows wait for a node that makes it, since the indices or the
 * start may be unknown until then. */
typedef struct {
  row_choice rows; /* first, so that a cut leads here */
  struct demand *first_waiting, *last_waiting;
} choice_group;

/* What the readers want of a value, if any of them wants less than all. */
typedef struct demand {
  cut cut;
  int readers;  /* of that very cut */
  bool narrows; /* its node computes only the cut */
  bool saves;   /* and so does a product that leads to it */
  const node *node;
  value *part; /* the cut, once it is built */
  struct demand *next_waiting;
} demand;

typedef struct {
  graph *graph;
  map groups;  /* by their rows */
  map demands; /* by value id */
  cut *starts; /* for each node, what it reads if it is a slice or gather that moves up */
  arena memory;
} narrowing;

static demand *demand_of(const narrowing *w, const value *v) {
  return v ? map_get(&w->demands, &v->id, sizeof v->id) : NULL;
}

static demand *narrowed(const narrowing *w, const value *v) {
  demand *d = demand_of(w, v);
  return d && d->narrows ? d : NULL;
}

static const value *only_result(const node *n) {
  return n->outputs.count == 1 ? result_of(n) : NULL;
}

/* Zeroed memory that starts with a copy of `head`, or NULL after a failure. */
static void *keep(narrowing *w, const void *head, size_t head_bytes, size_t bytes) {
  void *kept = arena_alloc(&w->memory, 1, bytes);
  if (!kept) graph_try(w->graph, WEFT_OUT_OF_MEMORY_ERROR);
  return kept ? memcpy(kept, head, head_bytes) : NULL;
}

static void want(narrowing *w, const value *v, cut c) {
  if (!c.rows || !v->producer || !cut_fits(w->graph, v, c)) return;
  demand *d = demand_of(w, v);
  if (!d) {
    d = keep(w, &c, sizeof c, sizeof *d);
    if (!d || !map_put(&w->demands, &v->id, sizeof v->id, d)) {
      graph_try(w->graph, WEFT_OUT_OF_MEMORY_ERROR);
      return;
    }
  }
  d->readers += d->cut.rows == c.rows && d->cut.axis == c.axis && d->cut.inner == c.inner &&
                d->cut.spans_batch == c.spans_batch;
}

static cut find_start(narrowing *w, const node *n) {
  row_choice rows;
  int axis = 0;
  if (!match_row_choice(w->graph, n, &rows, &axis)) return (cut){0};
  choice_group *group = map_get(&w->groups, &rows, sizeof rows);
  if (!group) {
    group = keep(w, &rows, sizeof rows, sizeof *group);
    if (!group || !map_put(&w->groups, &group->rows, sizeof rows, group)) {
      graph_try(w->graph, WEFT_OUT_OF_MEMORY_ERROR);
      return (cut){0};
    }
  }
  return (cut){&group->rows, axis, 1, 1};
}

static void find_demands(narrowing *w) {
  graph *g = w->graph;
  for (int i = g->nodes.count - 1; i >= 0 && !graph_failed(g); i--) {
    const node *n = g->nodes.items[i];
    demand *d = demand_of(w, only_result(n));
    if (d && d->readers == result_of(n)->uses && cut_passes(g, n, d->cut)) {
      d->narrows = true;
      d->node = n;
      for (int k = 0; k < n->inputs.count; k++)
        want(w, input_of(n, k), cut_of_operand(g, n, d->cut, k));
    } else if (w->starts[i].rows) {
      want(w, input_of(n, 0), w->starts[i]);
    }
  }
}

/* Elsewhere a slice is a view that costs nothing, and moving it could only part nodes that run as
 * one step. Gives whether any start is left. */
static bool keep_starts_that_save(narrowing *w) {
  const graph *g = w->graph;
  bool any = false;
  for (int i = 0; i < g->nodes.count; i++) {
    const node *n = g->nodes.items[i];
    bool saves = false;
    for (int k = 0; k < n->inputs.count; k++) {
      const demand *operand = narrowed(w, input_of(n, k));
      saves |= operand && operand->saves;
    }
    demand *d = narrowed(w, only_result(n));
    if (d)
      d->saves = saves || n->op == OP_MATMUL || n->op == OP_MATMUL_INTEGER || n->op == OP_ATTENTION;
    if (d || !saves) w->starts[i].rows = NULL;
    any |= w->starts[i].rows != NULL;
  }
  return any;
}

static void wait_for_rows(demand *d) {
  choice_group *group = (choice_group *)d->cut.rows;
  *(group->first_waiting ? &group->last_waiting->next_waiting : &group->first_waiting) = d;
  group->last_waiting = d;
}

static void build_waiting(narrowing *w, choice_group *group) {
  graph *g = w->graph;
  for (demand *d = group->first_waiting; d && !graph_failed(g); d = d->next_waiting) {
    value_list inputs = copy_inputs(g, d->node);
    for (int k = 0; k < inputs.count; k++) {
      const demand *operand = narrowed(w, inputs.items[k]);
      if (operand) inputs.items[k] = operand->part;
    }
    d->part = cut_compute(g, d->node, d->cut, inputs);
  }
  group->first_waiting = NULL;
}

static void rebuild(narrowing *w) {
  graph *g = w->graph;
  node **originals = g->nodes.items;
  const int count = g->nodes.count;
  const char *label = g->label;
  fold_function *fold = g->fold;
  memset(&g->nodes, 0, sizeof g->nodes);
  g->fold = NULL;
  for (int i = 0; i < count && !graph_failed(g); i++) {
    node *n = originals[i];
    demand *d = narrowed(w, only_result(n));
    const demand *source = w->starts[i].rows ? narrowed(w, input_of(n, 0)) : NULL;
    if (d) {
      wait_for_rows(d);
    } else if (source) {
      g->label = n->label;
      build_waiting(w, (choice_group *)source->cut.rows);
      if (graph_failed(g)) break;
      graph_redefine(g, result_of(n), op_reshape(g, source->part, shape_of(result_of(n))));
    } else if (!VECTOR_PUSH(&g->nodes, n)) {
      graph_try(g, WEFT_OUT_OF_MEMORY_ERROR);
    }
  }
  g->label = label;
  g->fold = fold;
  memory_free((void *)originals);
}

bool narrow_to_read_rows(graph *g) {
  if (graph_failed(g)) return false;
  graph_prune(g);
  narrowing w = {.graph = g};
  w.starts = ARENA_NEW(&w.memory, cut, g->nodes.count);
  if (w.memory.exhausted) graph_try(g, WEFT_OUT_OF_MEMORY_ERROR);
  for (int i = 0; i < g->nodes.count && !graph_failed(g); i++)
    w.starts[i] = find_start(&w, g->nodes.items[i]);
  find_demands(&w);
  const bool saves = !graph_failed(g) && keep_starts_that_save(&w);
  map_free(&w.demands);
  if (saves) find_demands(&w);
  if (saves && !graph_failed(g)) rebuild(&w);
  map_free(&w.demands);
  map_free(&w.groups);
  arena_free(&w.memory);
  return saves;
}
