/* Classification losses. */
#include "formats/onnx/operators/compose.h"

/* The loss of log-probabilities [batch, classes, ...], against the targets in input 1. */
static value *likelihood_loss(onnx_node *n, value *x) {
  enum { NONE, SUM, MEAN };
  graph *g = n->graph;
  value *targets = op_cast(g, onnx_input(n, 1), WEFT_INT64),
        *class_weights = onnx_optional_input(n, 2);
  const attribute_proto *ignored = onnx_attribute(n, "ignore_index", ONNX_INT);
  value *skip =
      ignored ? op_equal(g, targets, graph_constant(g, WEFT_INT64, 0, NULL, &ignored->integer))
              : NULL;
  if (skip) targets = op_where(g, skip, scalar_like(g, targets, 0), targets);
  targets = op_checked(g, targets, NEEDS_POSITION, sizes_of(x, 1, 2));
  value *picked =
      graph_op(g, OP_GATHER_ELEMENTS, VALUES(x, op_unsqueeze(g, targets, 1)), &(axis_options){1});
  value *weights = class_weights ? table_rows(g, class_weights, targets)
                                 : op_fill(g, x->type, shape_of(targets), 1);
  value *losses = op_neg(g, op_mul(g, op_squeeze(g, picked, 1), weights));
  if (skip) {
    losses = op_where(g, skip, scalar_like(g, x, 0), losses);
    weights = op_where(g, skip, scalar_like(g, x, 0), weights);
  }
  int reduction = onnx_choice(n, "reduction", CHOICES("none", "sum", "mean"), MEAN);
  if (reduction == NONE) return losses;
  value *total = op_unary(g, OP_REDUCE_SUM, losses);
  return reduction == SUM ? total : op_div(g, total, op_unary(g, OP_REDUCE_SUM, weights));
}

static void import_likelihood_loss(onnx_node *n) {
  onnx_set_output(n, 0, likelihood_loss(n, onnx_ranked_input(n, 0, 2, MAX_RANK)));
}

static void import_cross_entropy_loss(onnx_node *n) {
  value *log_probabilities = log_softmax(n->graph, onnx_ranked_input(n, 0, 2, MAX_RANK), 1);
  onnx_set_output(n, 0, likelihood_loss(n, log_probabilities));
  onnx_set_output(n, 1, log_probabilities);
}

const onnx_operator onnx_loss_operators[] = {
    {"NegativeLogLikelihoodLoss", import_likelihood_loss, 12, .widen = true},
    {"SoftmaxCrossEntropyLoss", import_cross_entropy_loss, 12, .widen = true},
    {0},
};
