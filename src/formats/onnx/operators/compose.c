#include "formats/onnx/operators/compose.h"

#include "base/integer.h"

void list_add(dim_list *list, dim item) {
  if (list->count < COUNT_OF(list->items)) list->items[list->count++] = item;
}

void list_extend(dim_list *list, int_list items) {
  for (int i = 0; i < items.count; i++) list_add(list, items.items[i]);
}

dim_list list_from(int_list items) {
  dim_list list = {0};
  list_extend(&list, items);
  return list;
}

dim_list list_filled(int count, dim item) {
  dim_list list = {0};
  for (int i = 0; i < count; i++) list_add(&list, item);
  return list;
}

dim_list list_range(int begin, int end) {
  dim_list list = {0};
  for (int i = begin; i < end; i++) list_add(&list, i);
  return list;
}

int_list sizes_of(const value *v, int begin, int end) {
  int64_t first = clamp_i64(begin, 0, v->rank);
  return (int_list){(int)(clamp_i64(end, first, v->rank) - first), v->shape + first};
}

dim size_between(graph *g, const value *v, int begin, int end) {
  int_list sizes = sizes_of(v, begin, end);
  return dim_product(g->dims, sizes.items, sizes.count);
}

dim size_from_end(const value *v, int back) {
  return v->rank >= back ? v->shape[v->rank - back] : 1;
}

value *reshape_axes(graph *g, value *x, int begin, int end, int_list sizes) {
  dim_list shape = list_from(sizes_of(x, 0, begin));
  list_extend(&shape, sizes);
  list_extend(&shape, sizes_of(x, end, x->rank));
  return op_reshape(g, x, LIST(shape));
}

value *merge_axes(graph *g, value *x, int begin, int end) {
  return reshape_axes(g, x, begin, end, INTS(size_between(g, x, begin, end)));
}

value *move_axis(graph *g, value *x, int axis, int to) {
  dim_list permutation = {0};
  for (int i = 0, other = 0; i < x->rank; i++) {
    if (other == axis) other++;
    list_add(&permutation, i == to ? axis : other++);
  }
  return op_transpose(g, x, LIST(permutation));
}

value *broadcast_with(graph *g, value *x, int_list shape) {
  dim_list result = list_filled(x->rank - shape.count, 1);
  list_extend(&result, shape);
  for (int i = 0; i < x->rank; i++) {
    dim *size = &result.items[result.count - x->rank + i];
    *size = graph_broadcast(g, x->shape[i], *size, "a size to expand");
  }
  return op_expand(g, x, LIST(result));
}

value *real_vector(graph *g, data_type type, real_list items) {
  void *data;
  value *vector = graph_constant_new(g, type, 1, (dim[]){items.count}, &data);
  for (int i = 0; data && i < items.count; i++) element_set_real(type, data, i, items.items[i]);
  return vector;
}

static bool from_sizes(const dim_table *t, dim d, int *visits_left) {
  const dim_expression *e = dim_lookup(t, d);
  if (!e) return true;
  if (e->kind == DIM_LESS || e->kind == DIM_EQUAL || --*visits_left < 0) return false;
  if (e->low >= 0) return true;
  bool plain = e->kind != DIM_SYMBOL && e->kind != DIM_SELECT;
  for (int i = 0; i < COUNT_OF(e->operands); i++) {
    plain = plain && from_sizes(t, e->operands[i], visits_left);
  }
  for (int i = 0; i < e->term_count * DIM_MAX_FACTORS; i++) {
    dim factor = e->terms[i / DIM_MAX_FACTORS].factors[i % DIM_MAX_FACTORS];
    plain = plain && from_sizes(t, factor, visits_left);
  }
  return plain;
}

bool is_computed_size(const dim_table *t, dim size) {
  int visits_left = 64;
  return !dim_is_static(size) && dim_high(t, size) > 0 && from_sizes(t, size, &visits_left);
}

dim checked_size(graph *g, dim size, const char *what) {
  graph_require_at_least(g, size, 0, what);
  return is_computed_size(g->dims, size) ? size : dim_max(g->dims, size, 0);
}

dim_list onnx_shape_input(onnx_node *n, int index) {
  onnx_require_input(n, index);
  dim_list shape = list_from(onnx_sizes(n, index));
  for (int i = 0; i < shape.count; i++) {
    shape.items[i] = checked_size(n->graph, shape.items[i], "a size");
  }
  return shape;
}

value *checked_gather(graph *g, value *x, value *indices, int axis) {
  return op_gather(g, x, op_checked(g, indices, NEEDS_INDEX, sizes_of(x, axis, axis + 1)), axis);
}

value *table_rows(graph *g, value *table, value *positions) {
  return op_gather(g, table, op_checked(g, positions, NEEDS_POSITION, sizes_of(table, 0, 1)), 0);
}

value *size_scalar(graph *g, data_type type, dim size) {
  return op_cast(g, op_dims(g, WEFT_INT64, NO_INTS, &size), type);
}

value *index_range(graph *g, dim start, dim step, dim count) {
  return graph_op(g, OP_RANGE, (value_list){0}, &(range_options){WEFT_INT64, start, step, count});
}

value *reduce_axis(graph *g, op_id op, value *x, int axis, bool keep_dimensions) {
  return op_reduce(g, op, x, INTS(axis), keep_dimensions);
}

value *log_softmax(graph *g, value *x, int axis) {
  value *shifted = op_sub(g, x, reduce_axis(g, OP_REDUCE_MAX, x, axis, true));
  value *total = reduce_axis(g, OP_REDUCE_SUM, op_exp(g, shifted), axis, true);
  return op_sub(g, shifted, op_log(g, total));
}

value *swish(graph *g, value *x, double alpha) {
  if (alpha == 1) return op_unary(g, OP_SILU, x);
  return op_mul(g, x, op_sigmoid(g, mul_number(g, x, alpha)));
}

value *drop_vector_axes(graph *g, value *product, const value *a, const value *b) {
  int last = product->rank - 1;
  if (b->rank == 1) product = reshape_axes(g, product, last, last + 1, NO_INTS);
  return a->rank == 1 ? reshape_axes(g, product, last - 1, last, NO_INTS) : product;
}

value *matrix_product(graph *g, value *a, value *b) {
  if (type_is_float(a->type)) return op_matmul(g, a, b);
  if (b->type != a->type) {
    graph_fail(g, WEFT_TYPE_ERROR, "b has type %s, expected %s", type_name(b->type),
               type_name(a->type));
  }
  const data_type wide = type_bits(a->type) >= 32 ? a->type : WEFT_INT32;
  value *y = graph_op(g, OP_MATMUL_INTEGER, VALUES(op_cast(g, a, wide), op_cast(g, b, wide)), NULL);
  return op_cast(g, y, a->type);
}

value *numpy_matmul(graph *g, value *a, value *b) {
  value *y = matrix_product(g, a->rank == 1 ? op_unsqueeze(g, a, 0) : a,
                            b->rank == 1 ? op_unsqueeze(g, b, 1) : b);
  return drop_vector_axes(g, y, a, b);
}
