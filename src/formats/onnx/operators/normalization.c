/* Normalisation. */
#include "formats/onnx/operators/normalization.h"

static double read_epsilon(onnx_node *n) {
  return onnx_real(n, "epsilon", 1e-5F);
}

static value *mean_square(graph *g, value *x, int_list axes, bool keep_dimensions) {
  return op_reduce(g, OP_REDUCE_MEAN, op_mul(g, x, x), axes, keep_dimensions);
}

/* Whether `v` is NULL, or has just the sizes of the axes of `x` from `axis` on. */
static bool spans_axes(const value *v, const value *x, int axis) {
  if (!v) return true;
  for (int back = 1; back <= x->rank; back++) {
    dim wanted = back <= x->rank - axis ? size_from_end(x, back) : 1;
    if (size_from_end(v, back) != wanted) return false;
  }
  return v->rank <= x->rank;
}

value *normalize_from(graph *g, op_id op, value *x, int axis, double epsilon, value *scale,
                      value *bias) {
  dim_list axes = list_range(axis, x->rank);
  layer_norm_options options = {LIST(axes), epsilon};
  if (scale) scale = op_cast(g, scale, x->type);
  if (bias) bias = op_cast(g, bias, x->type);
  if (spans_axes(scale, x, axis) && spans_axes(bias, x, axis)) {
    int_list sizes = sizes_of(x, axis, x->rank);
    if (scale) scale = op_reshape(g, scale, sizes);
    if (bias) bias = op_reshape(g, bias, sizes);
    return graph_op(g, op, VALUES(x, scale, bias), &options);
  }
  value *y = graph_op(g, op, VALUES(x), &options);
  return add_optional(g, scale ? op_mul(g, y, scale) : y, bias);
}

void onnx_set_statistics(onnx_node *n, int first, op_id op, value *x, int axis, double epsilon,
                         data_type type) {
  graph *g = n->graph;
  if (!onnx_wants_output(n, first) && !onnx_wants_output(n, first + 1)) return;
  dim_list axes = list_range(axis, x->rank);
  if (type_bits(x->type) < 32) x = op_cast(g, x, WEFT_FLOAT32);
  value *mean = op_reduce(g, OP_REDUCE_MEAN, x, LIST(axes), true);
  value *variance =
      mean_square(g, op == OP_RMS_NORMALIZATION ? x : op_sub(g, x, mean), LIST(axes), true);
  value *inverse = op_reciprocal(g, op_sqrt(g, add_number(g, variance, epsilon)));
  onnx_set_output(n, first, op_cast(g, mean, type));
  onnx_set_output(n, first + 1, op_cast(g, inverse, type));
}

static void import_layer_normalization(onnx_node *n) {
  value *x = onnx_input(n, 0), *scale = onnx_input(n, 1), *bias = onnx_optional_input(n, 2);
  int axis = onnx_axis(n, onnx_int(n, "axis", -1), x->rank);
  double epsilon = read_epsilon(n);
  data_type stash = onnx_type(n, "stash_type", WEFT_FLOAT32);
  op_id op = OP_LAYER_NORMALIZATION;
  onnx_set_output(n, 0, normalize_from(n->graph, op, x, axis, epsilon, scale, bias));
  onnx_set_statistics(n, 1, op, x, axis, epsilon, stash);
}

/* The result has the scale's type. The statistics are never less precise than stash_type asks. */
static void import_rms_normalization(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_input(n, 0), *scale = onnx_input(n, 1);
  int axis = onnx_axis(n, onnx_int(n, "axis", -1), x->rank);
  onnx_ignore(n, "stash_type");
  if (type_bits(x->type) < type_bits(scale->type)) x = op_cast(g, x, scale->type);
  value *y = normalize_from(g, OP_RMS_NORMALIZATION, x, axis, read_epsilon(n), scale, NULL);
  onnx_set_output(n, 0, op_cast(g, y, scale->type));
}

static value *per_channel(graph *g, value *y, value *scale, value *bias) {
  return op_add(g, op_mul(g, y, op_along_axis(g, scale, 1, y->rank)),
                op_along_axis(g, bias, 1, y->rank));
}

/* Opset 18 has a scale and a bias for each group, and opset 21 for each channel. */
static void import_group_normalization(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_ranked_input(n, 0, 2, MAX_RANK);
  value *scale = onnx_ranked_input(n, 1, 1, 1), *bias = onnx_ranked_input(n, 2, 1, 1);
  dim groups = onnx_int_in(n, "num_groups", 0, 1, INT32_MAX);
  onnx_ignore(n, "stash_type");
  graph_require_equal(g, dim_mod(g->dims, x->shape[1], groups), 0,
                      "the number of channels left over by num_groups");
  dim members = dim_floor_div(g->dims, size_between(g, x, 1, x->rank), groups);
  value *y = op_reshape(g, x, INTS(x->shape[0], groups, members));
  y = normalize_from(g, OP_LAYER_NORMALIZATION, y, 2, read_epsilon(n), NULL, NULL);
  if (n->opset < 21) y = per_channel(g, y, scale, bias);
  y = op_reshape(g, y, shape_of(x));
  onnx_set_output(n, 0, n->opset < 21 ? y : per_channel(g, y, scale, bias));
}

static void import_instance_normalization(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_ranked_input(n, 0, 3, MAX_RANK);
  value *scale = onnx_ranked_input(n, 1, 1, 1), *bias = onnx_ranked_input(n, 2, 1, 1);
  double epsilon = read_epsilon(n);
  if (x->rank == 4) {
    instance_norm_options options = {epsilon};
    onnx_set_output(n, 0, graph_op(g, OP_INSTANCE_NORMALIZATION, VALUES(x, scale, bias), &options));
    return;
  }
  value *y = normalize_from(g, OP_LAYER_NORMALIZATION, x, 2, epsilon, NULL, NULL);
  onnx_set_output(n, 0, per_channel(g, y, scale, bias));
}

enum { BATCH_SCALE = 1, BATCH_BIAS, BATCH_MEAN, BATCH_VARIANCE };

/* In training mode the batch's own statistics replace the stored ones, which they update. */
static void use_batch_statistics(onnx_node *n, value *x, value **operands) {
  graph *g = n->graph;
  dim_list axes = list_range(1, x->rank);
  axes.items[0] = 0;
  value *mean = op_reduce(g, OP_REDUCE_MEAN, x, LIST(axes), true);
  value *own[] = {merge_axes(g, mean, 0, mean->rank),
                  mean_square(g, op_sub(g, x, mean), LIST(axes), false)};
  double momentum = onnx_real(n, "momentum", 0.9F);
  for (int i = 0; i < 2; i++) {
    value *updated = op_add(g, mul_number(g, operands[BATCH_MEAN + i], momentum),
                            mul_number(g, own[i], 1 - momentum));
    onnx_set_output(n, 1 + i, op_cast(g, updated, onnx_input(n, BATCH_MEAN + i)->type));
    operands[BATCH_MEAN + i] = own[i];
  }
  if (n->opset >= 14) return;
  /* saved_var is one over the deviation, in PyTorch and ONNX Runtime. */
  own[1] = op_reciprocal(g, op_sqrt(g, add_number(g, own[1], read_epsilon(n))));
  for (int i = 0; i < 2; i++) onnx_set_output(n, 3 + i, op_cast(g, own[i], onnx_input(n, 0)->type));
}

static void import_batch_normalization(onnx_node *n) {
  graph *g = n->graph;
  value *input = onnx_ranked_input(n, 0, 1, MAX_RANK);
  /* A vector is one channel, and without `spatial` each element of a sample is a channel. */
  bool flat = input->rank == 1 || (n->opset < 9 && !onnx_flag(n, "spatial", true));
  value *x = flat ? merge_axes(g, input, 1, input->rank) : input;
  /* The parameters and statistics may be wider than the input, and out of its range. */
  for (int i = BATCH_SCALE; i <= BATCH_VARIANCE; i++) {
    data_type type = onnx_input(n, i)->type;
    if (type != x->type && type_bits(type) >= type_bits(x->type)) {
      x = op_cast(g, x, type == WEFT_FLOAT64 ? WEFT_FLOAT64 : WEFT_FLOAT32);
    }
  }
  value *operands[BATCH_VARIANCE + 1];
  for (int i = BATCH_SCALE; i <= BATCH_VARIANCE; i++) {
    value *operand = onnx_input(n, i);
    operands[i] = op_cast(g, merge_axes(g, operand, 0, operand->rank), x->type);
  }
  onnx_ignore(n, "momentum");
  /* From opset 7 to 13, only the further outputs tell of training mode. */
  if (n->opset < 7) {
    onnx_int_in(n, "is_test", 1, 1, 1);
  } else if (onnx_flag(n, "training_mode", n->opset < 14 && onnx_wants_output(n, 1))) {
    use_batch_statistics(n, x, operands);
  }
  value *y = graph_op(g, OP_BATCH_NORMALIZATION,
                      VALUES(x, operands[BATCH_MEAN], operands[BATCH_VARIANCE],
                             operands[BATCH_SCALE], operands[BATCH_BIAS]),
                      &(batch_norm_options){1, read_epsilon(n)});
  onnx_set_output(n, 0, op_cast(g, op_reshape(g, y, shape_of(input)), input->type));
}

/* (x - mean) / (deviation + 1e-9) */
static void import_mean_variance_normalization(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_input(n, 0);
  bool early = n->opset < 9, across = early && onnx_flag(n, "across_channels", false);
  int_list given = early ? (int_list){0} : onnx_ints(n, "axes");
  dim_list all = list_range(0, x->rank);
  if (across || (given.items && given.count == 0)) given = LIST(all);
  int_list axes = onnx_axes(n, given.items ? given : INTS(0, 2, 3), x->rank);
  double epsilon = n->opset >= 29 ? onnx_real(n, "epsilon", 1e-9) : 1e-9;
  value *y = op_sub(g, x, op_reduce(g, OP_REDUCE_MEAN, x, axes, true));
  if (!early || onnx_flag(n, "normalize_variance", true)) {
    y = op_div(g, y, add_number(g, op_sqrt(g, mean_square(g, y, axes, true)), epsilon));
  }
  onnx_set_output(n, 0, y);
}

/* Where the norm is 0, so is the result. */
static void import_lp_normalization(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_input(n, 0);
  int axis = onnx_axis(n, onnx_int(n, "axis", -1), x->rank);
  op_id op = onnx_int_in(n, "p", 2, 1, 2) == 1 ? OP_REDUCE_L1 : OP_REDUCE_L2;
  value *norm = reduce_axis(g, op, x, axis, true);
  norm = op_where(g, op_equal(g, norm, scalar_like(g, x, 0)), scalar_like(g, x, 1), norm);
  onnx_set_output(n, 0, op_div(g, x, norm));
}

/* x / (bias + alpha * the mean of x^2 over `size` neighbouring channels)^beta */
static void import_lrn(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_ranked_input(n, 0, 2, MAX_RANK);
  dim size = onnx_int_in(n, "size", 0, 1, INT32_MAX);
  int_list column = INTS(x->shape[0], 1, x->shape[1], size_between(g, x, 2, x->rank));
  value *squares =
      pad_axis(g, op_reshape(g, op_mul(g, x, x), column), 2, (size - 1) / 2, size / 2, 0);
  value *mean = graph_op(g, OP_AVERAGE_POOL2D, VALUES(squares), &(pool_options){INTS(size, 1)});
  value *base = mul_number(g, op_reshape(g, mean, shape_of(x)), onnx_real(n, "alpha", 1e-4F));
  base = add_number(g, base, onnx_real(n, "bias", 1));
  value *beta = scalar_like(g, x, onnx_real(n, "beta", 0.75));
  onnx_set_output(n, 0, op_div(g, x, op_pow(g, base, beta)));
}

const onnx_operator onnx_normalization_operators[] = {
    {"BatchNormalization", import_batch_normalization, 6},
    {"GroupNormalization", import_group_normalization, 18, .widen = true},
    {"InstanceNormalization", import_instance_normalization, 1, .widen = true},
    {"LRN", import_lrn, 1, .widen = true},
    /* ONNX Runtime's optimiser writes this and the last one into models of any opset. */
    {"LayerNormalization", import_layer_normalization, 1},
    {"LpNormalization", import_lp_normalization, 1, .widen = true},
    {"MeanVarianceNormalization", import_mean_variance_normalization, 1, .widen = true},
    {"RMSNormalization", import_rms_normalization, 23},
    {"SimplifiedLayerNormalization", import_rms_normalization, 1},
    {0},
};
