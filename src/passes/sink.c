/* Transposes and reshapes move past their consumers, until they cancel or a back end reads through
 * them. That keeps images channels-last, and puts arithmetic next to the product that feeds it.
 *
 * When one operand's view sinks, the others get its inverse. No condition here may then hold for
 * that inverse, or the two would take turns for ever. */
#include "passes/axes.h"
#include "passes/match.h"

enum { MAX_LOOK_BACK = 6 };

/* Whether `v` is not repeated along any axis of `result`, as far as can be known. */
static bool spans(const value *v, const value *result) {
  axis_list shape = axes_raised(shape_of(v), result->rank);
  for (int i = 0; i < result->rank; i++)
    if (shape.items[i] == 1 && result->shape[i] != 1) return false;
  return true;
}

/* A view of weights sinks only where there are no activations, whose layout matters more. */
static bool may_lead(const node *n, const value *view) {
  return !is_constant(view) || has_constants_from(n, 0);
}

/* ---- Transposes ---- */

/* The transpose of `operand`'s source that undoing `lead` on it would leave. */
typedef struct {
  const value *source;
  axis_list shape, permutation; /* of the source, raised to the result's rank */
} leftover;

static leftover undo(const node *lead, const value *operand) {
  leftover left = {operand, .permutation = axes_invert(permutation_of(lead))};
  const node *own = value_made_by(operand, OP_TRANSPOSE);
  if (own && operand->rank == left.permutation.count) {
    left.source = input_of(own, 0);
    left.permutation = axes_permute(permutation_of(own), as_ints(&left.permutation));
  }
  left.shape = axes_raised(shape_of(left.source), left.permutation.count);
  return left;
}

static bool follows_freely(const node *n, const node *lead, const value *operand) {
  leftover left = undo(lead, operand);
  if (keeps_element_order(as_ints(&left.shape), as_ints(&left.permutation))) return true;
  if (is_constant(operand)) return !is_constant(result_of(lead));
  int last = left.permutation.count - 1;
  return n->op != OP_CONCAT && !spans(operand, result_of(n)) &&
         (left.permutation.items[last] == last || permutation_of(lead).items[last] == last);
}

static bool comes_from_convolution(const value *v, int depth) {
  const node *n = v->producer;
  if (!n || depth == MAX_LOOK_BACK) return false;
  if (op_is_float_conv(n->op) || op_is_transposed_conv(n->op)) return true;
  if (n->op == OP_RESHAPE) return comes_from_convolution(input_of(n, 0), depth + 1);
  for (int i = 0; op_get(n->op)->flags & OP_ELEMENTWISE && i < n->inputs.count; i++)
    if (comes_from_convolution(input_of(n, i), depth + 1)) return true;
  return false;
}

/* Where layouts meet, one has to be copied, and channels-last wins. With one spatial axis the two
 * look alike, and only a convolution tells which is which. */
static bool yields_to_image(const node *lead, const value *operand) {
  if (!moves_channels_first(lead) || is_constant(result_of(lead))) return false;
  leftover left = undo(lead, operand);
  return !is_channels_first_order(as_ints(&left.shape), as_ints(&left.permutation)) ||
         (comes_from_convolution(input_of(lead, 0), 0) && !comes_from_convolution(left.source, 0));
}

static bool all_follow(const node *n, const node *lead) {
  for (int i = 0; i < n->inputs.count; i++) {
    const value *v = input_of(n, i);
    if (v && !follows_freely(n, lead, v) && !yields_to_image(lead, v)) return false;
  }
  return true;
}

/* Few candidates are tried, as a concat may have any number of parts. */
static const node *find_lead(const node *n) {
  for (int i = 0, tried = 0; i < n->inputs.count && tried < MAX_LOOK_BACK; i++) {
    const node *transpose = value_made_by(input_of(n, i), OP_TRANSPOSE);
    if (!transpose || input_of(n, i)->rank != result_of(n)->rank) continue;
    if (n->op != OP_CONCAT && !spans(input_of(n, i), result_of(n))) continue;
    if (may_lead(n, input_of(n, i)) && all_follow(n, transpose)) return transpose;
    tried++;
  }
  return NULL;
}

static value *transpose_afterwards(graph *g, const node *n) {
  const node *lead = find_lead(n);
  if (!lead) return NULL;
  int_list permutation = permutation_of(lead);
  axis_list back = axes_invert(permutation);
  value_list inputs = copy_inputs(g, n);
  for (int i = 0; i < inputs.count; i++) {
    value *v = inputs.items[i];
    if (v && v->rank > 0)
      inputs.items[i] = op_transpose(g, op_raise_rank(g, v, back.count), as_ints(&back));
  }
  const void *options = n->options;
  axis_options along = {0};
  if (n->op == OP_CONCAT) {
    along.axis = permutation.items[((const axis_options *)options)->axis];
    options = &along;
  }
  return op_transpose(g, graph_op(g, n->op, inputs, options), permutation);
}

/* ---- Reshapes ---- */

/* Whether arithmetic on `v` could run on the tiles of a product as they are made. */
static bool is_fresh_product(const value *v, int depth) {
  const node *n = v->uses == 1 && depth < MAX_LOOK_BACK ? v->producer : NULL;
  if (!n) return false;
  if (n->op == OP_MATMUL || n->op == OP_MATMUL_INTEGER || op_is_float_conv(n->op)) return true;
  for (int i = 0; op_get(n->op)->flags & OP_ELEMENTWISE && i < n->inputs.count; i++)
    if (value_same_shape(input_of(n, i), v) && is_fresh_product(input_of(n, i), depth + 1))
      return true;
  return false;
}

static bool follows_reshape(const node *lead, const value *operand) {
  const value *source = input_of(lead, 0);
  if (!spans(operand, result_of(lead)) || (is_constant(operand) && !is_constant(source)))
    return true;
  if (value_made_by(operand, OP_RESHAPE)) operand = input_of(operand->producer, 0);
  if (value_same_shape(operand, source)) return true;
  return result_of(lead)->uses == 1 && is_fresh_product(source, 0) &&
         !is_fresh_product(operand, 0) && !value_made_by(operand, OP_TRANSPOSE);
}

static value *apply_before_reshape(graph *g, const node *n, const node *lead) {
  const value *source = input_of(lead, 0);
  value_list inputs = copy_inputs(g, n);
  for (int i = 0; i < inputs.count; i++) {
    value *v = inputs.items[i];
    if (!v) continue;
    /* Quantisation parameters have the input's rank, and blocks, which are no broadcast. */
    bool is_parameter = i > 0 && !(op_get(n->op)->flags & OP_ELEMENTWISE);
    if (is_parameter ? static_count(v) != 1 : !follows_reshape(lead, v)) return NULL;
    v = reshape_operand(g, v, shape_of(result_of(n)), shape_of(source), false);
    if (!v) return NULL;
    inputs.items[i] = op_get(n->op)->flags & OP_ELEMENTWISE ? v : op_raise_rank(g, v, source->rank);
  }
  return graph_op(g, n->op, inputs, n->options);
}

static value *reshape_afterwards(graph *g, const node *n) {
  for (int i = 0; i < n->inputs.count; i++) {
    const node *lead = value_made_by(input_of(n, i), OP_RESHAPE);
    if (!lead || !may_lead(n, input_of(n, i)) || !value_same_shape(input_of(n, i), result_of(n)))
      continue;
    value *result = apply_before_reshape(g, n, lead);
    if (result) return result;
  }
  return NULL;
}

const rule sink_rules[] = {
    RULE(ANY_ELEMENTWISE, transpose_afterwards),
    RULE(OP_QUANTIZE_LINEAR, transpose_afterwards),
    RULE(OP_DEQUANTIZE_LINEAR, transpose_afterwards),
    RULE(OP_CONCAT, transpose_afterwards),
    RULE(ANY_ELEMENTWISE, reshape_afterwards),
    RULE(OP_QUANTIZE_LINEAR, reshape_afterwards),
    RULE(OP_DEQUANTIZE_LINEAR, reshape_afterwards),
    {0},
};
