/* Gathers, scatters and checks. WebNN clamps an index into its axis, where ONNX makes one outside
 * it an error. */
#include "formats/onnx_export/writer.h"
#include "formats/translation/copy.h"
#include "graph/checked.h"

/* The node's indices as int64. `sizes` has one item, or one for each place on their last axis. */
static const char *clamped_indices(onnx_writer *w, const node *n, int_list sizes) {
  const value *indices = n->inputs.items[1];
  const char *name = emit_cast(w, operand(w, 1), indices->type, WEFT_INT64);
  if (check_is_proved(w->graph, indices, &(element_check){NEEDS_INDEX, sizes})) return name;
  dim low[MAX_RANK], high[MAX_RANK];
  for (int i = 0; i < sizes.count; i++) {
    low[i] = dim_sub(w->graph->dims, 0, sizes.items[i]);
    high[i] = dim_sub(w->graph->dims, sizes.items[i], 1);
  }
  if (sizes.count == 1) {
    const char *least = dim_scalar(w, low[0]), *most = dim_scalar(w, high[0]);
    return emit(w, "Clip", NAMES(name, least, most), NO_ATTRIBUTES);
  }
  name = emit(w, "Max", NAMES(name, dims_vector(w, (int_list){sizes.count, low})), NO_ATTRIBUTES);
  return emit(w, "Min", NAMES(name, dims_vector(w, (int_list){sizes.count, high})), NO_ATTRIBUTES);
}

static const char *axis_indices(onnx_writer *w, const node *n, dim axis) {
  return clamped_indices(w, n, (int_list){1, &n->inputs.items[0]->shape[axis]});
}

static const char *coordinates(onnx_writer *w, const node *n, dim first_axis) {
  const value *indices = n->inputs.items[1];
  int count = (int)indices->shape[indices->rank - 1];
  return clamped_indices(w, n, (int_list){count, &n->inputs.items[0]->shape[first_axis]});
}

static void write_gather(onnx_writer *w, const node *n) {
  dim axis = ((const axis_options *)n->options)->axis;
  const char *indices = axis_indices(w, n, axis);
  finish(w, NAMES(operand(w, 0), indices), ATTRIBUTES(INT_ATTRIBUTE("axis", axis)));
}

static void write_gather_nd(onnx_writer *w, const node *n) {
  dim batch_axes = ((const gather_nd_options *)n->options)->batch_dimensions;
  const char *indices = coordinates(w, n, batch_axes);
  finish(w, NAMES(operand(w, 0), indices), ATTRIBUTES(INT_ATTRIBUTE("batch_dims", batch_axes)));
}

static void write_scatter(onnx_writer *w, const node *n) {
  const scatter_options *o = n->options;
  bool has_axis = n->op == OP_SCATTER_ELEMENTS;
  const char *indices = has_axis ? axis_indices(w, n, o->axis) : coordinates(w, n, 0);
  const char *input = operand(w, 0), *updates = operand(w, 2);
  finish(w, NAMES(input, indices, updates),
         ATTRIBUTES(INT_ATTRIBUTE(has_axis ? "axis" : NULL, o->axis),
                    STRING_ATTRIBUTE("reduction", onnx_scatter_reductions[o->reduction])));
}

/* Whether ONNX's form of `user` fails if an element of the result of `check` is too large. */
static bool fails_above(const node *user, const node *check) {
  const element_check *o = check->options;
  const value *checked = check->outputs.items[0];
  value *const *inputs = user->inputs.items;
  if (user->op == OP_LSTM || user->op == OP_GRU || user->op == OP_RNN) {
    return o->need == NEEDS_LENGTH && inputs[RNN_INPUT]->shape[0] == o->sizes.items[0] &&
           inputs[user->op == OP_LSTM ? LSTM_LENGTHS : GRU_LENGTHS] == checked;
  }
  const bool scatters = user->op == OP_SCATTER_ELEMENTS;
  if (!scatters && user->op != OP_GATHER && user->op != OP_GATHER_ELEMENTS) return false;
  const dim axis = scatters ? ((const scatter_options *)user->options)->axis
                            : ((const axis_options *)user->options)->axis;
  return o->need == NEEDS_POSITION && inputs[1] == checked &&
         inputs[0]->shape[axis] == o->sizes.items[0];
}

static bool has_user_that_fails_above(const graph *g, const node *check) {
  for (int i = 0; i < g->nodes.count; i++) {
    const node *n = g->nodes.items[i];
    if (fails_above(n, check)) return true;
    for (int k = 0; node_nested_graph(n, k); k++) {
      if (has_user_that_fails_above(node_nested_graph(n, k), check)) return true;
    }
  }
  return false;
}

/* Makes `source`, which has the type `from`, the result of the check. */
static void give_checked(onnx_writer *w, const char *source, data_type from) {
  const value *result = w->node->outputs.items[0];
  if (w->names[result->id] || from != result->type) {
    finish_cast(w, source, from);
  } else {
    w->names[result->id] = source;
  }
}

/* The numbers below `count`. A few are stored, as they would be once the file is read and written
 * again. */
static const char *first_numbers(onnx_writer *w, dim count) {
  if (!dim_is_static(count) || count > MAX_KNOWN_INTS) {
    const char *zero = dim_scalar(w, 0), *end = dim_scalar(w, count), *one = dim_scalar(w, 1);
    return emit(w, "Range", NAMES(zero, end, one), NO_ATTRIBUTES);
  }
  void *data;
  const value *table = graph_constant_new(w->graph, WEFT_INT64, 1, &count, &data);
  for (dim i = 0; data && i < count; i++) element_set_number(WEFT_INT64, data, i, SIGNED_NUMBER(i));
  return name_of(w, table);
}

/* ONNX has no operator that only checks. An index or a divisor goes straight to one that fails by
 * itself, and so do a recurrent layer's lengths. A position or another length is looked up in a
 * table of the allowed numbers, unless it is about to index an axis of that size anyway. Gather
 * would count a negative one from the end, so that is first moved out of reach. */
static void write_check(onnx_writer *w, const node *n) {
  const element_check *o = n->options;
  const data_type type = n->inputs.items[0]->type;
  const bool from_zero = o->need != NEEDS_INDEX && o->need != NEEDS_DIVISOR;
  if (from_zero && o->sizes.count != 1) {
    refuse_export(w->graph, n, "it has several sizes");
    return;
  }
  const bool bounded = !from_zero || has_user_that_fails_above(w->graph, n);
  if (bounded && o->need != NEEDS_POSITION) {
    give_checked(w, operand(w, 0), type);
    return;
  }
  const dim count = dim_add(w->graph->dims, o->sizes.items[0], o->need == NEEDS_LENGTH);
  const char *x = emit_cast(w, operand(w, 0), type, WEFT_INT64);
  const char *negative = emit(w, "Less", NAMES(x, dim_scalar(w, 0)), NO_ATTRIBUTES);
  const char *moved = emit(w, "Sub", NAMES(x, dim_scalar(w, count)), NO_ATTRIBUTES);
  x = emit(w, "Where", NAMES(negative, moved, x), NO_ATTRIBUTES);
  if (!bounded) {
    const char *table = first_numbers(w, count), *found = fresh_name(w, "Gather");
    encode_end(w->body, begin_node(w, "Gather", NAMES(table, x), NAMES(found), NO_ATTRIBUTES));
    x = found;
  }
  give_checked(w, x, WEFT_INT64);
}

const export_def indexing_exports[] = {
    {OP_GATHER, "Gather", EXPORT_MOVABLE, write_gather},
    {OP_GATHER_ELEMENTS, "GatherElements", EXPORT_MOVABLE, write_gather},
    {OP_GATHER_ND, "GatherND", EXPORT_MOVABLE, write_gather_nd},
    {OP_SCATTER_ELEMENTS, "ScatterElements", EXPORT_MOVABLE, write_scatter},
    {OP_SCATTER_ND, "ScatterND", EXPORT_MOVABLE, write_scatter},
    {OP_CHECK, "Identity", 0, write_check},
    {OP_COUNT},
};
