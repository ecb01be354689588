/* WebNN clamps an index into its axis, where ONNX makes one outside it an error. */
#include "formats/onnx_export/writer.h"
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

/* ONNX's own operator makes the check, so the result is just another name for the input. */
static void write_check(onnx_writer *w, const node *n) {
  const char **name = &w->names[n->outputs.items[0]->id];
  if (*name) {
    finish(w, NAMES(operand(w, 0)), NO_ATTRIBUTES);
  } else {
    *name = operand(w, 0);
  }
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
