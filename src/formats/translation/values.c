#include "formats/translation/values.h"

value *int_vector(graph *g, data_type type, int_list list) {
  return op_dims(g, type, INTS(list.count), list.items);
}

value *constant_reshaped(graph *g, const value *constant, int_list shape) {
  value *v = graph_constant_in(g, constant->type, shape.count, shape.items, constant->data,
                               constant->storage);
  v->name = constant->name;
  return v;
}

value *constant_converted(graph *g, const value *constant, data_type type) {
  if (constant->type == type) return (value *)constant;
  void *data;
  value *v = graph_constant_new(g, type, constant->rank, constant->shape, &data);
  int64_t count = data ? value_count(g, v) : 0;
  for (int64_t i = 0; i < count; i++) {
    if (type_is_float(constant->type)) {
      element_set_real(type, data, i, element_real(constant->type, constant->data, i));
    } else {
      element_set_int(type, data, i, element_int(constant->type, constant->data, i));
    }
  }
  return v;
}

value *op_fill(graph *g, data_type type, int_list shape, double x) {
  return op_expand(g, graph_scalar(g, type, x), shape);
}

value *pad_axis(graph *g, value *x, int axis, dim before, dim after, double fill) {
  if (graph_failed(g) || (before == 0 && after == 0)) return x;
  dim beginning[MAX_RANK] = {0}, ending[MAX_RANK] = {0};
  beginning[axis] = before;
  ending[axis] = after;
  pad_options options = {{x->rank, beginning}, {x->rank, ending}, PAD_CONSTANT, REAL_NUMBER(fill)};
  return graph_op(g, OP_PAD, VALUES(x), &options);
}

value *pad_or_crop(graph *g, value *x, int axis, dim before, dim after) {
  dim_table *t = g->dims;
  dim size = dim_add(t, x->shape[axis], dim_add(t, before, after)), added = dim_max(t, before, 0);
  x = pad_axis(g, x, axis, added, dim_max(t, after, 0), 0);
  return op_slice_axis(g, x, axis, dim_sub(t, added, before), size);
}

bool webnn_adapt_bools(graph *g, op_id op, value_list inputs) {
  if (op_is_extension(op) || op == OP_CAST) return false;
  const op_def *row = op_get(op);
  bool moves = row->flags & OP_MOVES_DATA, changed = false;
  bool keeps = moves || op == OP_WHERE || is_logical(row->results);
  int first = op == OP_WHERE, end = moves && op != OP_CONCAT ? 1 : inputs.count;
  for (int i = first; i < end && i < inputs.count; i++) {
    keeps &= inputs.items[i] && inputs.items[i]->type == WEFT_BOOL;
  }
  for (int i = first; !keeps && i < inputs.count; i++) {
    if (!inputs.items[i] || inputs.items[i]->type != WEFT_BOOL) continue;
    inputs.items[i] = op_cast(g, inputs.items[i], WEFT_UINT8);
    changed = true;
  }
  return changed;
}
