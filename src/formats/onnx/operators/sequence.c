/* The operators on sequences and optionals. */
#include "formats/onnx/operators/sequence.h"

#include <inttypes.h>

#include "base/integer.h"
#include "formats/onnx/operators/compose.h"
#include "formats/onnx/tensor_proto.h"

enum { MAX_LIST_LENGTH = 1 << 16 };

const onnx_container *sequence_input(onnx_node *n, int index) {
  static const onnx_container empty = {FORM_SEQUENCE, .rank = RANK_ANY};
  onnx_require_input(n, index);
  onnx_item item = onnx_ranked_item(n, index);
  const onnx_form form = onnx_form_of(item);
  /* A loop that starts from an optional sequence gives one, whatever its body declares. */
  if (form.kind == FORM_OPTIONAL_SEQUENCE) {
    item = onnx_conform(n->graph, item, (onnx_form){FORM_SEQUENCE, form.type});
  } else if (form.kind != FORM_SEQUENCE) {
    graph_fail(n->graph, WEFT_TYPE_ERROR, "input %d is %s, expected a sequence of tensors", index,
               onnx_item_noun(item));
  }
  return graph_failed(n->graph) ? &empty : item.container;
}

value_list sequence_list_input(onnx_node *n, int index) {
  value_list items = {0};
  if (onnx_unpack(n->graph, sequence_input(n, index), &items)) return items;
  onnx_need_value(n, index);
  return (value_list){0};
}

/* After a failure, a packed sequence of placeholders. */
static onnx_container packed(graph *g, const onnx_container *sequence, value *parts[PACKED_PARTS]) {
  onnx_item item = {.container = sequence};
  item = onnx_conform(g, item, onnx_form_of(item));
  for (int i = 0; i < PACKED_PARTS; i++)
    parts[i] = item.container ? item.container->parts.items[i] : item.tensor;
  return (onnx_container){
      sequence->kind, true, sequence->type, sequence->rank, {PACKED_PARTS, parts}};
}

/* A position from -length to `last`, made positive. */
static dim position_input(onnx_node *n, int index, dim length, dim last) {
  graph *g = n->graph;
  dim_table *t = g->dims;
  const dim position = onnx_size(n, index, last);
  if (graph_failed(g) || (last == length && position == length)) return position;
  if (dim_is_static(position) && dim_is_static(length)) {
    if (position < -length || position > last)
      graph_try(g, check_failure(NEEDS_INDEX, SIGNED_NUMBER(position), length));
  } else {
    /* The place just past the end is allowed if it is the last. */
    const dim at_end = last == length ? dim_equal(t, position, length) : 0;
    graph_require_index(g, position, dim_add(t, length, at_end));
  }
  return dim_select(t, dim_less(t, position, 0), dim_add(t, position, length), position);
}

/* Whether an input is one position that only a run can tell. */
static bool is_data_position(graph *g, const value *given) {
  return given && !given->data && !value_made_by(given, OP_DIMS) && value_count(g, given) == 1;
}

/* The position of an item. One that is data is looked up among them all, so that a model which is
 * converted to ONNX still checks it. */
static dim item_position_input(onnx_node *n, int index, dim length) {
  graph *g = n->graph;
  value *given = onnx_optional_input(n, index);
  if (!is_data_position(g, given))
    return position_input(n, index, length, dim_sub(g->dims, length, 1));
  const int_list found =
      op_read_dims(g, checked_gather(g, op_iota(g, WEFT_INT64, length), given, 0));
  return graph_failed(g) ? 0 : found.items[0];
}

/* Where item `position` begins among a packed sequence's elements. It may turn out to be the place
 * past the last, which has no row, so this is the end of the item before it, if there is one. */
static dim element_offset(graph *g, value *const *parts, dim position) {
  value *table = parts[PACKED_TABLE];
  if (position == 0) return 0;
  if (position == table->shape[0]) return parts[PACKED_ELEMENTS]->shape[0];
  const dim rows = dim_min(g->dims, position, 1);
  value *before = op_slice_axis(g, table, 0, dim_sub(g->dims, position, rows), rows);
  value *start_and_count = op_slice_axis(g, before, 1, TABLE_START, 2);
  int_list end = op_read_dims(g, op_reduce(g, OP_REDUCE_SUM, start_and_count, INTS(0, 1), false));
  return graph_failed(g) ? 0 : end.items[0];
}

static bool shapes_are_equal(value_list items) {
  for (int i = 1; i < items.count; i++) {
    if (!value_same_shape(items.items[0], items.items[i])) return false;
  }
  return items.count > 0;
}

static value *item_from(graph *g, value *elements, dim start, int_list shape) {
  dim count = dim_product(g->dims, shape.items, shape.count);
  return op_reshape(g, op_slice_axis(g, elements, 0, start, count), shape);
}

/* The item that `row`, one row of the table, describes. */
static value *item_of_row(graph *g, value *elements, value *row, int rank) {
  value *cells = op_slice_axis(g, op_reshape(g, row, INTS(TABLE_WIDTH)), 0, 0, TABLE_SHAPE + rank);
  const int_list read = op_read_dims(g, cells);
  if (graph_failed(g)) return elements;
  return item_from(g, elements, read.items[TABLE_START],
                   (int_list){rank, read.items + TABLE_SHAPE});
}

value *sequence_gather(graph *g, const onnx_container *sequence, value *position) {
  value *const *parts = sequence->parts.items;
  value *row = checked_gather(g, parts[PACKED_TABLE], position, 0);
  return item_of_row(g, parts[PACKED_ELEMENTS], row, sequence->rank);
}

/* The sequence's rank is known. */
static value *item_at(graph *g, const onnx_container *sequence, dim position) {
  value *parts[PACKED_PARTS];
  packed(g, sequence, parts);
  if (sequence->packed || !shapes_are_equal(sequence->parts)) {
    value *row = op_slice_axis(g, parts[PACKED_TABLE], 0, position, 1);
    return item_of_row(g, parts[PACKED_ELEMENTS], row, sequence->rank);
  }
  const value *first = sequence->parts.items[0];
  const dim start = dim_mul(g->dims, position, value_count(g, first));
  return item_from(g, parts[PACKED_ELEMENTS], start, shape_of(first));
}

/* Outputs an item of the container that is input 0. */
static void output_item(onnx_node *n, const onnx_container *container, dim position) {
  value_list items = {0};
  if (graph_failed(n->graph)) return;
  if (dim_is_static(position) && onnx_unpack(n->graph, container, &items)) {
    onnx_set_output(n, 0, graph_result(n->graph, items, (int)position));
  } else if (container->rank >= 0) {
    onnx_set_output(n, 0, item_at(n->graph, container, position));
  } else {
    onnx_need_value(n, 0);
    if (onnx_has_input(n, 1)) onnx_need_value(n, 1);
  }
}

static void import_sequence_at(onnx_node *n) {
  const onnx_container *sequence = sequence_input(n, 0);
  dim length = onnx_sequence_length(sequence);
  onnx_require_input(n, 1);
  value *position = onnx_optional_input(n, 1);
  if (sequence->packed && sequence->rank >= 0 && is_data_position(n->graph, position)) {
    onnx_set_output(n, 0, sequence_gather(n->graph, sequence, position));
  } else {
    output_item(n, sequence, item_position_input(n, 1, length));
  }
}

/* `x` with the rows from `begin` to `end` replaced by `middle`. `shift`, which may be NULL, is
 * added to the later ones. */
static value *splice_rows(graph *g, value *x, dim begin, dim end, value *middle, value *shift) {
  value *before = op_slice_axis(g, x, 0, 0, begin);
  if (end == x->shape[0]) return op_concat(g, VALUES(before, middle), 0);
  value *after = op_slice_axis(g, x, 0, end, dim_sub(g->dims, x->shape[0], end));
  return op_concat(g, VALUES(before, middle, add_optional(g, after, shift)), 0);
}

onnx_item sequence_splice(graph *g, const onnx_container *sequence, dim begin, dim end,
                          value_list middle) {
  onnx_item inserted = onnx_list(g, sequence->type, middle);
  if (graph_failed(g)) return inserted;
  if (!sequence->packed && dim_is_static(begin)) {
    value_list old = sequence->parts;
    value_list items = {0, ARENA_NEW(g->memory, value *, old.count + middle.count)};
    if (!items.items) return inserted;
    for (dim i = 0; i < begin; i++) items.items[items.count++] = old.items[i];
    for (int i = 0; i < middle.count; i++) items.items[items.count++] = middle.items[i];
    for (dim i = end; i < old.count; i++) items.items[items.count++] = old.items[i];
    return onnx_list(g, sequence->type, items);
  }
  value *parts[PACKED_PARTS];
  onnx_container result = packed(g, sequence, parts);
  dim first = element_offset(g, parts, begin);
  dim last = end == begin ? first : element_offset(g, parts, end);
  const onnx_item piece = onnx_pack_at(g, *inserted.container, first);
  if (graph_failed(g)) return piece;
  value *const *added = piece.container->parts.items;
  const dim growth[TABLE_WIDTH] = {
      [TABLE_START] =
          dim_sub(g->dims, added[PACKED_ELEMENTS]->shape[0], dim_sub(g->dims, last, first))};
  parts[PACKED_ELEMENTS] =
      splice_rows(g, parts[PACKED_ELEMENTS], first, last, added[PACKED_ELEMENTS], NULL);
  parts[PACKED_TABLE] = splice_rows(g, parts[PACKED_TABLE], begin, end, added[PACKED_TABLE],
                                    op_dims(g, WEFT_INT64, INTS(TABLE_WIDTH), growth));
  result.rank = onnx_common_rank(result.rank, inserted.container->rank);
  return onnx_contain(g, result);
}

static void import_sequence_insert(onnx_node *n) {
  const onnx_container *sequence = sequence_input(n, 0);
  value *item = onnx_input(n, 1);
  dim length = onnx_sequence_length(sequence), position = position_input(n, 2, length, length);
  onnx_set_output_item(n, 0, sequence_splice(n->graph, sequence, position, position, VALUES(item)));
}

static void import_sequence_erase(onnx_node *n) {
  dim_table *dims = n->graph->dims;
  const onnx_container *sequence = sequence_input(n, 0);
  dim length = onnx_sequence_length(sequence);
  dim position = item_position_input(n, 1, length);
  onnx_set_output_item(
      n, 0,
      sequence_splice(n->graph, sequence, position, dim_add(dims, position, 1), (value_list){0}));
}

static void import_sequence_empty(onnx_node *n) {
  onnx_set_output_item(n, 0,
                       onnx_list(n->graph, onnx_type(n, "dtype", WEFT_FLOAT32), (value_list){0}));
}

static void import_sequence_construct(onnx_node *n) {
  onnx_set_output_item(n, 0, onnx_list(n->graph, WEFT_FLOAT32, onnx_inputs(n)));
}

static void import_sequence_length(onnx_node *n) {
  dim length = onnx_sequence_length(sequence_input(n, 0));
  onnx_set_output(n, 0, op_dims(n->graph, WEFT_INT64, NO_INTS, &length));
}

/* The sizes of the chunks of at most `chunk` that `size` splits into. */
static int_list chunk_sizes(onnx_node *n, dim size, int64_t chunk) {
  graph *g = n->graph;
  if (!dim_is_static(size)) onnx_need_shape(n, 0);
  graph_require_at_least(g, chunk, 1, "split");
  if (graph_failed(g)) return (int_list){0};
  int64_t count = ceil_div(size, chunk);
  if (count > MAX_LIST_LENGTH) {
    graph_fail(g, WEFT_NOT_SUPPORTED_ERROR,
               "the sequence has %" PRId64 " items, expected at most %d", count, MAX_LIST_LENGTH);
    return (int_list){0};
  }
  dim *sizes = ARENA_NEW(g->memory, dim, count);
  for (int i = 0; sizes && i < count; i++) sizes[i] = min_i64(chunk, size - i * chunk);
  return (int_list){sizes ? (int)count : 0, sizes};
}

static void import_split_to_sequence(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_input(n, 0), *split = onnx_optional_input(n, 1);
  int axis = onnx_axis(n, onnx_int(n, "axis", 0), x->rank);
  const bool is_listed = split && split->rank > 0;
  const int64_t chunk = is_listed ? 0 : onnx_known_int(n, 1, 1);
  /* The specification ignores keepdims beside any `split`, but PyTorch's unbind gives a 1. */
  const bool squeeze = !onnx_flag(n, "keepdims", true) && chunk == 1;
  int_list sizes = is_listed ? onnx_sizes(n, 1) : chunk_sizes(n, x->shape[axis], chunk);
  value_list items = {sizes.count, ARENA_NEW(g->memory, value *, sizes.count)};
  dim start = 0;
  for (int i = 0; i < sizes.count && !graph_failed(g); i++) {
    value *item = op_slice_axis(g, x, axis, start, sizes.items[i]);
    items.items[i] = squeeze ? op_squeeze(g, item, axis) : item;
    start = dim_add(g->dims, start, sizes.items[i]);
  }
  graph_require_equal(g, start, x->shape[axis], "the sum of split");
  onnx_set_output_item(n, 0, onnx_list(g, x->type, items));
}

/* A packed sequence's elements already lie as if stacked, or joined, on the first axis. */
static value *join_packed(graph *g, const onnx_container *sequence, int axis, bool new_axis) {
  value *elements = sequence->parts.items[PACKED_ELEMENTS],
        *table = sequence->parts.items[PACKED_TABLE];
  int rank = sequence->rank + new_axis;
  graph_require_at_least(g, table->shape[0], 1, "the sequence's length");
  value *row = op_slice_axis(g, table, 0, 0, 1);
  int_list first = op_read_dims(g, op_slice_axis(g, row, 1, TABLE_SHAPE + !new_axis, rank - 1));
  if (graph_failed(g)) return elements;
  dim shape[MAX_RANK + 1] = {table->shape[0]};
  for (int i = 1; i < rank; i++) shape[i] = first.items[i - 1];
  if (!new_axis) {
    value *heights = op_slice_axis(g, table, 1, TABLE_SHAPE, 1);
    int_list total = op_read_dims(g, op_reduce(g, OP_REDUCE_SUM, heights, INTS(0, 1), false));
    if (total.count > 0) shape[0] = total.items[0];
  }
  return move_axis(g, op_reshape(g, elements, (int_list){rank, shape}), 0, axis);
}

static void import_concat_from_sequence(onnx_node *n) {
  graph *g = n->graph;
  const onnx_container *sequence = sequence_input(n, 0);
  int64_t given_axis = onnx_required_int(n, "axis");
  bool new_axis = onnx_flag(n, "new_axis", false);
  if (sequence->packed && sequence->rank >= 0) {
    int axis = onnx_axis(n, given_axis, sequence->rank + new_axis);
    if (new_axis || axis == 0) {
      onnx_set_output(n, 0, join_packed(g, sequence, axis, new_axis));
      return;
    }
  }
  value_list items = sequence_list_input(n, 0);
  graph_require_at_least(g, items.count, 1, "the sequence's length");
  value_list parts = {items.count, ARENA_NEW(g->memory, value *, items.count)};
  if (graph_failed(g)) return;
  int axis = onnx_axis(n, given_axis, items.items[0]->rank + new_axis);
  for (int i = 0; i < items.count; i++) {
    graph_require_equal(g, items.items[i]->rank, items.items[0]->rank, "an item's rank");
    parts.items[i] = new_axis ? op_unsqueeze(g, items.items[i], axis) : items.items[i];
  }
  onnx_set_output(n, 0, op_concat(g, parts, axis));
}

static void import_optional(onnx_node *n) {
  const attribute_proto *declared = onnx_attribute(n, "type", ONNX_TYPE);
  if (onnx_has_input(n, 0)) {
    onnx_set_output_item(n, 0, onnx_input_item(n, 0));
    return;
  }
  onnx_require_attribute(n, "type");
  onnx_container none = {FORM_OPTIONAL, .rank = RANK_ANY};
  if (!declared || !graph_try(n->graph, onnx_type_from_code(declared->type->element, &none.type)))
    return;
  if (declared->type->rank >= 0 && declared->type->rank <= MAX_RANK)
    none.rank = declared->type->rank;
  onnx_item item = onnx_contain(n->graph, none);
  if (declared->type->sequence) {
    item = onnx_conform(n->graph, item, onnx_form_of(item));
    if (item.container) none = *item.container;
    none.kind = FORM_OPTIONAL_SEQUENCE;
    item = onnx_contain(n->graph, none);
  }
  onnx_set_output_item(n, 0, item);
}

static void import_optional_has_element(onnx_node *n) {
  const onnx_container *container = onnx_input_item(n, 0).container;
  dim present = container && form_is_optional(container->kind)
                    ? dim_less(n->graph->dims, 0, onnx_sequence_length(container))
                    : onnx_has_input(n, 0);
  onnx_set_output(n, 0, op_dims(n->graph, WEFT_BOOL, NO_INTS, &present));
}

static void import_optional_get_element(onnx_node *n) {
  onnx_require_input(n, 0);
  onnx_item item = onnx_input_item(n, 0);
  const onnx_form form = onnx_form_of(item);
  if (form.kind == FORM_OPTIONAL_SEQUENCE)
    item = onnx_conform(n->graph, item, (onnx_form){FORM_SEQUENCE, form.type});
  if (form.kind != FORM_OPTIONAL) {
    onnx_set_output_item(n, 0, item);
    return;
  }
  graph_require_at_least(n->graph, onnx_sequence_length(item.container), 1,
                         "the number of values in the optional");
  output_item(n, item.container, 0);
}

const onnx_operator onnx_sequence_operators[] = {
    {"ConcatFromSequence", import_concat_from_sequence, 11},
    {"Optional", import_optional, 15},
    {"OptionalGetElement", import_optional_get_element, 15},
    {"OptionalHasElement", import_optional_has_element, 15},
    {"SequenceAt", import_sequence_at, 11},
    {"SequenceConstruct", import_sequence_construct, 11},
    {"SequenceEmpty", import_sequence_empty, 11},
    {"SequenceErase", import_sequence_erase, 11},
    {"SequenceInsert", import_sequence_insert, 11},
    {"SequenceLength", import_sequence_length, 11},
    {"SplitToSequence", import_split_to_sequence, 11},
    {0}};
