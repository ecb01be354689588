/* Matrix products. */
#include "formats/onnx/operators/product.h"

static void import_matmul(onnx_node *n) {
  onnx_set_output(n, 0, numpy_matmul(n->graph, onnx_input(n, 0), onnx_input(n, 1)));
}

value *onnx_gemm(onnx_node *n) {
  graph *g = n->graph;
  value *a = onnx_input(n, 0), *b = onnx_input(n, 1), *c = onnx_optional_input(n, 2);
  gemm_options options = {onnx_real(n, "alpha", 1), onnx_real(n, "beta", 1),
                          onnx_flag(n, "transA", false), onnx_flag(n, "transB", false)};
  /* As in BLAS, a `beta` of 0 keeps even a NaN in `c` out of the result. */
  if (options.beta == 0) c = NULL;
  data_type type = type_is_float(a->type) ? a->type : WEFT_FLOAT64;
  value_list operands =
      VALUES(op_cast(g, a, type), op_cast(g, b, type), c ? op_cast(g, c, type) : NULL);
  return op_cast(g, graph_op(g, OP_GEMM, operands, &options), a->type);
}

static void import_gemm(onnx_node *n) {
  if (n->opset < 7) onnx_ignore(n, "broadcast");
  onnx_set_output(n, 0, onnx_gemm(n));
}

const onnx_operator onnx_product_operators[] = {
    {"Gemm", import_gemm, 1},
    {"MatMul", import_matmul, 1},
    {0},
};
