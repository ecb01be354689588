#include "passes/axes.h"

axis_list axes_copy(int_list items) {
  axis_list copy = {items.count};
  for (int i = 0; i < items.count; i++) copy.items[i] = items.items[i];
  return copy;
}

axis_list axes_raised(int_list shape, int rank) {
  axis_list raised = {rank};
  for (int i = 0, own = shape.count - rank; i < rank; i++, own++)
    raised.items[i] = own < 0 ? 1 : shape.items[own];
  return raised;
}

axis_list axes_permute(int_list items, int_list permutation) {
  axis_list result = {permutation.count};
  for (int i = 0; i < result.count; i++) result.items[i] = items.items[permutation.items[i]];
  return result;
}

axis_list axes_invert(int_list permutation) {
  return axes_sorting(permutation);
}

axis_list axes_sorting(int_list keys) {
  axis_list order = {keys.count};
  for (int i = 0; i < keys.count; i++) {
    int at = i;
    for (; at > 0 && keys.items[order.items[at - 1]] > keys.items[i]; at--)
      order.items[at] = order.items[at - 1];
    order.items[at] = i;
  }
  return order;
}

axis_list axes_sorted(int_list axes) {
  axis_list order = axes_sorting(axes);
  return axes_permute(axes, as_ints(&order));
}

bool axes_are_trailing(int_list axes, int rank) {
  for (int i = 0; i < axes.count; i++)
    if (axes.items[i] < rank - axes.count) return false;
  return true;
}

static axis_list without_unit_axes(int_list shape, int_list axes) {
  axis_list kept = {0};
  for (int i = 0; i < axes.count; i++)
    if (shape.items[axes.items[i]] != 1) kept.items[kept.count++] = axes.items[i];
  return kept;
}

bool same_element_order(int_list shape, int_list a, int_list b) {
  axis_list first = without_unit_axes(shape, a), second = without_unit_axes(shape, b);
  return ints_equal(as_ints(&first), as_ints(&second));
}

bool keeps_element_order(int_list shape, int_list permutation) {
  axis_list identity = axes_sorted(permutation);
  return same_element_order(shape, permutation, as_ints(&identity));
}

bool is_channels_first_order(int_list shape, int_list permutation) {
  axis_list transposed = axes_permute(shape, permutation), back = axes_invert(permutation);
  axis_list channels_last = {shape.count};
  for (int i = 1; i < shape.count; i++) channels_last.items[i] = i + 1 < shape.count ? i + 1 : 1;
  return shape.count >= 3 &&
         same_element_order(as_ints(&transposed), as_ints(&back), as_ints(&channels_last));
}

bool moves_channels_first(const node *transpose) {
  return is_channels_first_order(shape_of(input_of(transpose, 0)), permutation_of(transpose));
}

value *normalize_over(graph *g, const node *norm, value *x, int_list axes) {
  axis_list order = axes_sorting(axes), sorted = axes_sorted(axes);
  value *inputs[] = {x, input_of(norm, NORM_SCALE), input_of(norm, NORM_BIAS)};
  for (int i = NORM_SCALE; i <= NORM_BIAS; i++)
    if (inputs[i]) inputs[i] = op_transpose(g, inputs[i], as_ints(&order));
  layer_norm_options options = {as_ints(&sorted), ((layer_norm_options *)norm->options)->epsilon};
  return graph_op(g, norm->op, (value_list){3, inputs}, &options);
}

/* ---- Reshapes ---- */

/* One side of a reshape, read from its last axis. */
typedef struct {
  int_list shape;
  int axis; /* -1 at the end */
  dim left; /* the part of that axis which no factor has taken */
} cursor;

static int previous_axis(const cursor *c) {
  int axis = c->axis - 1;
  while (axis >= 0 && c->shape.items[axis] == 1) axis--;
  return axis;
}

static void take(cursor *c, dim quotient) {
  c->left = quotient;
  if (quotient != 1) return;
  c->axis = previous_axis(c);
  if (c->axis >= 0) c->left = c->shape.items[c->axis];
}

static dim remaining(graph *g, const cursor *c) {
  return dim_mul(g->dims, dim_product(g->dims, c->shape.items, c->axis), c->left);
}

dim exact_quotient(graph *g, dim a, dim b) {
  if (a == b) return 1;
  if (dim_is_static(a) && !dim_is_static(b)) return 0;
  dim quotient = dim_floor_div(g->dims, a, b);
  return dim_mul(g->dims, quotient, b) == a ? quotient : 0;
}

/* Takes the next factor from both sides. Gives 0 if there is none. */
static dim next_factor(graph *g, cursor *a, cursor *b) {
  /* The sides have equally many elements, so a last axis is whatever the other side has left. */
  if (previous_axis(a) < 0) {
    a->left = remaining(g, b);
  } else if (previous_axis(b) < 0) {
    b->left = remaining(g, a);
  }
  dim size = exact_quotient(g, a->left, b->left) ? b->left : a->left;
  dim rest_a = exact_quotient(g, a->left, size), rest_b = exact_quotient(g, b->left, size);
  if (!rest_a || !rest_b) return 0;
  take(a, rest_a);
  take(b, rest_b);
  return size;
}

static void prepend(axis_list *list, dim item) {
  for (int i = list->count++; i > 0; i--) list->items[i] = list->items[i - 1];
  list->items[0] = item;
}

bool factor_shapes(graph *g, int_list from, int_list to, factoring *out_factoring) {
  if (ints_contain(from, 0) || ints_contain(to, 0)) return false;
  cursor a = {from, from.count}, b = {to, to.count};
  take(&a, 1);
  take(&b, 1);
  *out_factoring = (factoring){0};
  while (a.axis >= 0 && b.axis >= 0 && out_factoring->sizes.count < MAX_RANK) {
    prepend(&out_factoring->from, a.axis);
    prepend(&out_factoring->to, b.axis);
    dim size = next_factor(g, &a, &b);
    if (size == 0) return false;
    prepend(&out_factoring->sizes, size);
  }
  return a.axis < 0 && b.axis < 0;
}

bool match_shuffle(graph *g, const node *transpose, int_list shape, shuffle *out_shuffle) {
  if (!transpose || !factor_shapes(g, shape_of(result_of(transpose)), shape, &out_shuffle->factors))
    return false;
  axis_list source_axes =
      axes_permute(permutation_of(transpose), as_ints(&out_shuffle->factors.from));
  axis_list source_order = axes_sorting(as_ints(&source_axes));
  out_shuffle->places = axes_invert(as_ints(&source_order));
  out_shuffle->source = input_of(transpose, 0);
  return true;
}

value *shuffle_source(graph *g, const shuffle *s) {
  axis_list source_order = axes_invert(as_ints(&s->places));
  axis_list shape = axes_permute(as_ints(&s->factors.sizes), as_ints(&source_order));
  return op_reshape(g, s->source, as_ints(&shape));
}

/* The end of the run of factors from `begin` whose axes, on both sides, hold no other factor. */
static int group_end(const factoring *f, int begin) {
  int end = begin + 1;
  while (end < f->sizes.count &&
         (f->from.items[end] == f->from.items[end - 1] || f->to.items[end] == f->to.items[end - 1]))
    end++;
  return end;
}

value *reshape_operand(graph *g, value *operand, int_list from, int_list to, bool may_repeat) {
  if (ints_equal(from, to)) return operand;
  if (static_count(operand) == 1) return op_reshape(g, operand, NO_INTS);
  axis_list own = axes_raised(shape_of(operand), from.count);
  axis_list repeated = axes_copy(from), reshaped = axes_copy(to);
  factoring f;
  if (!factor_shapes(g, from, to, &f)) f.sizes.count = 0;
  for (int begin = 0, end = 0; begin < f.sizes.count; begin = end) {
    end = group_end(&f, begin);
    bool varies = false;
    for (int i = begin; i < end; i++) varies |= own.items[f.from.items[i]] != 1;
    if (varies && end - begin > 1) continue;
    for (int i = begin; i < end; i++) {
      dim size = own.items[f.from.items[i]];
      repeated.items[f.from.items[i]] = reshaped.items[f.to.items[i]] = size;
    }
  }
  if (!ints_equal(as_ints(&own), as_ints(&repeated))) {
    if (!may_repeat) return NULL;
    operand = op_expand(g, operand, as_ints(&repeated));
  }
  return op_reshape(g, operand, as_ints(&reshaped));
}
