/* A mask that hides later keys becomes attention's `causal` option. That halves the work, and what
 * is left of the mask no longer grows with the square of the length. */
#include <math.h>

#include "passes/axes.h"
#include "passes/match.h"

enum { MAX_CONJUNCTION_DEPTH = 3 };

typedef struct {
  dim rows, columns;
  bool found;
  dim offset;
} causality;

/* `v` before a reshape that only puts axes in front. */
static value *unraised(value *v) {
  if (!value_made_by(v, OP_RESHAPE) || input_of(v->producer, 0)->rank > v->rank) return v;
  axis_list shape = axes_raised(shape_of(input_of(v->producer, 0)), v->rank);
  return ints_equal(as_ints(&shape), shape_of(v)) ? input_of(v->producer, 0) : v;
}

/* Whether `v` is one matrix of this size that counts up from `out_start`. */
static bool match_positions(const value *v, dim rows, dim columns, dim *out_start) {
  int rank = v->rank < 2 ? 2 : v->rank;
  axis_list shape = axes_raised(shape_of(v), rank), matrix = axes_raised(INTS(rows, columns), rank);
  const node *range =
      value_made_by(value_made_by(v, OP_RESHAPE) ? input_of(v->producer, 0) : v, OP_RANGE);
  if (!range || v->type != WEFT_INT64 || !ints_equal(as_ints(&shape), as_ints(&matrix)))
    return false;
  const range_options *options = range->options;
  *out_start = options->start;
  return options->step == 1 && dim_is_moderate(options->start);
}

static bool match_comparison(graph *g, const node *n, causality *c) {
  bool keys_first = n->op == OP_LESSER_OR_EQUAL || n->op == OP_LESSER;
  if (!keys_first && n->op != OP_GREATER_OR_EQUAL && n->op != OP_GREATER) return false;
  dim first_key = 0, first_query = 0;
  if (!match_positions(input_of(n, keys_first ? 0 : 1), 1, c->columns, &first_key) ||
      !match_positions(input_of(n, keys_first ? 1 : 0), c->rows, 1, &first_query))
    return false;
  bool is_strict = n->op == OP_LESSER || n->op == OP_GREATER;
  c->offset = dim_sub(g->dims, dim_sub(g->dims, first_query, first_key), is_strict);
  return true;
}

/* The conjunction `v` without its first causal term; NULL if that was all of it. */
static value *without_causal_term(graph *g, value *v, causality *c, int depth) {
  const node *n = unraised(v)->producer;
  if (!n || c->found) return v;
  c->found = match_comparison(g, n, c);
  if (c->found) return NULL;
  if (n->op != OP_LOGICAL_AND || depth == MAX_CONJUNCTION_DEPTH) return v;
  value *a = without_causal_term(g, input_of(n, 0), c, depth + 1);
  value *b = without_causal_term(g, input_of(n, 1), c, depth + 1);
  if (!c->found) return v;
  return a && b ? op_logical_and(g, a, b) : op_cast(g, a ? a : b, WEFT_BOOL);
}

/* A finite fill gives hidden keys weight in a row that hides all, so there must be no such row. */
static bool hides_entirely(graph *g, const causality *c, double fill, bool is_only_mask) {
  if (!c->found) return false;
  return fill == -INFINITY ||
         (fill <= SWALLOWING_BIAS && is_only_mask && dim_low(g->dims, c->offset) >= 0);
}

static value *recognize_causal_mask(graph *g, const node *n) {
  attention_options options = *(const attention_options *)n->options;
  value *query = input_of(n, ATTENTION_QUERY), *key = input_of(n, ATTENTION_KEY);
  value *bias = input_of(n, ATTENTION_BIAS), *keep = input_of(n, ATTENTION_KEEP);
  causality c = {query->shape[2], key->shape[2]};
  if (options.causal) return NULL;
  if (keep) keep = without_causal_term(g, keep, &c, 0);
  double fill = options.fill, kept = 0;
  if (!c.found) {
    const node *choice = bias ? value_made_by(unraised(bias), OP_WHERE) : NULL;
    if (!choice || !value_scalar(input_of(choice, 1), &kept) || kept != 0 ||
        !value_scalar(input_of(choice, 2), &fill))
      return NULL;
    value *rest = without_causal_term(g, input_of(choice, 0), &c, 0);
    bias = rest ? op_where(g, rest, input_of(choice, 1), input_of(choice, 2)) : NULL;
  }
  if (!hides_entirely(g, &c, fill, !bias && !keep)) return NULL;
  options.causal = true;
  options.causal_offset = c.offset;
  return graph_op(
      g, OP_ATTENTION,
      VALUES(query, key, input_of(n, ATTENTION_VALUE), bias, keep, input_of(n, ATTENTION_SINK)),
      &options);
}

const rule causal_rules[] = {RULE(OP_ATTENTION, recognize_causal_mask), {0}};
