/* Writing the operators that move elements, and those between tensors and sizes. */
#include "formats/onnx_export/writer.h"

static void write_reshape(onnx_writer *w, const node *n) {
  int_list shape = ((const shape_options *)n->options)->shape;
  bool may_be_empty = false;
  for (int i = 0; i < shape.count; i++) may_be_empty |= dim_low(w->graph->dims, shape.items[i]) < 1;
  finish(w, NAMES(operand(w, 0), dims_vector(w, shape)),
         ATTRIBUTES(INT_ATTRIBUTE(may_be_empty ? "allowzero" : NULL, 1)));
}

static void write_expand(onnx_writer *w, const node *n) {
  int_list shape = ((const shape_options *)n->options)->shape;
  finish(w, NAMES(operand(w, 0), dims_vector(w, shape)), NO_ATTRIBUTES);
}

static void write_tile(onnx_writer *w, const node *n) {
  int_list repetitions = ((const tile_options *)n->options)->repetitions;
  finish(w, NAMES(operand(w, 0), dims_vector(w, repetitions)), NO_ATTRIBUTES);
}

static void write_transpose(onnx_writer *w, const node *n) {
  int_list permutation = ((const transpose_options *)n->options)->permutation;
  finish(w, NAMES(operand(w, 0)), ATTRIBUTES(INTS_ATTRIBUTE("perm", permutation)));
}

/* Slice's four lists, in its operands' order. */
enum { STARTS, ENDS, AXES, STEPS, SLICE_LISTS };
typedef struct {
  int count;
  dim lists[SLICE_LISTS][MAX_RANK];
} slicing;

static void slice_axis(slicing *s, dim axis, dim start, dim end, dim step) {
  s->lists[STARTS][s->count] = start;
  s->lists[ENDS][s->count] = end;
  s->lists[AXES][s->count] = axis;
  s->lists[STEPS][s->count++] = step;
}

static void finish_slicing(onnx_writer *w, const slicing *s) {
  const char *inputs[1 + SLICE_LISTS] = {operand(w, 0)};
  for (int i = 0; s->count > 0 && i < SLICE_LISTS; i++) {
    inputs[1 + i] = dims_vector(w, (int_list){s->count, s->lists[i]});
  }
  finish_as(w, s->count > 0 ? "Slice" : "Identity",
            (name_list){s->count > 0 ? COUNT_OF(inputs) : 1, inputs}, NO_ATTRIBUTES);
}

static void write_slice(onnx_writer *w, const node *n) {
  const slice_options *o = n->options;
  const value *x = n->inputs.items[0];
  slicing s = {0};
  for (int axis = 0; axis < x->rank; axis++) {
    dim start = o->starts.items[axis], step = o->strides.items[axis];
    dim end = dim_add(w->graph->dims, start, o->sizes.items[axis]);
    if (start != 0 || end != x->shape[axis] || step != 1) slice_axis(&s, axis, start, end, step);
  }
  finish_slicing(w, &s);
}

static void write_reverse(onnx_writer *w, const node *n) {
  int_list axes = ((const reverse_options *)n->options)->axes;
  slicing s = {0};
  for (int i = 0; i < axes.count; i++) slice_axis(&s, axes.items[i], -1, -INT64_MAX, -1);
  finish_slicing(w, &s);
}

static void write_split(onnx_writer *w, const node *n) {
  const split_options *o = n->options;
  finish(w, NAMES(operand(w, 0), dims_vector(w, o->splits)),
         ATTRIBUTES(INT_ATTRIBUTE("axis", o->axis)));
}

static void write_pad(onnx_writer *w, const node *n) {
  const pad_options *o = n->options;
  const value *x = n->inputs.items[0];
  dim pads[2 * MAX_RANK];
  for (int axis = 0; axis < x->rank; axis++) {
    pads[axis] = o->beginning.items[axis];
    pads[x->rank + axis] = o->ending.items[axis];
  }
  const char *sizes = dims_vector(w, (int_list){2 * x->rank, pads});
  const char *fill = o->mode == PAD_CONSTANT ? number_scalar(w, x->type, o->value) : "";
  finish(w, NAMES(operand(w, 0), sizes, fill),
         ATTRIBUTES(STRING_ATTRIBUTE("mode", onnx_pad_modes[o->mode])));
}

static void write_triangular(onnx_writer *w, const node *n) {
  const triangular_options *o = n->options;
  finish(w, NAMES(operand(w, 0), dim_scalar(w, o->diagonal)),
         ATTRIBUTES(INT_ATTRIBUTE("upper", o->upper)));
}

static void write_dims(onnx_writer *w, const node *n) {
  const dims_options *o = n->options;
  const char *elements = dims_vector(w, o->elements);
  if (o->shape.count != 1) {
    elements = emit(w, "Reshape", NAMES(elements, dims_vector(w, o->shape)), NO_ATTRIBUTES);
  }
  finish_cast(w, elements, WEFT_INT64);
}

static void write_range(onnx_writer *w, const node *n) {
  const range_options *o = n->options;
  const char *count = dim_scalar(w, o->count), *zero = dim_scalar(w, 0), *one = dim_scalar(w, 1);
  const char *x = emit(w, "Range", NAMES(zero, count, one), NO_ATTRIBUTES);
  if (o->step != 1) x = emit(w, "Mul", NAMES(x, dim_scalar(w, o->step)), NO_ATTRIBUTES);
  if (o->start != 0) x = emit(w, "Add", NAMES(x, dim_scalar(w, o->start)), NO_ATTRIBUTES);
  finish_cast(w, x, WEFT_INT64);
}

static void write_read_dims(onnx_writer *w, const node *n) {
  int_list symbols = ((const read_dims_options *)n->options)->symbols;
  const value *x = n->inputs.items[0];
  const char *flat = x->rank == 1 ? operand(w, 0) : reshaped(w, x, INTS(symbols.count));
  const char *elements = emit_cast(w, flat, x->type, WEFT_INT64);
  for (int i = 0; i < symbols.count; i++) {
    w->symbols[dim_index(symbols.items[i])] = (symbol_source){elements, i, true};
  }
}

/* These operators leave a scalar as it is, and ONNX's need at least one axis. */
static bool translate_scalar(graph *g, const node *n, value **out_values) {
  (void)g;
  return n->inputs.items[0]->rank == 0 && replace_with(out_values, n->inputs.items[0]);
}

static bool translate_pad(graph *g, const node *n, value **out_values) {
  return translate_scalar(g, n, out_values) || translate_repeating_pad(g, n, out_values);
}

const export_def movement_exports[] = {
    {OP_RESHAPE, "Reshape", EXPORT_MOVABLE, write_reshape, translate_constant_reshape},
    {OP_EXPAND, "Expand", EXPORT_MOVABLE, write_expand},
    {OP_TRANSPOSE, "Transpose", EXPORT_MOVABLE, write_transpose, translate_scalar},
    {OP_CONCAT, "Concat", EXPORT_MOVABLE, write_with_axis},
    {OP_SLICE, "Slice", EXPORT_MOVABLE, write_slice},
    {OP_SPLIT, "Split", EXPORT_MOVABLE, write_split},
    {OP_PAD, "Pad", EXPORT_WIDE | EXPORT_BYTES, write_pad, translate_pad},
    {OP_REVERSE, NULL, EXPORT_MOVABLE, write_reverse},
    {OP_TILE, "Tile", EXPORT_WIDE | EXPORT_BYTES | TYPE_BIT(WEFT_BOOL), write_tile,
     translate_scalar},
    {OP_TRIANGULAR, "Trilu", EXPORT_REALS | TYPE_BIT(WEFT_INT64) | TYPE_BIT(WEFT_BOOL),
     write_triangular},
    {OP_DIMS, NULL, 0, write_dims},
    {OP_RANGE, "Range", 0, write_range},
    {OP_READ_DIMS, NULL, 0, write_read_dims},
    {OP_COUNT},
};
