/* Arithmetic on 16-bit floats that the target lacks becomes float32 arithmetic between casts.
 *
 * Each result is narrowed again, and an identity on top marks that cast as one that nobody asked
 * for: the next widened node reads the float32 value behind it. The graph's own identities are
 * gone before this pass, and the marks go in the one after. */
#include "graph/ops/decoder.h"
#include "passes/match.h"

static bool is_too_narrow(const graph *g, const value *v) {
  return v && type_is_half(v->type) && !(g->target->native_floats & TYPE_BIT(v->type));
}

/* The float32 value that this pass narrowed to `v`, or NULL. */
static value *unrounded(const value *v) {
  const node *mark = value_made_by(v, OP_IDENTITY);
  const node *cast = mark ? value_made_by(input_of(mark, 0), OP_CAST) : NULL;
  return cast ? input_of(cast, 0) : NULL;
}

static bool only_selects(const node *n) {
  if (n->op == OP_SCATTER_ELEMENTS || n->op == OP_SCATTER_ND)
    return ((const scatter_options *)n->options)->reduction == SCATTER_REPLACE;
  return n->op == OP_WHERE || n->op == OP_WRITE_CACHE || n->op == OP_SLIDE_CACHE ||
         (op_get(n->op)->flags & OP_MOVES_DATA);
}

/* Whether the least change in an input can make a jump in the result. */
static bool needs_rounded_inputs(const node *n) {
  for (int i = 0; i < n->outputs.count; i++)
    if (!type_is_float(n->outputs.items[i]->type)) return true;
  op_id op = n->op;
  return op == OP_FLOOR || op == OP_CEIL || op == OP_ROUND_EVEN || op == OP_SIGN || op == OP_MOD ||
         op == OP_REMAINDER;
}

/* quantizeLinear rounds its quotient to the scale's type. */
static bool depends_on_type(op_id op) {
  return op == OP_CAST || op == OP_BIT_CAST || op == OP_QUANTIZE_LINEAR;
}

/* expertMatmul takes 16-bit weights beside a float32 input. */
static bool needs_widening(const graph *g, const node *n, int input) {
  return is_too_narrow(g, input_of(n, input)) &&
         (n->op != OP_EXPERT_MATMUL || input != EXPERT_WEIGHTS);
}

static bool should_widen(const graph *g, const node *n) {
  if (n->op == OP_IDENTITY || depends_on_type(n->op)) return false;
  bool any_half = false, any_widened = false, any_narrow = false;
  for (int i = 0; i < n->inputs.count; i++) {
    const value *v = input_of(n, i);
    if (!needs_widening(g, n, i)) continue;
    any_half = true;
    any_widened |= unrounded(v) != NULL;
    any_narrow |= !unrounded(v) && !is_constant(v);
  }
  return only_selects(n) ? any_widened && !any_narrow : any_half;
}

static bool widen(graph *g, const node *n, value **out_values) {
  if (!should_widen(g, n)) return false;
  value_list inputs = copy_inputs(g, n);
  for (int i = 0; i < inputs.count; i++) {
    value *v = inputs.items[i];
    if (!needs_widening(g, n, i)) continue;
    bool skips_rounding = unrounded(v) && !needs_rounded_inputs(n);
    inputs.items[i] = skips_rounding ? unrounded(v) : op_cast(g, v, WEFT_FLOAT32);
  }
  value_list results = graph_apply(g, n->op, inputs, n->options);
  for (int i = 0; i < n->outputs.count; i++) {
    value *result = graph_result(g, results, i);
    data_type type = n->outputs.items[i]->type;
    out_values[i] = result->type == type ? result : op_identity(g, op_cast(g, result, type));
  }
  return true;
}

const rule widen_rules[] = {RULE_FOR_ALL_OUTPUTS(ANY_OPERATOR, widen), {0}};
