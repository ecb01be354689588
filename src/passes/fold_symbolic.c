/* Integer operators on tensors whose elements are dims. */
#include "passes/fold.h"

dim fold_truncating_div(dim_table *t, dim a, dim b) {
  dim same_sign = dim_equal(t, dim_less(t, a, 0), dim_less(t, b, 0));
  if (same_sign == 1) return dim_floor_div(t, a, b);
  return dim_select(t, same_sign, dim_floor_div(t, a, b), dim_ceil_div(t, a, b));
}

static dim is_zero(dim_table *t, dim x) {
  return dim_equal(t, x, 0);
}

static dim is_true(dim_table *t, dim x) {
  return dim_low(t, x) >= 0 && dim_high(t, x) <= 1 ? x : is_zero(t, is_zero(t, x));
}

static bool arithmetic(dim_table *t, op_id op, dim a, dim b, dim *out) {
  if (!dim_is_moderate(a) || !dim_is_moderate(b)) return false;
  switch (op) {
  case OP_NEG:
    *out = dim_sub(t, 0, a);
    return true;
  case OP_ABS:
    *out = dim_max(t, a, dim_sub(t, 0, a));
    return true;
  case OP_ADD:
    *out = dim_add(t, a, b);
    return true;
  case OP_SUB:
    *out = dim_sub(t, a, b);
    return true;
  case OP_MUL:
    *out = dim_mul(t, a, b);
    return true;
  case OP_DIV:
    *out = b == 0 ? 0 : fold_truncating_div(t, a, b);
    return true;
  case OP_MOD:
    *out = b == 0 ? 0 : dim_mod(t, a, b);
    return true;
  case OP_REMAINDER:
    *out = b == 0 ? 0 : dim_sub(t, a, dim_mul(t, b, fold_truncating_div(t, a, b)));
    return true;
  default:
    return false;
  }
}

/* One element of an element-wise operator's result, from one of each operand. */
static bool combine(dim_table *t, op_id op, const dim x[3], dim *out) {
  switch (op) {
  case OP_IDENTITY:
  case OP_CAST:
    *out = x[0];
    return true;
  case OP_RELU:
    *out = dim_max(t, x[0], 0);
    return true;
  case OP_MIN:
    *out = dim_min(t, x[0], x[1]);
    return true;
  case OP_MAX:
    *out = dim_max(t, x[0], x[1]);
    return true;
  case OP_EQUAL:
    *out = dim_equal(t, x[0], x[1]);
    return true;
  case OP_NOT_EQUAL:
    *out = is_zero(t, dim_equal(t, x[0], x[1]));
    return true;
  case OP_LESSER:
    *out = dim_less(t, x[0], x[1]);
    return true;
  case OP_GREATER:
    *out = dim_less(t, x[1], x[0]);
    return true;
  case OP_LESSER_OR_EQUAL:
    *out = is_zero(t, dim_less(t, x[1], x[0]));
    return true;
  case OP_GREATER_OR_EQUAL:
    *out = is_zero(t, dim_less(t, x[0], x[1]));
    return true;
  case OP_LOGICAL_NOT:
    *out = is_zero(t, x[0]);
    return true;
  case OP_LOGICAL_AND:
    *out = dim_min(t, is_true(t, x[0]), is_true(t, x[1]));
    return true;
  case OP_LOGICAL_OR:
    *out = dim_max(t, is_true(t, x[0]), is_true(t, x[1]));
    return true;
  case OP_LOGICAL_XOR:
    *out = dim_equal(t, is_true(t, x[0]), is_zero(t, x[1]));
    return true;
  case OP_WHERE:
    *out = dim_select(t, x[0], x[1], x[2]);
    return true;
  default:
    return arithmetic(t, op, x[0], x[1], out);
  }
}

static bool clamp_element(dim_table *t, const clamp_options *bounds, dim *x) {
  dim low = INT64_MIN, high = INT64_MAX;
  if (bounds->min.kind != NUMBER_ABSENT) element_set_number(WEFT_INT64, &low, 0, bounds->min);
  if (bounds->max.kind != NUMBER_ABSENT) element_set_number(WEFT_INT64, &high, 0, bounds->max);
  if (!dim_is_static(low) || !dim_is_static(high)) return false;
  *x = dim_min(t, dim_max(t, *x, low), high);
  return true;
}

static bool fold_elementwise(graph *g, const node *n, const dim *const *inputs, dim *out) {
  const value *result = n->outputs.items[0];
  if (n->inputs.count > 3) return false;
  for (int64_t i = 0; i < static_count(result); i++) {
    dim x[3] = {0};
    for (int k = 0; k < n->inputs.count; k++)
      x[k] = inputs[k][fold_source_index(n->inputs.items[k], result, i)];
    out[i] = x[0];
    if (n->op == OP_CLAMP ? !clamp_element(g->dims, n->options, &out[i])
                          : !combine(g->dims, n->op, x, &out[i]))
      return false;
    if (result->type == WEFT_BOOL) out[i] = is_true(g->dims, out[i]);
  }
  return true;
}

static bool fold_reduction(dim_table *t, const node *n, op_id step, const dim *input, dim *out) {
  int64_t count = static_count(n->inputs.items[0]);
  if (count == 0 || static_count(n->outputs.items[0]) != 1) return false;
  *out = input[0];
  for (int64_t i = 1; i < count; i++)
    if (!combine(t, step, (dim[3]){*out, input[i]}, out)) return false;
  return true;
}

static bool fold_cumulative_sum(dim_table *t, const node *n, const dim *input, dim *out) {
  const cumulative_sum_options *options = n->options;
  const value *x = n->inputs.items[0];
  if (x->rank != 1) return false;
  dim sum = 0;
  for (int64_t i = 0; i < x->shape[0]; i++) {
    int64_t at = options->reversed ? x->shape[0] - 1 - i : i;
    dim before = sum;
    if (!arithmetic(t, OP_ADD, before, input[at], &sum)) return false;
    out[at] = options->exclusive ? before : sum;
  }
  return true;
}

static bool fold_range(dim_table *t, const range_options *range, dim *out) {
  for (int64_t i = 0; i < range->count; i++)
    if (!arithmetic(t, OP_MUL, range->step, i, &out[i]) ||
        !arithmetic(t, OP_ADD, range->start, out[i], &out[i]))
      return false;
  return true;
}

static bool compute(graph *g, const node *n, const dim *const *inputs, dim *out) {
  dim_table *t = g->dims;
  switch (n->op) {
  case OP_REDUCE_SUM:
    return fold_reduction(t, n, OP_ADD, inputs[0], out);
  case OP_REDUCE_PRODUCT:
    return fold_reduction(t, n, OP_MUL, inputs[0], out);
  case OP_REDUCE_MIN:
    return fold_reduction(t, n, OP_MIN, inputs[0], out);
  case OP_REDUCE_MAX:
    return fold_reduction(t, n, OP_MAX, inputs[0], out);
  case OP_CUMULATIVE_SUM:
    return fold_cumulative_sum(t, n, inputs[0], out);
  default:
    return (op_get(n->op)->flags & OP_ELEMENTWISE) && fold_elementwise(g, n, inputs, out);
  }
}

/* Exporters hold sizes in int32 as readily as in int64, so a symbolic size is taken to fit it. */
static bool fits(const dim_table *t, dim x, data_type type) {
  if (type == WEFT_INT32 && !dim_is_static(x)) return true;
  int64_t high = dim_high(t, x);
  return dim_low(t, x) >= type_lowest(type) && (high < 0 || (uint64_t)high <= type_highest(type));
}

static bool emit(graph *g, const value *like, const dim *elements, value **out_value) {
  for (int64_t i = 0; i < static_count(like); i++)
    if (!fits(g->dims, elements[i], like->type)) return false;
  *out_value = op_dims(g, like->type, shape_of(like), elements);
  return !graph_failed(g);
}

static bool fold_known_inputs(graph *g, const node *n, arena *scratch, value **out_values) {
  bool moves = op_get(n->op)->flags & OP_MOVES_DATA;
  int count = moves ? fold_moved_inputs(n) : n->inputs.count;
  const dim **inputs = ARENA_NEW(scratch, const dim *, count);
  if (!inputs) return false;
  for (int i = 0; i < count; i++)
    if (!n->inputs.items[i] || !fold_known_ints(g, n->inputs.items[i], &inputs[i])) return false;
  if (!moves) {
    dim result[MAX_SYMBOLIC_ELEMENTS] = {0};
    return compute(g, n, inputs, result) && emit(g, n->outputs.items[0], result, out_values);
  }
  dim **results = fold_move(n, inputs, scratch);
  for (int i = 0; results && i < n->outputs.count; i++)
    if (!emit(g, n->outputs.items[i], results[i], &out_values[i])) return false;
  return results != NULL;
}

static bool reads_symbolic_ints(const node *n) {
  for (int i = 0; i < n->inputs.count; i++)
    if (value_made_by(n->inputs.items[i], OP_DIMS)) return true;
  return false;
}

bool fold_symbolic(graph *g, const node *n, value **out_values) {
  const value *result = n->outputs.items[0];
  if (type_is_float(result->type)) return false;
  dim elements[MAX_SYMBOLIC_ELEMENTS] = {0};
  if (n->op == OP_RANGE)
    return fold_range(g->dims, n->options, elements) && emit(g, result, elements, out_values);
  if (n->op == OP_CAST && type_is_float(n->inputs.items[0]->type))
    return result->type != WEFT_BOOL && fold_truncated_reals(g, n->inputs.items[0], elements) &&
           emit(g, result, elements, out_values);
  if (!reads_symbolic_ints(n)) return false;
  arena scratch = {0};
  bool folded = fold_known_inputs(g, n, &scratch, out_values);
  if (scratch.exhausted) graph_try(g, WEFT_OUT_OF_MEMORY_ERROR);
  arena_free(&scratch);
  return folded;
}
