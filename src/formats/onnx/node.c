/* A node's inputs and outputs. */
#include "formats/onnx/node.h"

#include <inttypes.h>

#include "formats/onnx/sequence_container.h"

static uint64_t bit(int index) {
  return index < ONNX_TRACKED ? UINT64_C(1) << index : 0;
}

/* Fails, unless the graph has already, and gives the placeholder value. */
static value *fail_missing(onnx_node *n, int index) {
  return graph_fail(n->graph, WEFT_DATA_ERROR, "input %d is missing", index);
}

static void check_all_used(onnx_node *n) {
  const node_proto *proto = n->proto;
  for (int i = 0; i < proto->attribute_count; i++) {
    if (n->attributes_read & bit(i)) continue;
    graph_fail(n->graph, WEFT_NOT_SUPPORTED_ERROR,
               "the attribute '%s' is not supported in opset %d", proto->attributes[i].name,
               n->opset);
  }
  for (int i = 0; i < proto->inputs.count; i++) {
    if (!onnx_has_input(n, i) || !(bit(i) & ~n->inputs_read)) continue;
    graph_fail(n->graph, WEFT_NOT_SUPPORTED_ERROR, "input %d ('%s') is not supported in opset %d",
               i, proto->inputs.items[i], n->opset);
  }
  for (int i = 0; i < proto->outputs.count && !n->inlined; i++) {
    onnx_item item = onnx_lookup(n->scope, proto->outputs.items[i]);
    if (!onnx_wants_output(n, i) || item.tensor || item.container) continue;
    graph_fail(n->graph, WEFT_NOT_SUPPORTED_ERROR, "output %d ('%s') is not supported", i,
               proto->outputs.items[i]);
  }
}

void onnx_node_import(onnx_node *n) {
  n->graph = n->scope->graph;
  n->graph->label = n->proto->label;
  n->opset = n->proto->opset;
  n->variant = n->proto->row->variant;
  n->narrow_type = WEFT_FLOAT32;
  n->proto->row->import(n);
  check_all_used(n);
}

bool onnx_has_input(const onnx_node *n, int index) {
  return index < n->proto->inputs.count && *n->proto->inputs.items[index];
}

void onnx_require_input(onnx_node *n, int index) {
  if (!onnx_has_input(n, index)) fail_missing(n, index);
}

onnx_item onnx_input_item(onnx_node *n, int index) {
  if (!onnx_has_input(n, index)) return (onnx_item){0};
  n->inputs_read |= bit(index);
  return onnx_lookup(n->scope, n->proto->inputs.items[index]);
}

/* A real failure that came first is reported, and not put off until a run. */
static value *defer(onnx_node *n, int index, const char *what) {
  n->deferred = n->deferred || !graph_failed(n->graph);
  return graph_fail(n->graph, WEFT_NOT_SUPPORTED_ERROR, "the %s of input %d ('%s') is not known",
                    what, index, n->proto->inputs.items[index]);
}

void onnx_need_value(onnx_node *n, int index) {
  n->inputs_needed |= bit(index);
  defer(n, index, "value");
}

void onnx_need_shape(onnx_node *n, int index) {
  n->shapes_needed |= bit(index);
  defer(n, index, "shape");
}

/* The input in its own type. */
static value *plain_input(onnx_node *n, int index) {
  onnx_item item = onnx_input_item(n, index);
  if (item.container) {
    return graph_fail(n->graph, WEFT_TYPE_ERROR, "input %d is %s, expected a tensor", index,
                      onnx_item_noun(item));
  }
  return item.tensor && item.tensor->rank == RANK_UNKNOWN ? defer(n, index, "rank") : item.tensor;
}

value *onnx_optional_input(onnx_node *n, int index) {
  value *v = plain_input(n, index);
  if (!v || !n->proto->row->widen || !type_is_float(v->type) || type_bits(v->type) > 16) return v;
  if (index == 0) n->narrow_type = v->type;
  return op_cast(n->graph, v, WEFT_FLOAT32);
}

value *onnx_input(onnx_node *n, int index) {
  value *v = onnx_optional_input(n, index);
  return v ? v : fail_missing(n, index);
}

value *onnx_ranked_input(onnx_node *n, int index, int low, int high) {
  value *v = onnx_input(n, index);
  if (v->rank >= low && v->rank <= high) return v;
  if (low == high) {
    return graph_fail(n->graph, WEFT_TYPE_ERROR, "input %d has rank %d, expected %d", index,
                      v->rank, low);
  }
  return graph_fail(n->graph, WEFT_TYPE_ERROR, "input %d has rank %d, expected %d to %d", index,
                    v->rank, low, high);
}

void *onnx_alloc(onnx_node *n, int64_t count, size_t item_bytes) {
  void *items = graph_failed(n->graph) ? NULL : arena_alloc(n->graph->memory, count, item_bytes);
  if (!items && !graph_failed(n->graph)) graph_try(n->graph, WEFT_OUT_OF_MEMORY_ERROR);
  return items;
}

value_list onnx_inputs(onnx_node *n) {
  int count = n->proto->inputs.count;
  onnx_require_input(n, 0);
  value **items = onnx_alloc(n, count, sizeof(value *));
  for (int i = 0; items && i < count; i++) items[i] = onnx_input(n, i);
  return (value_list){graph_failed(n->graph) ? 0 : count, items};
}

/* Exporters give some sizes as floats. The cast refuses strings. */
static value *integer_input(onnx_node *n, int index) {
  value *v = plain_input(n, index);
  return v && (type_is_float(v->type) || v->type == WEFT_STRING) ? op_cast(n->graph, v, WEFT_INT64)
                                                                 : v;
}

int_list onnx_sizes(onnx_node *n, int index) {
  value *v = integer_input(n, index);
  if (v && !value_is_static(v)) onnx_need_value(n, index);
  return v && !graph_failed(n->graph) ? op_read_dims(n->graph, v) : (int_list){0};
}

/* The input if it is a constant, with its number of elements; else NULL. */
static const value *constant_input(onnx_node *n, int index, int *out_count) {
  const value *v = plain_input(n, index);
  if (!v) return NULL;
  if (v->type == WEFT_STRING) {
    graph_fail(n->graph, WEFT_TYPE_ERROR, "input %d has type string, expected numbers", index);
  }
  dim count = value_count(n->graph, v);
  if (!v->data && count != 0) onnx_need_value(n, index);
  if (v->data && count > INT32_MAX) {
    graph_fail(n->graph, WEFT_TYPE_ERROR, "input %d has %" PRId64 " elements, which is too many",
               index, count);
  }
  *out_count = (int)count;
  return graph_failed(n->graph) ? NULL : v;
}

int_list onnx_known_ints(onnx_node *n, int index) {
  int count;
  const value *v = constant_input(n, index, &count);
  dim *items = v ? onnx_alloc(n, count, sizeof(dim)) : NULL;
  if (!items) return (int_list){0};
  for (int i = 0; i < count; i++) items[i] = dim_from_int(element_int(v->type, v->data, i));
  return (int_list){count, items};
}

real_list onnx_known_reals(onnx_node *n, int index) {
  int count;
  const value *v = constant_input(n, index, &count);
  double *items = v ? onnx_alloc(n, count, sizeof(double)) : NULL;
  if (!items) return (real_list){0};
  for (int i = 0; i < count; i++) items[i] = element_real(v->type, v->data, i);
  return (real_list){count, items};
}

static bool is_single(onnx_node *n, int index, int count) {
  if (!onnx_has_input(n, index)) return false;
  if (count != 1) {
    graph_fail(n->graph, WEFT_TYPE_ERROR, "input %d has %d elements, expected 1", index, count);
  }
  return !graph_failed(n->graph);
}

dim onnx_size(onnx_node *n, int index, dim if_absent) {
  int_list list = onnx_sizes(n, index);
  return is_single(n, index, list.count) ? list.items[0] : if_absent;
}

int64_t onnx_known_int(onnx_node *n, int index, int64_t if_absent) {
  int_list list = onnx_known_ints(n, index);
  return is_single(n, index, list.count) ? list.items[0] : if_absent;
}

double onnx_known_real(onnx_node *n, int index, double if_absent) {
  real_list list = onnx_known_reals(n, index);
  return is_single(n, index, list.count) ? list.items[0] : if_absent;
}

value *onnx_optional_scalar(onnx_node *n, int index) {
  value *v = onnx_optional_input(n, index);
  return v ? op_reshape(n->graph, v, NO_INTS) : NULL;
}

bool onnx_wants_output(const onnx_node *n, int index) {
  return index < n->proto->outputs.count && *n->proto->outputs.items[index];
}

void onnx_set_output_item(onnx_node *n, int index, onnx_item item) {
  if (onnx_wants_output(n, index)) onnx_bind(n->scope, n->proto->outputs.items[index], item);
}

void onnx_set_output(onnx_node *n, int index, value *v) {
  if (v->type == WEFT_FLOAT32) v = op_cast(n->graph, v, n->narrow_type);
  onnx_set_output_item(n, index, (onnx_item){v});
}
