/* Operators, and cases of them, that back ends never see, in terms of those that they do. */
#include "graph/decompose.h"
#include "passes/rewrite.h"

static value *replace_gemm(graph *g, const node *n) {
  const gemm_options *options = n->options;
  value *a = input_of(n, 0), *b = input_of(n, 1), *c = input_of(n, 2);
  if (options->a_transpose) a = op_swap_axes(g, a, 0, 1);
  if (options->b_transpose) b = op_swap_axes(g, b, 0, 1);
  value *product = mul_number(g, op_matmul(g, a, b), options->alpha);
  return c ? op_add(g, product, mul_number(g, c, options->beta)) : product;
}

/* Many products of one row by one column would each fill a single lane of a tile. Each must have a
 * column of its own, so that the terms take no more memory than the columns do. */
static value *replace_dot_products(graph *g, const node *n) {
  value *a = input_of(n, 0), *b = input_of(n, 1);
  const dim count = dim_product(g->dims, result_of(n)->shape, result_of(n)->rank);
  if (type_bits(a->type) < 32 || a->shape[a->rank - 2] != 1 || b->shape[b->rank - 1] != 1 ||
      count == 1 || count != dim_product(g->dims, b->shape, b->rank - 2)) {
    return NULL;
  }
  value *terms = op_mul(g, a, op_swap_axes(g, b, b->rank - 2, b->rank - 1));
  return op_reduce(g, OP_REDUCE_SUM, terms, INTS(terms->rank - 1), true);
}

static value *replace_normalization(graph *g, const node *n) {
  return decompose(g, n->op, n->inputs, n->options);
}

static value *replace_resample(graph *g, const node *n) {
  resize_options options = resample_as_resize(n->options, shape_of(result_of(n)));
  return graph_op(g, OP_RESIZE, n->inputs, &options);
}

static bool replace_cell(graph *g, const node *n, value **out_values) {
  value_list results = decompose_cell(g, n->op, n->inputs, n->options);
  for (int i = 0; i < n->outputs.count; i++) out_values[i] = graph_result(g, results, i);
  return true;
}

static bool replace_split(graph *g, const node *n, value **out_values) {
  const split_options *options = n->options;
  dim start = 0;
  for (int i = 0; i < n->outputs.count; i++) {
    dim size = options->splits.items[i];
    out_values[i] = op_slice_axis(g, input_of(n, 0), (int)options->axis, start, size);
    start = dim_add(g->dims, start, size);
  }
  return true;
}

const rule replacement_rules[] = {
    RULE(OP_GEMM, replace_gemm),
    RULE(OP_MATMUL, replace_dot_products),
    RULE(OP_BATCH_NORMALIZATION, replace_normalization),
    RULE(OP_INSTANCE_NORMALIZATION, replace_normalization),
    RULE(OP_RESAMPLE2D, replace_resample),
    RULE_FOR_ALL_OUTPUTS(OP_LSTM_CELL, replace_cell),
    RULE_FOR_ALL_OUTPUTS(OP_GRU_CELL, replace_cell),
    RULE_FOR_ALL_OUTPUTS(OP_SPLIT, replace_split),
    {0},
};
