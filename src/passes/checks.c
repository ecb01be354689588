/* Checks of indices that need no step, since sizes alone decide them. */
#include "graph/checked.h"
#include "passes/rewrite.h"

static value *drop_proved_check(graph *g, const node *n) {
  return check_is_proved(g, input_of(n, 0), n->options) ? input_of(n, 0) : NULL;
}

/* Binding allows an index to count from the end, which a position may not. */
static bool binding_can_check(graph *g, const element_check *options, dim index) {
  return options->need == NEEDS_INDEX ||
         (options->need == NEEDS_POSITION && dim_low(g->dims, index) >= 0);
}

static value *check_known_indices_at_bind(graph *g, const node *n) {
  const element_check *options = n->options;
  value *x = input_of(n, 0);
  const dim *indices = NULL;
  if (!fold_known_ints(g, x, &indices)) return NULL;
  for (int64_t i = 0; i < static_count(x); i++) {
    if (!binding_can_check(g, options, indices[i])) return NULL;
  }
  for (int64_t i = 0; i < static_count(x); i++) {
    graph_require_index(g, indices[i], options->sizes.items[i % options->sizes.count]);
  }
  return x;
}

/* Positions are a range, which is in bounds if its ends are. An empty one stands in as 0. */
static value *check_range_at_bind(graph *g, const node *n) {
  const element_check *options = n->options;
  const value *x = input_of(n, 0);
  if (value_made_by(x, OP_RESHAPE)) x = input_of(x->producer, 0);
  if (!value_made_by(x, OP_RANGE) || x->type != WEFT_INT64 || options->sizes.count != 1)
    return NULL;
  const range_options *range = x->producer->options;
  dim_table *t = g->dims;
  const dim size = options->sizes.items[0];
  if (range->step != 1 || !dim_is_moderate(range->start) || dim_low(t, size) < 1 ||
      !binding_can_check(g, options, range->start)) {
    return NULL;
  }
  const dim last = dim_add(t, range->start, dim_sub(t, range->count, 1));
  graph_require_index(g, dim_select(t, range->count, range->start, 0), size);
  graph_require_index(g, dim_select(t, range->count, last, 0), size);
  return input_of(n, 0);
}

const rule proved_check_rules[] = {RULE(OP_CHECK, drop_proved_check), {0}};

const rule bound_check_rules[] = {
    RULE(OP_CHECK, drop_proved_check),
    RULE(OP_CHECK, check_known_indices_at_bind),
    RULE(OP_CHECK, check_range_at_bind),
    {0},
};
