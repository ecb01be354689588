/* The operators of classical machine learning, as gathers and comparisons. */
#include <math.h>

#include "base/integer.h"
#include "graph/decompose.h"
#include "graph/lookup.h"
#include "graph/ops/classical.h"
#include "graph/ops/strings.h"

/* Each element meets every key. */
value *decompose_lookup(graph *g, value_list inputs, const void *options) {
  const tensor stored = key_table_keys(((const prepared_options *)options)->prepared);
  const dim count = tensor_count(&stored);
  value *input = inputs.items[0], *none = graph_scalar(g, WEFT_INT32, (double)count);
  if (count > 0) {
    value *keys = graph_constant(g, stored.type, 1, &count, stored.data);
    value *x = op_reshape(g, input, INTS(value_count(g, input), 1)), *same = op_equal(g, x, keys);
    if (type_is_float(x->type)) {
      value *is_nan = op_is_nan(g, x);
      same = op_logical_or(g, same, op_logical_and(g, is_nan, op_is_nan(g, keys)));
    }
    x = op_where(g, same, op_iota(g, WEFT_INT32, count), none);
    x = op_reshape(g, op_reduce(g, OP_REDUCE_MIN, x, INTS(1), false), shape_of(input));
    return op_cast(g, x, WEFT_INT64);
  }
  return op_expand(g, op_cast(g, none, WEFT_INT64), shape_of(input));
}

/* ---- treeEnsemble: all rows go down all trees together, a level at a time ---- */

/* How a feature can stand to a threshold. */
enum { BELOW, LEVEL, ABOVE, UNORDERED, OUTCOMES };

/* A place is a leaf's number, or a branch's plus the number of leaves. A leaf leads to itself. */
typedef struct {
  const void *votes;
  int32_t *leaf_at; /* for each vote, the leaves that start before it */
  int64_t leaves;
} places;

static int32_t place_of(const places *p, int64_t child) {
  return child < 0 ? p->leaf_at[~child] : (int32_t)(p->leaves + child);
}

static bool passes(tree_branch branch, int outcome, double threshold) {
  static const uint8_t passing[TEST_COUNT] = {
      [TEST_LEQ] = 1 << BELOW | 1 << LEVEL,
      [TEST_LT] = 1 << BELOW,
      [TEST_GTE] = 1 << LEVEL | 1 << ABOVE,
      [TEST_GT] = 1 << ABOVE,
      [TEST_EQ] = 1 << LEVEL,
      [TEST_NEQ] = 1 << BELOW | 1 << ABOVE | 1 << UNORDERED};
  if (outcome == UNORDERED && branch.nan_passes) return true;
  return passing[branch.test] >> (isnan(threshold) ? UNORDERED : outcome) & 1;
}

/* Numbers the votes at which a root or a branch ends. */
static void number_leaves(places *p, value_list inputs) {
  const value *roots = inputs.items[TREE_ROOTS], *branches = inputs.items[TREE_BRANCHES];
  for (int64_t i = 0; i < roots->shape[0] + 2 * branches->shape[0]; i++) {
    const int64_t k = i - roots->shape[0];
    const int64_t child = k < 0 ? element_int(WEFT_INT32, roots->data, i)
                                : tree_branch_at(branches->data, k / 2).child[k % 2];
    if (child < 0) p->leaf_at[~child] = 1;
  }
  for (int64_t i = 0; i < inputs.items[TREE_VOTES]->shape[0]; i++) {
    p->leaf_at[i] = p->leaf_at[i] ? (int32_t)p->leaves++ : -1;
  }
}

/* The leaf that each row reaches in each tree, as [N, T]. */
static value *descend(graph *g, const places *p, value_list inputs) {
  value *x = inputs.items[TREE_INPUT];
  const value *branches = inputs.items[TREE_BRANCHES], *roots = inputs.items[TREE_ROOTS];
  const dim count = p->leaves + branches->shape[0];
  int32_t *feature, *next, *first, *depth = ARENA_NEW(g->memory, int32_t, count), deepest = 0;
  void *threshold;
  value *features = graph_constant_new(g, WEFT_INT32, 1, &count, (void **)&feature);
  value *thresholds = graph_constant_new(g, x->type, 1, &count, &threshold);
  value *nexts = graph_constant_new(g, WEFT_INT32, 1, (dim[]){count * OUTCOMES}, (void **)&next);
  value *at = graph_constant_new(g, WEFT_INT32, 1, roots->shape, (void **)&first);
  if (graph_failed(g)) return x;
  for (int64_t i = 0; i < p->leaves * OUTCOMES; i++) next[i] = (int32_t)(i / OUTCOMES);
  for (int64_t i = count - 1; i >= p->leaves; i--) {
    const tree_branch branch = tree_branch_at(branches->data, i - p->leaves);
    const double limit = element_real(x->type, inputs.items[TREE_THRESHOLDS]->data, i - p->leaves);
    feature[i] = branch.feature;
    element_set_real(x->type, threshold, i, limit);
    for (int outcome = 0; outcome < OUTCOMES; outcome++) {
      const int32_t child = place_of(p, branch.child[passes(branch, outcome, limit)]);
      next[i * OUTCOMES + outcome] = child;
      depth[i] = (int32_t)max_i64(depth[i], depth[child] + 1);
    }
    deepest = (int32_t)max_i64(deepest, depth[i]);
  }
  for (int64_t i = 0; i < roots->shape[0]; i++) {
    first[i] = place_of(p, element_int(WEFT_INT32, roots->data, i));
  }
  at = op_expand(g, at, INTS(x->shape[0], roots->shape[0]));
  for (int level = 0; level < deepest && !graph_failed(g); level++) {
    value_list operands = VALUES(x, op_gather(g, features, at, 0));
    value *found = graph_op(g, OP_GATHER_ELEMENTS, operands, &(axis_options){1});
    value *limit = op_gather(g, thresholds, at, 0);
    value *outcome = op_cast(g, op_equal(g, found, limit), WEFT_INT32);
    outcome = op_where(g, op_greater(g, found, limit), scalar_like(g, at, ABOVE), outcome);
    outcome = op_where(g, op_is_nan(g, found), scalar_like(g, at, UNORDERED), outcome);
    at = op_gather(g, nexts, op_add(g, mul_number(g, at, OUTCOMES), outcome), 0);
  }
  return at;
}

/* What each leaf gives each target: `neutral` where it has no vote. */
static value *leaf_table(graph *g, const places *p, const value *weights, const tree_options *o,
                         double neutral) {
  const data_type type = weights->type;
  void *data;
  value *table = graph_constant_new(g, type, 2, (dim[]){p->leaves, o->targets}, &data);
  for (int64_t i = 0; data && i < p->leaves * o->targets; i++) {
    element_set_real(type, data, i, neutral);
  }
  for (int64_t start = 0; data && start < weights->shape[0]; start++) {
    tree_vote vote = {.more = p->leaf_at[start] >= 0};
    for (int64_t i = start; vote.more; i++) {
      vote = tree_vote_at(p->votes, i);
      if (vote.target == NO_TARGET) continue;
      const int64_t at = p->leaf_at[start] * o->targets + vote.target;
      const double a = element_real(type, data, at), b = element_real(type, weights->data, i);
      const double extreme = o->aggregate == VOTES_MIN ? fmin(a, b) : fmax(a, b);
      element_set_real(type, data, at, o->aggregate == VOTES_SUM ? a + b : extreme);
    }
  }
  return table;
}

value *decompose_tree_ensemble(graph *g, value_list inputs, const void *given) {
  const tree_options *o = given;
  const value *votes = inputs.items[TREE_VOTES];
  places p = {votes->data, ARENA_NEW(g->memory, int32_t, votes->shape[0])};
  if (graph_failed(g)) return inputs.items[TREE_INPUT];
  number_leaves(&p, inputs);
  const bool sums = o->aggregate == VOTES_SUM, least = o->aggregate == VOTES_MIN;
  const double neutral = sums ? 0 : least ? INFINITY : -INFINITY;
  value *table = leaf_table(g, &p, inputs.items[TREE_WEIGHTS], o, neutral);
  value *x = op_gather(g, table, descend(g, &p, inputs), 0);
  if (sums) {
    /* A running sum keeps the trees' order, and so the ties between classes. */
    x = graph_op(g, OP_CUMULATIVE_SUM, VALUES(x), &(cumulative_sum_options){1});
    return op_squeeze(g, op_slice_axis(g, x, 1, inputs.items[TREE_ROOTS]->shape[0] - 1, 1), 1);
  }
  x = op_reduce(g, least ? OP_REDUCE_MIN : OP_REDUCE_MAX, x, INTS(1), false);
  value *no_vote = op_equal(g, x, scalar_like(g, x, neutral));
  return op_where(g, no_vote, scalar_like(g, x, 0), x);
}
