/* ONNX Runtime's fusions of activations, products and normalisations. */
#include "formats/onnx/operators/convolution.h"
#include "formats/onnx/operators/normalization.h"
#include "formats/onnx/operators/product.h"

/* Gelu, BiasGelu and FastGelu; the variant is the activation. */
static void import_gelu(onnx_node *n) {
  value *x = add_optional(n->graph, onnx_input(n, 0), onnx_optional_input(n, 1));
  onnx_set_output(n, 0, op_unary(n->graph, (op_id)n->variant, x));
}

static void import_quick_gelu(onnx_node *n) {
  onnx_set_output(n, 0, swish(n->graph, onnx_input(n, 0), onnx_real(n, "alpha", 1.702F)));
}

/* The first half of x + bias, times gelu of the second. */
static void import_bias_split_gelu(onnx_node *n) {
  graph *g = n->graph;
  value *x = op_add(g, onnx_ranked_input(n, 0, 3, 3), onnx_input(n, 1));
  dim half = dim_floor_div(g->dims, x->shape[2], 2);
  value *gate = op_gelu(g, op_slice_axis(g, x, 2, half, half));
  onnx_set_output(n, 0, op_mul(g, op_slice_axis(g, x, 2, 0, half), gate));
}

/* Applies the attribute "activation", which takes as many of `parameters` as it needs. */
static value *activate(onnx_node *n, value *x, real_list parameters) {
  static const struct {
    op_id op;
    int parameters;
  } kinds[] = {
      {OP_IDENTITY}, {OP_RELU},       {OP_SIGMOID},       {OP_TANH},   {OP_SOFTPLUS},
      {OP_SOFTSIGN}, {OP_HARD_SWISH}, {OP_LEAKY_RELU, 1}, {OP_ELU, 1}, {OP_HARD_SIGMOID, 2},
      {OP_CLAMP, 2}};
  graph *g = n->graph;
  int kind = onnx_choice(n, "activation",
                         CHOICES("", "Relu", "Sigmoid", "Tanh", "Softplus", "Softsign", "HardSwish",
                                 "LeakyRelu", "Elu", "HardSigmoid", "Clip"),
                         0);
  op_id op = kinds[kind].op;
  int needed = kinds[kind].parameters;
  if (needed == 0) return op == OP_IDENTITY ? x : op_unary(g, op, x);
  if (parameters.count < needed) {
    return graph_fail(g, WEFT_DATA_ERROR, "the activation has %d parameters, expected %d",
                      parameters.count, needed);
  }
  alpha_beta_options options = {parameters.items[0], parameters.items[needed - 1]};
  if (op == OP_CLAMP) return op_clamp(g, x, options.alpha, options.beta);
  return graph_op(g, op, VALUES(x), &options);
}

static void import_fused_conv(onnx_node *n) {
  value *x = onnx_input(n, 0), *filter = onnx_input(n, 1), *bias = onnx_optional_input(n, 2);
  value *y = onnx_convolve(n, OP_CONV2D, x, filter, bias, NULL);
  y = add_optional(n->graph, y, onnx_optional_input(n, 3));
  onnx_set_output(n, 0, activate(n, y, onnx_reals(n, "activation_params")));
}

static void import_fused_gemm(onnx_node *n) {
  double parameters[2];
  int count = 0;
  for (const char *const *name = CHOICES("activation_alpha", "activation_beta"); *name; name++) {
    const attribute_proto *given = onnx_attribute(n, *name, ONNX_FLOAT);
    if (given) parameters[count++] = given->real;
  }
  onnx_set_output(n, 0, activate(n, onnx_gemm(n), (real_list){count, parameters}));
}

/* Transposing the batch moves the first axis to just before the last. */
static value *transposed_input(onnx_node *n, int index, const char *matrix, const char *batch) {
  value *x = onnx_input(n, index);
  int rank = x->rank;
  if (onnx_flag(n, batch, false) && rank > 2) x = move_axis(n->graph, x, 0, rank - 2);
  if (onnx_flag(n, matrix, false) && rank > 1) x = op_swap_axes(n->graph, x, rank - 2, rank - 1);
  return x;
}

static void import_fused_matmul(onnx_node *n) {
  graph *g = n->graph;
  value *a = transposed_input(n, 0, "transA", "transBatchA");
  value *b = transposed_input(n, 1, "transB", "transBatchB");
  onnx_set_output(n, 0, mul_number(g, numpy_matmul(g, a, b), onnx_real(n, "alpha", 1)));
}

static double read_epsilon(onnx_node *n) {
  return onnx_real(n, "epsilon", 1e-12F);
}

/* The variant is the normalisation; the RMS one has no `beta` input. */
static void import_skip_normalization(onnx_node *n) {
  graph *g = n->graph;
  op_id op = (op_id)n->variant;
  bool has_beta = op == OP_LAYER_NORMALIZATION;
  value *x = onnx_ranked_input(n, 0, 1, MAX_RANK);
  x = op_add(g, add_optional(g, x, onnx_optional_input(n, has_beta ? 4 : 3)), onnx_input(n, 1));
  value *gamma = onnx_input(n, 2), *beta = has_beta ? onnx_optional_input(n, 3) : NULL;
  double epsilon = read_epsilon(n);
  int axis = onnx_axis(n, -1, x->rank);
  onnx_set_output(n, 0, normalize_from(g, op, x, axis, epsilon, gamma, beta));
  onnx_set_statistics(n, 1, op, x, axis, epsilon, WEFT_FLOAT32);
  onnx_set_output(n, 3, x);
}

static void import_embed_normalization(onnx_node *n) {
  enum { WORDS, SEGMENTS, WORD_TABLE, PLACE_TABLE, SEGMENT_TABLE, GAMMA, BETA, MASK, PLACES };
  graph *g = n->graph;
  value *words = onnx_ranked_input(n, WORDS, 2, 2), *places = onnx_optional_input(n, PLACES);
  value *place_table = onnx_ranked_input(n, PLACE_TABLE, 2, 2);
  value *x = op_add(g, table_rows(g, onnx_ranked_input(n, WORD_TABLE, 2, 2), words),
                    places ? table_rows(g, place_table, places)
                           : op_slice_axis(g, place_table, 0, 0, words->shape[1]));
  if (onnx_has_input(n, SEGMENTS)) {
    x = op_add(g, x, table_rows(g, onnx_input(n, SEGMENT_TABLE), onnx_input(n, SEGMENTS)));
  }
  onnx_set_output(n, 0,
                  normalize_from(g, OP_LAYER_NORMALIZATION, x, 2, read_epsilon(n),
                                 onnx_input(n, GAMMA), onnx_optional_input(n, BETA)));
  /* It says only whether the node has the next output. */
  onnx_ignore(n, "mask_index_type");
  value *mask = onnx_optional_input(n, MASK);
  if (!mask) mask = op_fill(g, WEFT_INT32, shape_of(words), 0);
  onnx_set_output(n, 1, reduce_axis(g, OP_REDUCE_SUM, mask, 1, false));
  onnx_set_output(n, 2, x);
}

const onnx_operator microsoft_fused_operators[] = {
    {"BiasGelu", import_gelu, 1, OP_GELU},
    {"BiasSplitGelu", import_bias_split_gelu, 1},
    {"EmbedLayerNormalization", import_embed_normalization, 1},
    {"FastGelu", import_gelu, 1, OP_GELU_TANH},
    {"FusedConv", import_fused_conv, 1},
    {"FusedGemm", import_fused_gemm, 1},
    {"FusedMatMul", import_fused_matmul, 1},
    {"Gelu", import_gelu, 1, OP_GELU},
    {"QuickGelu", import_quick_gelu, 1, .widen = true},
    {"SkipLayerNormalization", import_skip_normalization, 1, OP_LAYER_NORMALIZATION},
    {"SkipSimplifiedLayerNormalization", import_skip_normalization, 1, OP_RMS_NORMALIZATION},
    {"TransposeMatMul", import_fused_matmul, 1},
    {0},
};
