/* Local identities: nodes that change nothing, and pairs that one node can do. */
#include <math.h>

#include "passes/axes.h"
#include "passes/match.h"
#include "passes/passes.h"

enum { LARGEST_UNROLLED_POWER = 4 };

static value *broadcast_to_result(graph *g, const node *n, value *x) {
  return op_expand(g, op_cast(g, x, result_of(n)->type), shape_of(result_of(n)));
}

static value *drop_identity(graph *g, const node *n) {
  (void)g;
  return input_of(n, 0);
}

/* x + 0, x * 1, x and true, and the like. */
static value *drop_neutral_operand(graph *g, const node *n) {
  double neutral = n->op == OP_MUL || n->op == OP_DIV || n->op == OP_LOGICAL_AND ? 1 : 0;
  int first = n->op == OP_SUB || n->op == OP_DIV ? 1 : 0;
  for (int i = first; i < 2; i++) {
    double x = 0;
    if (match_uniform(input_of(n, i), &x) && x == neutral)
      return broadcast_to_result(g, n, input_of(n, 1 - i));
  }
  return NULL;
}

static value *choose_known_branch(graph *g, const node *n) {
  double condition = 0;
  if (!match_uniform(input_of(n, 0), &condition)) return NULL;
  return broadcast_to_result(g, n, input_of(n, condition != 0 ? 1 : 2));
}

static value *drop_double_negation(graph *g, const node *n) {
  const node *inner = value_made_by(input_of(n, 0), n->op);
  return inner ? op_cast(g, input_of(inner, 0), result_of(n)->type) : NULL;
}

/* Mask builders write "every position" as `positions >= 0`. */
static value *prove_positions_in_range(graph *g, const node *n) {
  const value *positions = input_of(n, 0);
  if (value_made_by(positions, OP_RESHAPE)) positions = input_of(positions->producer, 0);
  const node *range = value_made_by(positions, OP_RANGE);
  double least = 0;
  if (!range || positions->type != WEFT_INT64 || !value_scalar(input_of(n, 1), &least)) return NULL;
  const range_options *options = range->options;
  if (least > 0 || dim_low(g->dims, options->start) < 0 || dim_low(g->dims, options->step) < 0)
    return NULL;
  return broadcast_to_result(g, n, graph_scalar(g, WEFT_BOOL, 1));
}

/* Positions after a cache are a range plus the cache's length. */
static value *shift_range(graph *g, const node *n) {
  const node *range = NULL;
  const value *shift = match_operand(n, OP_RANGE, &range);
  const dim *known = NULL;
  if (!shift || shift->type != WEFT_INT64 || static_count(shift) != 1 ||
      !fold_known_ints(g, shift, &known))
    return NULL;
  range_options options = *(const range_options *)range->options;
  if (!dim_is_moderate(options.start) || !dim_is_moderate(known[0])) return NULL;
  options.start = dim_add(g->dims, options.start, known[0]);
  return graph_op(g, OP_RANGE, (value_list){0}, &options);
}

/* Whether casting from `from` to `wide` and on gives what casting directly does. */
static bool is_exact_step(data_type from, data_type wide) {
  if (from == WEFT_BOOL) return true;
  if (type_is_float(from) != type_is_float(wide)) return false;
  if (type_is_float(from)) return type_bits(wide) > type_bits(from);
  return type_lowest(wide) <= type_lowest(from) && type_highest(wide) >= type_highest(from);
}

static value *merge_casts(graph *g, const node *n) {
  value *x = input_of(n, 0);
  if (x->type == result_of(n)->type) return x;
  const node *inner = value_made_by(x, OP_CAST);
  if (!inner || !is_exact_step(input_of(inner, 0)->type, x->type)) return NULL;
  return op_cast(g, input_of(inner, 0), result_of(n)->type);
}

static value *bounded(graph *g, value *x, double low, double high) {
  if (low == -INFINITY && high == INFINITY) return x;
  return low == 0 && high == INFINITY ? op_relu(g, x) : op_clamp(g, x, low, high);
}

static value *bound_to_clamp(graph *g, const node *n) {
  value *x = NULL;
  double bound = 0;
  if (!match_scalar_operand(n, &x, &bound) || !type_is_float(x->type) || isnan(bound)) return NULL;
  return n->op == OP_MAX ? bounded(g, x, bound, INFINITY) : bounded(g, x, -INFINITY, bound);
}

static value *merge_clamps(graph *g, const node *n) {
  value *x = input_of(n, 0);
  double low = 0, high = 0, inner_low = 0, inner_high = 0;
  if (!match_clamp(n, &low, &high)) return NULL;
  if (x->uses == 1 && match_clamp(x->producer, &inner_low, &inner_high))
    return bounded(g, input_of(x->producer, 0), fmin(fmax(inner_low, low), high),
                   fmin(fmax(inner_high, low), high));
  bool has_plainer_form = high == INFINITY && (low == 0 || low == -INFINITY);
  return n->op == OP_CLAMP && has_plainer_form ? bounded(g, x, low, high) : NULL;
}

static value *unroll_power(graph *g, const node *n) {
  value *x = input_of(n, 0);
  double power = 0;
  if (!type_is_float(x->type) || !value_scalar(input_of(n, 1), &power)) return NULL;
  if (power == -1) return op_reciprocal(g, x);
  if (power < 1 || power > LARGEST_UNROLLED_POWER || power != floor(power)) return NULL;
  value *result = x;
  for (int i = 1; i < (int)power; i++) result = op_mul(g, result, x);
  return result;
}

/* Arithmetic is done once, before its operands are repeated. */
static value *expand_afterwards(graph *g, const node *n) {
  bool found = false;
  for (int i = 0; i < n->inputs.count; i++)
    found |= value_made_by(input_of(n, i), OP_EXPAND) != NULL;
  if (!found) return NULL;
  value_list inputs = copy_inputs(g, n);
  for (int i = 0; i < inputs.count; i++)
    if (value_made_by(inputs.items[i], OP_EXPAND))
      inputs.items[i] = input_of(inputs.items[i]->producer, 0);
  return broadcast_to_result(g, n, graph_op(g, n->op, inputs, n->options));
}

static value *sort_reduced_axes(graph *g, const node *n) {
  const reduce_options *options = n->options;
  axis_list sorted = axes_sorted(options->axes);
  if (ints_equal(as_ints(&sorted), options->axes)) return NULL;
  return op_reduce(g, n->op, input_of(n, 0), as_ints(&sorted), options->keep_dimensions);
}

/* A reshape that puts back the axes which a reduction dropped. */
static value *keep_reduced_axes(graph *g, const node *n) {
  const node *reduction = input_of(n, 0)->producer;
  if (!reduction || !is_reduction(reduction->op) || input_of(n, 0)->uses != 1) return NULL;
  const reduce_options *options = reduction->options;
  axis_list kept = axes_copy(shape_of(input_of(reduction, 0)));
  for (int i = 0; i < options->axes.count; i++) kept.items[options->axes.items[i]] = 1;
  if (!ints_equal(as_ints(&kept), shape_of(result_of(n)))) return NULL;
  return op_reduce(g, reduction->op, input_of(reduction, 0), options->axes, true);
}

const rule simplify_rules[] = {
    RULE(OP_IDENTITY, drop_identity),
    RULE_FOR_ALL_OUTPUTS(ANY_OPERATOR, passes_fold_small),
    RULE(OP_ADD, drop_neutral_operand),
    RULE(OP_SUB, drop_neutral_operand),
    RULE(OP_MUL, drop_neutral_operand),
    RULE(OP_DIV, drop_neutral_operand),
    RULE(OP_LOGICAL_AND, drop_neutral_operand),
    RULE(OP_LOGICAL_OR, drop_neutral_operand),
    RULE(OP_WHERE, choose_known_branch),
    RULE(OP_NEG, drop_double_negation),
    RULE(OP_LOGICAL_NOT, drop_double_negation),
    RULE(OP_GREATER_OR_EQUAL, prove_positions_in_range),
    RULE(OP_ADD, shift_range),
    RULE(OP_CAST, merge_casts),
    RULE(OP_MAX, bound_to_clamp),
    RULE(OP_MIN, bound_to_clamp),
    RULE(OP_CLAMP, merge_clamps),
    RULE(OP_RELU, merge_clamps),
    RULE(OP_POW, unroll_power),
    RULE(ANY_ELEMENTWISE, expand_afterwards),
    RULE(ANY_REDUCTION, sort_reduced_axes),
    RULE(OP_RESHAPE, keep_reduced_axes),
    {0},
};
