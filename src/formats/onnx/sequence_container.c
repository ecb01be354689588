#include "formats/onnx/sequence_container.h"

#include "formats/onnx/tensor_proto.h"
#include "graph/compose.h"

onnx_form onnx_form_of(onnx_item item) {
  if (item.tensor) return (onnx_form){FORM_TENSOR, item.tensor->type};
  return (onnx_form){item.container->optional ? FORM_OPTIONAL : FORM_SEQUENCE,
                     item.container->type};
}

onnx_form onnx_declared_form(const type_proto *declared) {
  onnx_form form = {declared->optional ? FORM_OPTIONAL : FORM_TENSOR};
  if (declared->sequence) form.kind = FORM_SEQUENCE;
  if (declared->other || onnx_type_from_code(declared->element, &form.type) != WEFT_OK) {
    form.kind = FORM_UNDECLARED;
  }
  return form;
}

int onnx_common_rank(int a, int b) {
  if (a == RANK_ANY || b == RANK_ANY) return a == RANK_ANY ? b : a;
  return a == b ? a : RANK_UNKNOWN;
}

static onnx_item placeholder(graph *g) {
  return (onnx_item){graph_result(g, (value_list){0}, 0)};
}

onnx_item onnx_contain(graph *g, onnx_container container) {
  value_list *parts = &container.parts;
  parts->items = (value **)arena_copy(g->memory, (const void *)parts->items, (size_t)parts->count,
                                      sizeof(value *));
  const onnx_container *kept = arena_copy(g->memory, &container, 1, sizeof container);
  return graph_failed(g) ? placeholder(g) : (onnx_item){.container = kept};
}

onnx_item onnx_list(graph *g, data_type type, value_list items) {
  if (graph_failed(g)) return placeholder(g);
  onnx_container list = {
      .type = items.count > 0 ? items.items[0]->type : type, .rank = RANK_ANY, .parts = items};
  for (int i = 0; i < items.count; i++) {
    list.rank = onnx_common_rank(list.rank, items.items[i]->rank);
    if (items.items[i]->type == list.type) continue;
    graph_fail(g, WEFT_TYPE_ERROR, "item %d of the sequence has type %s, expected %s", i,
               type_name(items.items[i]->type), type_name(list.type));
  }
  return onnx_contain(g, list);
}

value_list onnx_parts(const onnx_item *item) {
  if (item->container) return item->container->parts;
  return (value_list){item->tensor ? 1 : 0, (value **)&item->tensor};
}

onnx_item onnx_with_parts(graph *g, onnx_item like, value *const *parts) {
  if (graph_failed(g)) return placeholder(g);
  if (!like.container) return (onnx_item){like.tensor ? parts[0] : NULL};
  onnx_container container = *like.container;
  container.parts.items = (value **)parts;
  if (container.packed || container.parts.count == 0) return onnx_contain(g, container);
  return onnx_list(g, container.type, container.parts);
}

static onnx_item pack(graph *g, onnx_container list) {
  int count = list.parts.count;
  value_list flat = {count, ARENA_NEW(g->memory, value *, count)};
  dim *table = ARENA_NEW(g->memory, dim, (size_t)count * TABLE_WIDTH), *row = table;
  for (int i = 0; i < count && !graph_failed(g); i++, row += TABLE_WIDTH) {
    value *item = list.parts.items[i];
    if (item->rank == RANK_UNKNOWN) {
      graph_fail(g, WEFT_NOT_SUPPORTED_ERROR,
                 "a sequence or optional that passes through control flow holds a tensor whose "
                 "rank depends on data");
    }
    row[TABLE_COUNT] = value_count(g, item);
    row[TABLE_RANK] = item->rank;
    for (int axis = 0; axis < item->rank; axis++) row[TABLE_SHAPE + axis] = item->shape[axis];
    flat.items[i] = op_reshape(g, item, INTS(row[TABLE_COUNT]));
  }
  if (graph_failed(g)) return placeholder(g);
  value *elements =
      count > 0 ? op_concat(g, flat, 0) : graph_constant(g, list.type, 1, (dim[]){0}, NULL);
  list.parts = VALUES(elements, op_dims(g, WEFT_INT64, INTS(count, TABLE_WIDTH), table));
  list.packed = true;
  return onnx_contain(g, list);
}

onnx_item onnx_conform(graph *g, onnx_item item, onnx_form form) {
  static const char *const kinds[] = {
      [FORM_TENSOR] = "a tensor", [FORM_SEQUENCE] = "a sequence", [FORM_OPTIONAL] = "an optional"};
  if (graph_failed(g)) return placeholder(g);
  onnx_form found = onnx_form_of(item);
  bool wraps = found.kind == FORM_TENSOR && form.kind == FORM_OPTIONAL;
  if ((found.kind != form.kind && !wraps) || found.type != form.type) {
    return (onnx_item){graph_fail(g, WEFT_TYPE_ERROR, "found %s of %s, expected %s of %s",
                                  kinds[found.kind], type_name(found.type), kinds[form.kind],
                                  type_name(form.type))};
  }
  if (wraps) {
    return pack(g, (onnx_container){.optional = true,
                                    .type = form.type,
                                    .rank = item.tensor->rank,
                                    .parts = onnx_parts(&item)});
  }
  return item.tensor || item.container->packed ? item : pack(g, *item.container);
}

bool onnx_unpack(graph *g, const onnx_container *sequence, value_list *out_items) {
  *out_items = sequence->parts;
  if (!sequence->packed) return true;
  const value *table = sequence->parts.items[PACKED_TABLE];
  if (!table->data) return false;
  int count = (int)table->shape[0];
  value_list items = {count, ARENA_NEW(g->memory, value *, count)};
  dim offset = 0;
  for (int i = 0; i < count && !graph_failed(g); i++) {
    dim row[TABLE_WIDTH];
    for (int k = 0; k < TABLE_WIDTH; k++)
      row[k] = element_int(table->type, table->data, (int64_t)i * TABLE_WIDTH + k);
    value *flat =
        op_slice_axis(g, sequence->parts.items[PACKED_ELEMENTS], 0, offset, row[TABLE_COUNT]);
    items.items[i] = op_reshape(g, flat, (int_list){(int)row[TABLE_RANK], row + TABLE_SHAPE});
    offset += row[TABLE_COUNT];
  }
  *out_items = graph_failed(g) ? (value_list){0} : items;
  return true;
}

dim onnx_sequence_length(const onnx_container *sequence) {
  return sequence->packed ? sequence->parts.items[PACKED_TABLE]->shape[0] : sequence->parts.count;
}
