/* Matrix products. */
#include "formats/onnx/operators/product.h"

#include <math.h>
#include <string.h>

static void import_matmul(onnx_node *n) {
  onnx_set_output(n, 0, numpy_matmul(n->graph, onnx_input(n, 0), onnx_input(n, 1)));
}

static bool is_whole(double x) {
  return x == trunc(x) && fabs(x) <= INT32_MAX;
}

/* The product wraps, as integers do. Only a factor with a fraction takes it through floats. */
static value *integer_gemm(graph *g, value *a, value *b, value *c, const gemm_options *options) {
  value *y = matrix_product(g, options->a_transpose ? op_swap_axes(g, a, 0, 1) : a,
                            options->b_transpose ? op_swap_axes(g, b, 0, 1) : b);
  bool whole = is_whole(options->alpha) && (!c || is_whole(options->beta));
  data_type type = whole ? WEFT_INT64 : WEFT_FLOAT64;
  value *sum = mul_number(g, op_cast(g, y, type), options->alpha);
  if (c)
    sum = op_add(g, sum,
                 op_expand(g, mul_number(g, op_cast(g, c, type), options->beta), shape_of(y)));
  return op_cast(g, sum, a->type);
}

static value *gemm(graph *g, value *a, value *b, value *c, const gemm_options *options) {
  if (!type_is_float(a->type)) return integer_gemm(g, a, b, c, options);
  value_list operands = VALUES(a, op_cast(g, b, a->type), c ? op_cast(g, c, a->type) : NULL);
  return graph_op(g, OP_GEMM, operands, options);
}

/* For an `a` of any rank, whose leading axes are all rows. */
static value *gemm_of_rows(graph *g, value *a, value *b, value *c, gemm_options options) {
  const int last = a->rank - 1;
  if (options.a_transpose && last > 0) a = op_swap_axes(g, a, last - 1, last);
  options.a_transpose = false;
  dim_list shape = list_from(sizes_of(a, 0, last));
  list_add(&shape, b->shape[!options.b_transpose]);
  if (c && c->rank > 1) c = merge_axes(g, op_expand(g, c, LIST(shape)), 0, last);
  return op_reshape(g, gemm(g, merge_axes(g, a, 0, last), b, c, &options), LIST(shape));
}

value *onnx_gemm(onnx_node *n) {
  graph *g = n->graph;
  value *a = n->opset >= 29 ? onnx_ranked_input(n, 0, 1, MAX_RANK) : onnx_ranked_input(n, 0, 2, 2);
  value *b = onnx_ranked_input(n, 1, 2, 2), *c = onnx_optional_input(n, 2);
  gemm_options options = {onnx_real(n, "alpha", 1), onnx_real(n, "beta", 1),
                          onnx_flag(n, "transA", false), onnx_flag(n, "transB", false)};
  /* As in BLAS, a `beta` of 0 keeps even a NaN in `c` out of the result. */
  if (options.beta == 0) c = NULL;
  if (graph_failed(g)) return a;
  return a->rank == 2 ? gemm(g, a, b, c, &options) : gemm_of_rows(g, a, b, c, options);
}

static void import_gemm(onnx_node *n) {
  if (n->opset < 7) onnx_ignore(n, "broadcast");
  onnx_set_output(n, 0, onnx_gemm(n));
}

/* Each of a stack of matrices, transposed. Stored ones are copied, since the kernel for experts
 * packs only weights that lie in its own order. */
static value *transposed_stack(graph *g, value *x) {
  if (!x->data || !type_is_float(x->type) || graph_failed(g)) return op_swap_axes(g, x, 1, 2);
  const int64_t rows = x->shape[1], columns = x->shape[2], count = value_count(g, x);
  const size_t size = type_bytes(x->type, 1);
  void *data;
  value *y = graph_constant_new(g, x->type, 3, (dim[]){x->shape[0], columns, rows}, &data);
  for (int64_t start = 0; data && start < count; start += rows * columns) {
    for (int64_t row = 0; row < rows; row++) {
      for (int64_t column = 0; column < columns; column++) {
        memcpy((char *)data + (start + column * rows + row) * size,
               (const char *)x->data + (start + row * columns + column) * size, size);
      }
    }
  }
  return y;
}

/* Each row times the matrices of the groups that it names. */
static void import_grouped_matmul(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_ranked_input(n, 0, 2, 2), *weights = onnx_ranked_input(n, 1, 3, 3);
  value *groups =
      op_checked(g, onnx_ranked_input(n, 2, 2, 2), NEEDS_POSITION, sizes_of(weights, 0, 1));
  if (type_is_float(groups->type)) {
    graph_fail(g, WEFT_TYPE_ERROR, "group_indices has type %s, expected an integer",
               type_name(groups->type));
  }
  if (!onnx_flag(n, "transB", false)) weights = transposed_stack(g, weights);
  value_list operands = VALUES(op_unsqueeze(g, x, 1), op_cast(g, groups, WEFT_INT64), weights,
                               onnx_optional_input(n, 3));
  onnx_set_output(n, 0, graph_op(g, OP_EXPERT_MATMUL, operands, NULL));
}

const onnx_operator onnx_product_operators[] = {
    {"Gemm", import_gemm, 1},
    {"GroupedMatMul", import_grouped_matmul, 29},
    {"MatMul", import_matmul, 1},
    {0},
};
