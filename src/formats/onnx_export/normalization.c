/* Writing the normalisations and softmax. */
#include <string.h>

#include "formats/onnx_export/export.h"
#include "formats/onnx_export/writer.h"

/* ONNX requires the scale, which is operand `scale_at`, and the bias after it. */
static bool translate_missing_affine(graph *g, const node *n, int scale_at, int_list shape,
                                     value **out_values) {
  value *const *given = &n->inputs.items[scale_at];
  bool needs_bias = n->op != OP_LAYER_NORMALIZATION;
  if (given[0] && (given[1] || !needs_bias)) return false;
  value_list inputs = inputs_of(g, n);
  data_type type = n->inputs.items[0]->type;
  if (inputs.items && !given[0]) inputs.items[scale_at] = op_fill(g, type, shape, 1);
  if (inputs.items && !given[1] && needs_bias)
    inputs.items[scale_at + 1] = op_fill(g, type, shape, 0);
  return rebuild(g, n, inputs, n->options, out_values);
}

enum { BATCH_MEAN = 1, BATCH_VARIANCE, BATCH_SCALE, BATCH_BIAS };

static bool translate_batch_norm(graph *g, const node *n, value **out_values) {
  batch_norm_options options = *(const batch_norm_options *)n->options;
  value *x = n->inputs.items[0];
  int axis = (int)options.axis;
  if (axis == 1) {
    return translate_missing_affine(g, n, BATCH_SCALE, INTS(x->shape[1]), out_values);
  }
  value_list inputs = inputs_of(g, n);
  if (!inputs.items) return false;
  inputs.items[0] = x->rank == 1 ? op_unsqueeze(g, x, 0) : op_swap_axes(g, x, 1, axis);
  options.axis = 1;
  value *y = graph_op(g, n->op, inputs, &options);
  return replace_with(out_values, x->rank == 1 ? op_squeeze(g, y, 0) : op_swap_axes(g, y, 1, axis));
}

static bool follows_convolution(const value *x) {
  while (value_made_by(x, OP_RESHAPE) || value_made_by(x, OP_TRANSPOSE))
    x = x->producer->inputs.items[0];
  const char *op_type = x->producer ? onnx_operator_name(x->producer->op) : NULL;
  return op_type && !strncmp(op_type, "Conv", strlen("Conv"));
}

/* Runtimes compute x * s - mean * s, which loses digits where x is near the mean. So the mean is
 * taken off first, except after a convolution, into which they fold the whole node. */
static void centre_first(onnx_writer *w, const node *n, const char **input, const char **out_mean) {
  const value *x = n->inputs.items[0], *mean = n->inputs.items[BATCH_MEAN];
  if (follows_convolution(x) || is_all_zero(mean) || !value_is_static(mean)) return;
  dim shape[MAX_RANK] = {mean->shape[0]};
  for (int axis = 1; axis < x->rank - 1; axis++) shape[axis] = 1;
  const char *means = reshaped(w, mean, (int_list){x->rank - 1, shape});
  *input = emit(w, "Sub", NAMES(*input, means), NO_ATTRIBUTES);
  void *zeros;
  *out_mean = name_of(w, graph_constant_new(w->graph, mean->type, 1, shape, &zeros));
}

static void write_batch_norm(onnx_writer *w, const node *n) {
  const char *input = operand(w, 0), *mean = NULL;
  if (n->inputs.items[0]->type != WEFT_FLOAT16) centre_first(w, n, &input, &mean);
  if (!mean) mean = operand(w, BATCH_MEAN);
  const char *scale = operand(w, BATCH_SCALE), *bias = operand(w, BATCH_BIAS);
  finish(w, NAMES(input, scale, bias, mean, operand(w, BATCH_VARIANCE)),
         ATTRIBUTES(REAL_ATTRIBUTE("epsilon", ((const batch_norm_options *)n->options)->epsilon)));
}

static bool translate_instance_norm(graph *g, const node *n, value **out_values) {
  return translate_to_channels_first(g, n, out_values) ||
         translate_missing_affine(g, n, 1, INTS(n->inputs.items[0]->shape[1]), out_values);
}

static void write_instance_norm(onnx_writer *w, const node *n) {
  const instance_norm_options *o = n->options;
  finish(w, names_of(w, n->inputs), ATTRIBUTES(REAL_ATTRIBUTE("epsilon", o->epsilon)));
}

/* ONNX normalises over the last axes, and at least one. */
static bool translate_layer_norm(graph *g, const node *n, value **out_values) {
  layer_norm_options options = *(const layer_norm_options *)n->options;
  value *x = n->inputs.items[0], *scale = n->inputs.items[1], *bias = n->inputs.items[2];
  int count = options.axes.count, first = x->rank - count;
  if (count == 0) {
    value *centred = op_sub(g, x, x);
    return replace_with(out_values, bias ? op_add(g, centred, bias) : centred);
  }
  dim permutation[MAX_RANK], inverse[MAX_RANK], last_axes[MAX_RANK];
  axes_to_end(x->rank, options.axes, permutation, inverse);
  value *moved = op_transpose(g, x, (int_list){x->rank, permutation});
  if (moved == x)
    return translate_missing_affine(g, n, 1, (int_list){count, x->shape + first}, out_values);
  for (int i = 0; i < count; i++) last_axes[i] = first + i;
  options.axes.items = last_axes;
  value *y = graph_op(g, n->op, VALUES(moved, scale, bias), &options);
  return replace_with(out_values, op_transpose(g, y, (int_list){x->rank, inverse}));
}

static void write_layer_norm(onnx_writer *w, const node *n) {
  const layer_norm_options *o = n->options;
  finish(w, names_of(w, n->inputs),
         ATTRIBUTES(INT_ATTRIBUTE("axis", -o->axes.count), REAL_ATTRIBUTE("epsilon", o->epsilon)));
}

const export_def normalization_exports[] = {
    {OP_BATCH_NORMALIZATION, "BatchNormalization", EXPORT_REALS, write_batch_norm,
     translate_batch_norm},
    {OP_INSTANCE_NORMALIZATION, "InstanceNormalization", EXPORT_REALS, write_instance_norm,
     translate_instance_norm},
    {OP_LAYER_NORMALIZATION, "LayerNormalization", EXPORT_REALS, write_layer_norm,
     translate_layer_norm},
    {OP_SOFTMAX, "Softmax", EXPORT_REALS, write_with_axis},
    {OP_COUNT},
};
