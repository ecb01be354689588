/* Gathers and scatters. Every index from data is clamped before it is used. */
#include "backends/gpu/generator/emitters.h"

/* Past this many, the updates of a scatterND that replaces run side by side. Neither WebNN nor ONNX
 * says which of two writes to one place wins. */
enum { MAX_ORDERED_UPDATES = 256 };

/* Adds to the int `place` the offset along `axis` of `data` that item `index` of `indices` names.
 * An empty axis has no such place, and clears the bool `found`. */
static void add_index(kernel *k, const view *data, int axis, const view *indices,
                      const char *index) {
  const char *type = kernel_type(k, indices->base->type);
  kernel_code(k, "{\n%s raw = %s;\n", type, kernel_read(k, indices, index));
  kernel_size(k, "size", data->shape[axis]);
  kernel_code(k, "int c = raw >= to_%s(size) ? size - 1 : to_int(raw);\n", type);
  if (type_is_signed(indices->base->type)) {
    kernel_code(k, "if (raw < to_%s(0)) c = raw < to_%s(-size) ? 0 : c + size;\n", type, type);
  }
  kernel_code(k, "found = found && size > 0;\n");
  kernel_code(k, "place += c * %s;\n}\n", kernel_int(k, data->strides[axis]));
}

static void begin_place(kernel *k, const char *offset) {
  kernel_code(k, "int place = %s;\nbool found = true;\n", offset);
}

/* Splits `at` into the ints `outer`, `middle` and `inner`. */
static void split_index(kernel *k, dim middle, dim inner) {
  kernel_size(k, "middles", middle);
  kernel_size(k, "inners", inner);
  kernel_code(k, "int inner = at %% inners, middle = at / inners %% middles;\n");
  kernel_code(k, "int outer = at / inners / middles;\n");
}

static void end_gather(kernel *k, const view *data) {
  emit_result(k, kernel_text(k, "(found ? %s : to_%s(0))", kernel_load(k, data, "place"),
                             kernel_type(k, data->base->type)));
}

/* Starts `place` from the axes of `data` before `begin` and from `end` on. */
static void begin_slice(kernel *k, const view *data, int begin, int end) {
  const char *outer = kernel_offset(k, data, 0, begin, "outer");
  begin_place(k,
              kernel_text(k, "%s + %s", outer, kernel_offset(k, data, end, data->rank, "inner")));
}

void emit_gather(kernel *k, int part) {
  (void)part;
  int axis = (int)((const axis_options *)k->node->options)->axis;
  view data = kernel_view(k, kernel_operand(k, 0));
  view indices = kernel_view(k, kernel_operand(k, 1));
  kernel_for_result(k, 1);
  split_index(k, kernel_span(k, &indices, 0, indices.rank),
              kernel_span(k, &data, axis + 1, data.rank));
  begin_slice(k, &data, axis, axis + 1);
  add_index(k, &data, axis, &indices, "middle");
  end_gather(k, &data);
}

/* Finds the place in `data` for element `at` of `indices`. */
static void place_element(kernel *k, const view *data, const view *indices, int axis) {
  view others = *data;
  for (int i = 0; i < others.rank; i++) others.shape[i] = indices->shape[i];
  others.strides[axis] = 0;
  begin_place(k, kernel_offset(k, &others, 0, others.rank, "at"));
  add_index(k, data, axis, indices, "at");
}

void emit_gather_elements(kernel *k, int part) {
  (void)part;
  view data = kernel_view(k, kernel_operand(k, 0));
  view indices = kernel_view(k, kernel_operand(k, 1));
  kernel_for_result(k, 1);
  place_element(k, &data, &indices, (int)((const axis_options *)k->node->options)->axis);
  end_gather(k, &data);
}

/* The axes of the data that one tuple of indices names. */
static int tuple_size(kernel *k, const view *indices) {
  dim size = indices->shape[indices->rank - 1];
  k->declined |= !dim_is_static(size);
  return k->declined ? 0 : (int)size;
}

/* Finds the place in `data` for element `at` of the slices that tuples of `indices` name. */
static void place_slice(kernel *k, const view *data, const view *indices, int batch_axes) {
  int named = tuple_size(k, indices);
  kernel_require_int(k, kernel_span(k, indices, 0, indices->rank));
  split_index(k, kernel_span(k, indices, batch_axes, indices->rank - 1),
              kernel_span(k, data, batch_axes + named, data->rank));
  begin_slice(k, data, batch_axes, batch_axes + named);
  for (int i = 0; i < named; i++) {
    add_index(k, data, batch_axes + i, indices,
              kernel_text(k, "(outer * middles + middle) * %d + %d", named, i));
  }
}

void emit_gather_nd(kernel *k, int part) {
  (void)part;
  const gather_nd_options *options = k->node->options;
  view data = kernel_view(k, kernel_operand(k, 0));
  view indices = kernel_view(k, kernel_operand(k, 1));
  kernel_for_result(k, 1);
  place_slice(k, &data, &indices, (int)options->batch_dimensions);
  end_gather(k, &data);
}

/* The first part of a scatter. */
static void copy_input(kernel *k) {
  view from = kernel_view(k, kernel_operand(k, 0));
  kernel_for_result(k, 1);
  emit_result(k, kernel_read(k, &from, "at"));
}

/* Opens a loop in which `at` runs over the updates, seen as [outer, turns, inner]. One thread takes
 * all turns of a line in order, so updates to one place cannot race. */
static void begin_updates(kernel *k, dim outer, dim turns, dim inner) {
  const value *updates = kernel_operand(k, 2);
  kernel_require_int(k, value_count(k->graph, updates));
  kernel_for_each(k, "line", dim_mul(k->graph->dims, outer, inner));
  kernel_size(k, "turns", turns);
  kernel_count_turns(k, turns, 1, 0);
  kernel_size(k, "width", inner);
  kernel_code(k,
              "for (int turn = 0; turn < turns; turn++) {\n"
              "int at = (line / width * turns + turn) * width + line %% width;\n");
}

static void end_updates(kernel *k) {
  static const op_id combine[] = {[SCATTER_ADD] = OP_ADD,
                                  [SCATTER_MUL] = OP_MUL,
                                  [SCATTER_MAX] = OP_MAX,
                                  [SCATTER_MIN] = OP_MIN};
  scatter_mode mode = ((const scatter_options *)k->node->options)->reduction;
  view updates = kernel_view(k, kernel_operand(k, 2));
  data_type type = updates.base->type;
  kernel_code(k, "if (found) {\n%s x = %s;\n", kernel_type(k, type),
              kernel_read(k, &updates, "at"));
  if (mode != SCATTER_REPLACE) {
    k->declined |= type_bits(type) < 32;
    kernel_code(k, "%s old = %s;\n", kernel_type(k, type), kernel_load(k, &k->result, "place"));
    kernel_code(k, "x = %s;\n", formula_for_op(k, combine[mode], type, "old", "x"));
  }
  kernel_store(k, "place", "x");
  kernel_code(k, "}\n}\n");
}

void emit_scatter_elements(kernel *k, int part) {
  if (part == 0) {
    copy_input(k);
    return;
  }
  int axis = (int)((const scatter_options *)k->node->options)->axis;
  view indices = kernel_view(k, kernel_operand(k, 1));
  begin_updates(k, kernel_span(k, &indices, 0, axis), indices.shape[axis],
                kernel_span(k, &indices, axis + 1, indices.rank));
  place_element(k, &k->result, &indices, axis);
  end_updates(k);
}

void emit_scatter_nd(kernel *k, int part) {
  if (part == 0) {
    copy_input(k);
    return;
  }
  const scatter_options *options = k->node->options;
  view indices = kernel_view(k, kernel_operand(k, 1));
  dim tuples = kernel_span(k, &indices, 0, indices.rank - 1);
  dim slice = kernel_span(k, &k->result, tuple_size(k, &indices), k->result.rank);
  /* GLSL writes a narrow element in two steps, which a second writer could come between. */
  bool ordered = options->reduction != SCATTER_REPLACE || type_bits(kernel_output(k)->type) < 32;
  dim few = ordered ? 1 : dim_less(k->graph->dims, tuples, MAX_ORDERED_UPDATES + 1);
  begin_updates(k, dim_select(k->graph->dims, few, 1, tuples),
                dim_select(k->graph->dims, few, tuples, 1), slice);
  place_slice(k, &k->result, &indices, 0);
  end_updates(k);
}
