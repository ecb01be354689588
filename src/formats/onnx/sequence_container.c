#include "formats/onnx/sequence_container.h"

#include "formats/onnx/tensor_proto.h"
#include "graph/compose.h"

static const char *const nouns[] = {[FORM_UNDECLARED] = "absent",
                                    [FORM_TENSOR] = "a tensor",
                                    [FORM_SEQUENCE] = "a sequence",
                                    [FORM_OPTIONAL] = "an optional",
                                    [FORM_OPTIONAL_SEQUENCE] = "an optional sequence",
                                    [FORM_MAP] = "a map",
                                    [FORM_MAP_SEQUENCE] = "a sequence of maps"};

onnx_form onnx_form_of(onnx_item item) {
  if (item.tensor) return (onnx_form){FORM_TENSOR, item.tensor->type};
  if (!item.container) return (onnx_form){FORM_UNDECLARED};
  onnx_form form = {item.container->kind, item.container->type};
  if (form_is_map(form.kind)) form.key_type = item.container->parts.items[MAP_KEYS]->type;
  return form;
}

const char *onnx_item_noun(onnx_item item) {
  return nouns[onnx_form_of(item).kind];
}

onnx_form onnx_declared_form(const type_proto *declared) {
  onnx_form form = {declared->sequence ? FORM_SEQUENCE : FORM_TENSOR};
  if (declared->optional) form.kind = form_optional(form.kind);
  if (declared->key) form.kind = declared->sequence ? FORM_MAP_SEQUENCE : FORM_MAP;
  if (declared->other || onnx_type_from_code(declared->element, &form.type) != WEFT_OK ||
      (declared->key && onnx_type_from_code(declared->key, &form.key_type) != WEFT_OK)) {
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
  onnx_container list = {.kind = FORM_SEQUENCE,
                         .type = items.count > 0 ? items.items[0]->type : type,
                         .rank = RANK_ANY,
                         .parts = items};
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

/* The tensor that the items are the rows of, in order and all of them, or NULL. */
static value *split_source(graph *g, value_list items) {
  value *source = NULL;
  dim row = 0;
  for (int i = 0; i < items.count; i++) {
    const value *v = items.items[i];
    while (value_made_by(v, OP_RESHAPE)) v = v->producer->inputs.items[0];
    const node *slice = value_made_by(v, OP_SLICE);
    if (!slice || v->rank == 0 || (source && slice->inputs.items[0] != source)) return NULL;
    source = slice->inputs.items[0];
    const slice_options *o = slice->options;
    for (int axis = 0; axis < v->rank; axis++) {
      if (o->starts.items[axis] != (axis ? 0 : row) || o->strides.items[axis] != 1 ||
          (axis > 0 && v->shape[axis] != source->shape[axis])) {
        return NULL;
      }
    }
    row = dim_add(g->dims, row, v->shape[0]);
  }
  return source && row == source->shape[0] ? source : NULL;
}

onnx_item onnx_pack_at(graph *g, onnx_container list, dim start) {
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
    row[TABLE_START] = start;
    row[TABLE_COUNT] = value_count(g, item);
    start = dim_add(g->dims, start, row[TABLE_COUNT]);
    row[TABLE_RANK] = item->rank;
    for (int axis = 0; axis < item->rank; axis++) row[TABLE_SHAPE + axis] = item->shape[axis];
    flat.items[i] = op_reshape(g, item, INTS(row[TABLE_COUNT]));
  }
  if (graph_failed(g)) return placeholder(g);
  value *whole = split_source(g, list.parts);
  value *elements = whole       ? op_reshape(g, whole, INTS(value_count(g, whole)))
                    : count > 0 ? op_concat(g, flat, 0)
                                : graph_constant(g, list.type, 1, (dim[]){0}, NULL);
  list.parts = VALUES(elements, op_dims(g, WEFT_INT64, INTS(count, TABLE_WIDTH), table));
  list.packed = true;
  return onnx_contain(g, list);
}

/* Adds or removes the row that marks an optional sequence as present. */
static onnx_item change_wrapping(graph *g, onnx_item packed) {
  if (graph_failed(g)) return placeholder(g);
  onnx_container changed = *packed.container;
  value *table = changed.parts.items[PACKED_TABLE];
  if (changed.kind == FORM_SEQUENCE) {
    value *mark = graph_constant(g, WEFT_INT64, 2, (dim[]){1, TABLE_WIDTH}, (dim[TABLE_WIDTH]){0});
    table = op_concat(g, VALUES(mark, table), 0);
    changed.kind = FORM_OPTIONAL_SEQUENCE;
  } else {
    graph_require_at_least(g, table->shape[0], 1, "the number of values in the optional");
    table = op_slice_axis(g, table, 0, 1, dim_sub(g->dims, table->shape[0], 1));
    changed.kind = FORM_SEQUENCE;
  }
  changed.parts = VALUES(changed.parts.items[PACKED_ELEMENTS], table);
  return onnx_contain(g, changed);
}

onnx_item onnx_conform(graph *g, onnx_item item, onnx_form form) {
  if (graph_failed(g)) return placeholder(g);
  const onnx_form found = onnx_form_of(item);
  const bool unwraps = found.kind == FORM_OPTIONAL_SEQUENCE && form.kind == FORM_SEQUENCE;
  const bool fits = found.kind == form.kind || form_optional(found.kind) == form.kind || unwraps;
  if (!fits || found.type != form.type || found.key_type != form.key_type) {
    return (onnx_item){graph_fail(g, WEFT_TYPE_ERROR, "found %s of %s, expected %s of %s%s",
                                  nouns[found.kind], type_name(found.type), nouns[form.kind],
                                  type_name(form.type),
                                  fits && found.type == form.type ? " with other keys" : "")};
  }
  if (item.tensor && form.kind == FORM_OPTIONAL) {
    return onnx_pack_at(
        g, (onnx_container){FORM_OPTIONAL, false, form.type, item.tensor->rank, onnx_parts(&item)},
        0);
  }
  if (item.container && !item.container->packed) item = onnx_pack_at(g, *item.container, 0);
  return found.kind == form.kind ? item : change_wrapping(g, item);
}

bool onnx_unpack(graph *g, const onnx_container *sequence, value_list *out_items) {
  *out_items = sequence->parts;
  if (!sequence->packed) return true;
  const value *table = sequence->parts.items[PACKED_TABLE];
  if (!table->data) return false;
  int count = (int)table->shape[0];
  value_list items = {count, ARENA_NEW(g->memory, value *, count)};
  for (int i = 0; i < count && !graph_failed(g); i++) {
    dim row[TABLE_WIDTH];
    for (int k = 0; k < TABLE_WIDTH; k++)
      row[k] = element_int(table->type, table->data, (int64_t)i * TABLE_WIDTH + k);
    value *flat = op_slice_axis(g, sequence->parts.items[PACKED_ELEMENTS], 0, row[TABLE_START],
                                row[TABLE_COUNT]);
    items.items[i] = op_reshape(g, flat, (int_list){(int)row[TABLE_RANK], row + TABLE_SHAPE});
  }
  *out_items = graph_failed(g) ? (value_list){0} : items;
  return true;
}

dim onnx_sequence_length(const onnx_container *sequence) {
  return sequence->packed ? sequence->parts.items[PACKED_TABLE]->shape[0] : sequence->parts.count;
}
