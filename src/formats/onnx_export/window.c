/* Convolutions and pools. ONNX's are channels-first, and their padding is fixed. */
#include <math.h>

#include "formats/onnx_export/writer.h"

enum { MAX_SPATIAL_AXES = 3 };

/* ONNX lists all the beginnings, and then all the endings. */
static int_list onnx_pads(int_list padding, dim *out_pads) {
  int axes = padding.count / 2;
  for (int i = 0; i < padding.count; i++) out_pads[i % 2 * axes + i / 2] = padding.items[i];
  return (int_list){padding.count, out_pads};
}

/* ---- Convolutions ---- */

static bool translate_conv(graph *g, const node *n, value **out_values) {
  if (translate_to_channels_first(g, n, out_values)) return true;
  conv_options options = *(const conv_options *)n->options;
  if (dims_are_static(options.padding)) return false;
  value_list inputs = inputs_of(g, n);
  if (!inputs.items) return false;
  value *x = inputs.items[0], *zero_point = n->op == OP_CONV_INTEGER ? inputs.items[2] : NULL;
  /* Bytes wrap, so this pads with the zero point. */
  if (zero_point) x = op_sub(g, x, op_reshape(g, zero_point, NO_INTS));
  x = pad_image(g, x, LAYOUT_NCHW, options.padding, 0);
  inputs.items[0] = zero_point ? op_add(g, x, op_reshape(g, zero_point, NO_INTS)) : x;
  options.padding = (int_list){0};
  return rebuild(g, n, inputs, &options, out_values);
}

static void write_conv(onnx_writer *w, const node *n) {
  const conv_options *o = n->options;
  const value *filter = n->inputs.items[1];
  int_list kernel = {filter->rank - 2, filter->shape + 2};
  name_list inputs = names_of(w, n->inputs);
  dim pads[2 * MAX_SPATIAL_AXES];
  finish(w, inputs,
         ATTRIBUTES(INTS_ATTRIBUTE(dims_are_static(kernel) ? "kernel_shape" : NULL, kernel),
                    INTS_ATTRIBUTE("pads", onnx_pads(o->padding, pads)),
                    INTS_ATTRIBUTE("strides", o->strides),
                    INTS_ATTRIBUTE("dilations", o->dilations), INT_ATTRIBUTE("group", o->groups)));
}

/* ConvInteger's zero points are scalars, or the filter's is a vector. */
static bool translate_conv_integer(graph *g, const node *n, value **out_values) {
  value_list inputs = inputs_of(g, n);
  bool changed = false;
  for (int i = 2; i < inputs.count; i++) {
    if (!inputs.items[i]) continue;
    dim count = value_count(g, inputs.items[i]);
    inputs.items[i] = op_reshape(g, inputs.items[i], (int_list){count != 1, &count});
    changed |= inputs.items[i] != n->inputs.items[i];
  }
  return changed ? rebuild(g, n, inputs, n->options, out_values) : translate_conv(g, n, out_values);
}

static bool translate_conv_transpose(graph *g, const node *n, value **out_values) {
  return translate_to_channels_first(g, n, out_values) ||
         translate_transposed_padding(g, n, out_values);
}

static void write_conv_transpose(onnx_writer *w, const node *n) {
  const conv_transpose_options *o = n->options;
  dim pads[2 * MAX_SPATIAL_AXES];
  finish(w, names_of(w, n->inputs),
         ATTRIBUTES(INTS_ATTRIBUTE("pads", onnx_pads(o->padding, pads)),
                    INTS_ATTRIBUTE("output_padding", o->output_padding),
                    INTS_ATTRIBUTE("strides", o->strides),
                    INTS_ATTRIBUTE("dilations", o->dilations), INT_ATTRIBUTE("group", o->groups)));
}

/* ---- Pools ---- */

static bool is_max_pool(op_id op) {
  return op == OP_MAX_POOL2D || op == OP_MAX_POOL3D;
}

/* ONNX's ceil_mode drops a last window that WebNN keeps, so rounding up becomes more padding. */
static bool translate_rounding(graph *g, const node *n, value **out_values) {
  pool_options options = *(const pool_options *)n->options;
  if (options.rounding == ROUNDING_FLOOR && !options.output_sizes.items) return false;
  if (translate_counted_padding(g, n, out_values)) return true;
  value *x = n->inputs.items[0];
  options.rounding = ROUNDING_FLOOR;
  options.output_sizes = (int_list){0};
  dim_table *t = g->dims;
  dim padding[2 * MAX_SPATIAL_AXES];
  for (int i = 0; i < options.window.count; i++) {
    dim before = options.padding.items[2 * i], stride = options.strides.items[i];
    dim last_start = dim_mul(t, dim_sub(t, n->outputs.items[0]->shape[2 + i], 1), stride);
    dim span = dim_mul(t, dim_sub(t, options.window.items[i], 1), options.dilations.items[i]);
    dim after = dim_sub(t, dim_add(t, last_start, span), dim_add(t, x->shape[2 + i], before));
    padding[2 * i] = before;
    padding[2 * i + 1] = dim_is_static(after)
                             ? dim_max(t, after + 1, 0)
                             : dim_add(t, options.padding.items[2 * i + 1], stride - 1);
  }
  options.padding.items = padding;
  value *y = graph_op(g, n->op, VALUES(x), &options);
  return replace_with(out_values, crop_like(g, y, n->outputs.items[0]));
}

static bool translate_whole_window(graph *g, const node *n, value **out_values) {
  const pool_options *o = n->options;
  value *x = n->inputs.items[0];
  if (dims_are_static(o->window)) return false;
  bool whole = all_equal(o->padding, 0) && all_equal(o->dilations, 1);
  for (int i = 0; i < o->window.count; i++) whole &= o->window.items[i] == x->shape[2 + i];
  if (!whole) return refuse_export(g, n, "its window has a dynamic size");
  op_id op = is_max_pool(n->op)      ? OP_REDUCE_MAX
             : n->op == OP_L2_POOL2D ? OP_REDUCE_L2
                                     : OP_REDUCE_MEAN;
  const dim axes[] = {2, 3, 4};
  return replace_with(out_values, op_reduce(g, op, x, (int_list){o->window.count, axes}, true));
}

/* Runtimes want the padding to be smaller than the window. Any other is added beforehand, and a
 * pool over ones tells how much of each window was input. */
static bool translate_wide_padding(graph *g, const node *n, value **out_values) {
  pool_options options = *(const pool_options *)n->options;
  int_list padding = options.padding;
  bool narrow = dims_are_static(padding);
  for (int i = 0; narrow && i < padding.count; i++) {
    narrow = padding.items[i] < options.window.items[i / 2];
  }
  if (narrow) return false;
  if (translate_counted_padding(g, n, out_values)) return true;
  value *x = n->inputs.items[0];
  options.padding = (int_list){0};
  value *padded = pad_image(g, x, LAYOUT_NCHW, padding, is_max_pool(n->op) ? -INFINITY : 0);
  value *y = graph_op(g, n->op, VALUES(padded), &options);
  if (n->op == OP_L2_POOL2D) return replace_with(out_values, y);
  value *ones =
      op_raise_rank(g, op_fill(g, x->type, (int_list){x->rank - 2, x->shape + 2}, 1), x->rank);
  value *share = graph_op(g, n->op, VALUES(pad_image(g, ones, LAYOUT_NCHW, padding, 0)), &options);
  value *zero = scalar_like(g, x, 0);
  if (!is_max_pool(n->op)) y = op_div(g, y, share);
  return replace_with(out_values, op_where(g, op_greater(g, share, zero), y, zero));
}

static bool translate_pool(graph *g, const node *n, value **out_values) {
  return translate_to_channels_first(g, n, out_values) ||
         translate_whole_window(g, n, out_values) || translate_rounding(g, n, out_values) ||
         translate_wide_padding(g, n, out_values);
}

static void write_pool(onnx_writer *w, const node *n) {
  const pool_options *o = n->options;
  bool counts = o->count_padding && !is_max_pool(n->op) && n->op != OP_L2_POOL2D;
  dim pads[2 * MAX_SPATIAL_AXES];
  finish(w, NAMES(operand(w, 0)),
         ATTRIBUTES(INTS_ATTRIBUTE("kernel_shape", o->window),
                    INTS_ATTRIBUTE("pads", onnx_pads(o->padding, pads)),
                    INTS_ATTRIBUTE("strides", o->strides),
                    INTS_ATTRIBUTE(all_equal(o->dilations, 1) ? NULL : "dilations", o->dilations),
                    INT_ATTRIBUTE(counts ? "count_include_pad" : NULL, 1)));
}

const export_def window_exports[] = {
    {OP_CONV2D, "Conv", EXPORT_REALS, write_conv, translate_conv},
    {OP_CONV3D, "Conv", EXPORT_REALS, write_conv, translate_conv},
    {OP_CONV_INTEGER, "ConvInteger", 0, write_conv, translate_conv_integer},
    {OP_CONV_TRANSPOSE2D, "ConvTranspose", EXPORT_REALS, write_conv_transpose,
     translate_conv_transpose},
    {OP_CONV_TRANSPOSE3D, "ConvTranspose", EXPORT_REALS, write_conv_transpose,
     translate_conv_transpose},
    {OP_AVERAGE_POOL2D, "AveragePool", EXPORT_REALS, write_pool, translate_pool},
    {OP_AVERAGE_POOL3D, "AveragePool", EXPORT_REALS, write_pool, translate_pool},
    {OP_L2_POOL2D, "LpPool", EXPORT_REALS, write_pool, translate_pool},
    {OP_MAX_POOL2D, "MaxPool", EXPORT_REALS | EXPORT_BYTES, write_pool, translate_pool},
    {OP_MAX_POOL3D, "MaxPool", EXPORT_REALS | EXPORT_BYTES, write_pool, translate_pool},
    {OP_COUNT},
};
