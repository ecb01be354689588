#include "formats/onnx/values.h"

#include "formats/onnx/sequence_container.h"

static value *string_constant(onnx_node *n, const char *name, int rank, name_list strings) {
  graph *g = n->graph;
  for (int i = 0; i < strings.count && !graph_failed(g); i++) {
    if (utf8_check(strings.items[i], i) == WEFT_OK) continue;
    graph_try(g, error_context(WEFT_DATA_ERROR, "the attribute '%s'", name));
  }
  return graph_constant(g, WEFT_STRING, rank, (dim[]){strings.count}, (const void *)strings.items);
}

value *onnx_strings(onnx_node *n, const char *name) {
  const attribute_proto *attribute = onnx_attribute(n, name, ONNX_STRINGS);
  return attribute ? string_constant(n, name, 1, attribute->strings) : NULL;
}

value *onnx_string(onnx_node *n, const char *name, const char *if_absent) {
  const attribute_proto *attribute = onnx_attribute(n, name, ONNX_STRING);
  const char *string = attribute ? attribute->string : if_absent;
  return string ? string_constant(n, name, 0, (name_list){1, &string}) : NULL;
}

value *onnx_cast(graph *g, value *x, data_type type) {
  if ((x->type == WEFT_STRING) == (type == WEFT_STRING)) return op_cast(g, x, type);
  if (type == WEFT_STRING) return graph_op(g, OP_FORMAT_NUMBER, VALUES(x), NULL);
  return graph_op(g, OP_PARSE_NUMBER, VALUES(x), &(cast_options){type});
}

onnx_map onnx_map_input(onnx_node *n, int index) {
  onnx_require_input(n, index);
  const onnx_item item = onnx_input_item(n, index);
  if (item.container && item.container->kind == FORM_MAP) {
    value **parts = item.container->parts.items;
    return (onnx_map){parts[MAP_KEYS], parts[MAP_VALUES]};
  }
  value *placeholder = graph_fail(n->graph, WEFT_TYPE_ERROR, "input %d is %s, expected a map",
                                  index, onnx_item_noun(item));
  return (onnx_map){placeholder, placeholder};
}

onnx_item onnx_map_sequence(graph *g, value *keys, value *values) {
  if (values->rank != 2) {
    graph_fail(g, WEFT_TYPE_ERROR, "the values have rank %d, expected 2", values->rank);
  }
  const dim count = value_count(g, keys);
  graph_require_equal(g, values->shape[1], count, "the number of values for the keys");
  int64_t *order = graph_failed(g) ? NULL : ARENA_NEW(g->memory, int64_t, 2 * count);
  if (!order) return (onnx_item){graph_result(g, (value_list){0}, 0)};
  const tensor given = value_tensor(keys);
  keys_sort(&given, order, order + count);
  dim kept = 0;
  bool moved = false;
  for (int64_t i = 0; i < count; i++) {
    if (i + 1 < count && keys_compare(&given, order[i], order[i + 1]) == 0) continue;
    moved |= order[i] != kept;
    order[kept++] = order[i];
  }
  if (moved) {
    value *places = graph_constant(g, WEFT_INT64, 1, &kept, order);
    keys = op_gather(g, keys, places, 0);
    values = op_gather(g, values, places, 1);
  }
  return onnx_contain(
      g, (onnx_container){FORM_MAP_SEQUENCE, true, values->type, 0, VALUES(keys, values)});
}
