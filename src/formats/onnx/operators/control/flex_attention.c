/* FlexAttention: attention whose scores and weights each pass through a graph of the model's. */
#include "formats/onnx/control.h"
#include "formats/onnx/operators/attention.h"

/* Imports the graph in place, so that its nodes fuse with those around them. */
static value *modified(onnx_node *n, const char *name, value *x) {
  graph *g = n->graph;
  if (!node_proto_attribute(n->proto, name)) return x;
  const graph_proto *body = onnx_body(n, name);
  if (!onnx_check_count(n, "a modifier's output list", body->output_count, 1)) return x;
  onnx_item result = {0};
  onnx_call_body(n->scope, body, (item_list){1, &(onnx_item){x}}, NULL, &result);
  value *y = onnx_tensor_result(g, result);
  if (y->rank != 4 || y->type != x->type) {
    return graph_fail(g, WEFT_TYPE_ERROR, "%s gives %s of rank %d, expected %s of rank 4", name,
                      type_name(y->type), y->rank, type_name(x->type));
  }
  for (int axis = 0; axis < 4; axis++) {
    graph_require_equal(g, y->shape[axis], x->shape[axis], "a size of a modifier's result");
  }
  return y;
}

static void import_flex_attention(onnx_node *n) {
  graph *g = n->graph;
  attention a = {onnx_ranked_input(n, 0, 4, 4), onnx_ranked_input(n, 1, 4, 4),
                 onnx_ranked_input(n, 2, 4, 4)};
  const data_type type = a.query->type, wide = type == WEFT_FLOAT64 ? type : WEFT_FLOAT32;
  const data_type precision = onnx_type(n, "softmax_precision", wide);
  attention_read_scale(n, &a);
  if (precision == WEFT_FLOAT64) a.query = op_cast(g, a.query, precision);
  if (!node_proto_attribute(n->proto, "score_mod") && !node_proto_attribute(n->proto, "prob_mod")) {
    onnx_set_output(n, 0, op_cast(g, attention_apply(g, &a, NULL), type));
    return;
  }
  const dim heads = a.query->shape[1];
  value *keys = op_swap_axes(g, repeat_heads(g, op_cast(g, a.key, wide), heads), 2, 3);
  value *scores = mul_number(g, op_matmul(g, op_cast(g, a.query, wide), keys), a.options.scale);
  scores = modified(n, "score_mod", op_cast(g, scores, precision));
  value *weights = op_cast(g, modified(n, "prob_mod", op_softmax(g, scores, 3)), wide);
  value *y = op_matmul(g, weights, repeat_heads(g, op_cast(g, a.value, wide), heads));
  onnx_set_output(n, 0, op_cast(g, y, type));
}

const onnx_operator onnx_preview_operators[] = {{"FlexAttention", import_flex_attention, 1}, {0}};
