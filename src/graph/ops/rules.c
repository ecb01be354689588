#include "graph/ops/rules.h"

#include <inttypes.h>

#include "base/integer.h"

static const char *operand_name(const node *n, int operand) {
  return op_get(n->op)->operands[operand].name;
}

void rule_same_as_input(graph *g, node *n) {
  const value *input = n->inputs.items[0];
  node_add_output(g, n, input->type, input->rank, input->shape);
}

bool rule_range(graph *g, const char *name, int64_t found, int64_t low, int64_t high) {
  if (found < low || found > high)
    graph_fail(g, WEFT_TYPE_ERROR, "%s is %" PRId64 ", expected %" PRId64 " to %" PRId64, name,
               found, low, high);
  return !graph_failed(g);
}

bool rule_axis(graph *g, dim axis, int rank) {
  return rule_range(g, "axis", axis, 0, rank - 1);
}

bool rule_axes(graph *g, const char *name, int_list axes, int rank, unsigned *out_axes) {
  unsigned seen = 0;
  for (int i = 0; i < axes.count; i++) {
    dim axis = axes.items[i];
    if (axis < 0 || axis >= rank || (seen >> axis & 1)) {
      graph_fail(g, WEFT_TYPE_ERROR, "%s is %s, expected distinct axes below the rank, %d", name,
                 graph_shape_text(g, axes.count, axes.items), rank);
      break;
    }
    seen |= 1U << axis;
  }
  if (out_axes) *out_axes = seen;
  return !graph_failed(g);
}

static void check_length(graph *g, const char *name, int found, int expected) {
  if (found != expected)
    graph_fail(g, WEFT_TYPE_ERROR, "%s has %d items, expected %d", name, found, expected);
}

bool rule_length(graph *g, const char *name, int_list list, int count) {
  if (!list.items) graph_fail(g, WEFT_TYPE_ERROR, "%s is missing", name);
  check_length(g, name, list.count, count);
  return !graph_failed(g);
}

void rule_reals_length(graph *g, const char *name, real_list list, int count) {
  if (list.items) check_length(g, name, list.count, count);
}

bool rule_items(graph *g, const char *name, int_list list, int64_t low, int64_t high) {
  for (int i = 0; i < list.count; i++) {
    dim item = list.items[i];
    if (!dim_is_static(item))
      graph_require_at_least(g, item, low, name);
    else if (item < low || item > high)
      graph_fail(g, WEFT_TYPE_ERROR, "%s[%d] is %" PRId64 ", expected %" PRId64 " to %" PRId64,
                 name, i, item, low, high);
  }
  return !graph_failed(g);
}

bool rule_default_list(graph *g, int_list *list, int count, int64_t first, int64_t step) {
  if (list->items) return !graph_failed(g);
  dim *items = ARENA_NEW(g->memory, dim, count);
  if (!items) return graph_try(g, WEFT_OUT_OF_MEMORY_ERROR);
  for (int i = 0; i < count; i++) items[i] = first + i * step;
  *list = (int_list){count, items};
  return !graph_failed(g);
}

int_list rule_copy_list(graph *g, int_list list) {
  const dim *items = arena_copy(g->memory, list.items, (size_t)list.count, sizeof(dim));
  if (items) return (int_list){list.count, items};
  graph_try(g, WEFT_OUT_OF_MEMORY_ERROR);
  return (int_list){0};
}

bool rule_type(graph *g, const node *n, int operand, data_type expected) {
  const value *v = rule_operand(n, operand);
  if (v && v->type != expected)
    graph_fail(g, WEFT_TYPE_ERROR, "%s has type %s, expected %s", operand_name(n, operand),
               type_name(v->type), type_name(expected));
  return !graph_failed(g);
}

static bool provably_differ(dim a, dim b) {
  return a != b && dim_is_static(a) && dim_is_static(b);
}

static bool fail_shape(graph *g, const node *n, int operand, const char *relation, int_list shape) {
  const value *v = n->inputs.items[operand];
  graph_fail(g, WEFT_TYPE_ERROR, "%s has shape %s, expected %s%s", operand_name(n, operand),
             graph_shape_text(g, v->rank, v->shape), relation,
             graph_shape_text(g, shape.count, shape.items));
  return false;
}

bool rule_shape(graph *g, const node *n, int operand, int_list expected) {
  const value *v = rule_operand(n, operand);
  if (!v || graph_failed(g)) return !graph_failed(g);
  if (v->rank != expected.count) return fail_shape(g, n, operand, "", expected);
  for (int i = 0; i < v->rank; i++) {
    if (provably_differ(v->shape[i], expected.items[i]))
      return fail_shape(g, n, operand, "", expected);
    graph_require_equal(g, v->shape[i], expected.items[i], "an operand's size");
  }
  return !graph_failed(g);
}

bool rule_broadcasts_to(graph *g, const node *n, int operand, int_list shape) {
  static const char relation[] = "one that broadcasts to ";
  static const char what[] = "a size that is broadcast";
  const value *v = rule_operand(n, operand);
  if (!v || graph_failed(g)) return !graph_failed(g);
  if (v->rank > shape.count) return fail_shape(g, n, operand, relation, shape);
  for (int i = 0; i < v->rank; i++) {
    dim size = v->shape[i], target = shape.items[shape.count - v->rank + i];
    if (size == 1 || size == target) continue;
    if (provably_differ(size, target)) return fail_shape(g, n, operand, relation, shape);
    dim joint = dim_is_static(size) ? size : graph_broadcast(g, size, target, what);
    graph_require_equal(g, joint, target, what);
  }
  return !graph_failed(g);
}

void rule_broadcast(graph *g, int *rank, dim *shape, int_list other) {
  int joint_rank = (int)max_i64(*rank, other.count);
  dim joint[MAX_RANK];
  for (int back = 1; back <= joint_rank; back++) {
    dim a = back <= *rank ? shape[*rank - back] : 1;
    dim b = back <= other.count ? other.items[other.count - back] : 1;
    if (a != 1 && b != 1 && provably_differ(a, b)) {
      graph_fail(g, WEFT_TYPE_ERROR, "shapes %s and %s do not broadcast",
                 graph_shape_text(g, *rank, shape), graph_shape_text(g, other.count, other.items));
      return;
    }
    joint[joint_rank - back] = graph_broadcast(g, a, b, "a size that is broadcast");
  }
  *rank = joint_rank;
  for (int i = 0; i < joint_rank; i++) shape[i] = joint[i];
}

void rule_divides(graph *g, dim size, dim divisor, const char *what) {
  graph_require_at_least(g, divisor, 1, "a group or block count");
  if (graph_failed(g)) return;
  dim rest = dim_mod(g->dims, size, divisor);
  if (provably_differ(rest, 0))
    graph_fail(g, WEFT_TYPE_ERROR, "%s is %s, expected a multiple of %s", what,
               graph_dim_text(g, size), graph_dim_text(g, divisor));
  else
    graph_require_equal(g, size, dim_sub(g->dims, size, rest), what);
}

bool rule_byte_operand(graph *g, const node *n, int operand, int zero_point) {
  data_type type = n->inputs.items[operand]->type;
  if (!type_is_byte(type))
    graph_fail(g, WEFT_TYPE_ERROR, "%s has type %s, expected int8 or uint8",
               operand_name(n, operand), type_name(type));
  return rule_type(g, n, zero_point, type);
}

dim rule_bounded_offset(dim offset) {
  return dim_is_static(offset) ? clamp_i64(offset, -MAX_ELEMENTS, MAX_ELEMENTS) : offset;
}
