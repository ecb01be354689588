#include "graph/ops/selection.h"

#include <string.h>

#include "graph/ops/rules.h"

static void infer_top_k(graph *g, node *n) {
  const value *input = n->inputs.items[0];
  const top_k_options *options = n->options;
  if (!rule_axis(g, options->axis, input->rank)) return;
  graph_require_at_least(g, input->shape[options->axis], options->k, "the size of the axis");
  dim shape[MAX_RANK];
  memcpy(shape, input->shape, sizeof shape);
  shape[options->axis] = options->k;
  node_add_output(g, n, input->type, input->rank, shape);
  node_add_output(g, n, WEFT_INT64, input->rank, shape);
}

/* A node that is rebuilt keeps its symbol, which later shapes already use. */
static dim counted(graph *g, dim *count, const char *stem) {
  if (dim_is_static(*count)) *count = dim_data_symbol(g->dims, stem, 0, MAX_ELEMENTS);
  const dim_expression *symbol = dim_lookup(g->dims, *count);
  if (symbol && !symbol->from_data) {
    graph_fail(g, WEFT_TYPE_ERROR, "count is %s, expected a symbol that a run defines",
               graph_dim_text(g, *count));
  }
  return *count;
}

static void infer_non_zero(graph *g, node *n) {
  dim count = counted(g, &((non_zero_options *)n->options)->count, "nonzero");
  node_add_output(g, n, WEFT_INT64, 2, (dim[]){n->inputs.items[0]->rank, count});
}

static void infer_unique(graph *g, node *n) {
  dim count = counted(g, &((unique_options *)n->options)->count, "unique");
  node_add_output(g, n, WEFT_INT64, 1, &count);
  node_add_output(g, n, WEFT_INT64, 1, n->inputs.items[0]->shape);
  node_add_output(g, n, WEFT_INT64, 1, &count);
}

static void infer_suppression(graph *g, node *n) {
  const value *scores = n->inputs.items[1];
  rule_shape(g, n, 0, INTS(scores->shape[0], scores->shape[2], 4));
  dim count = counted(g, &((suppression_options *)n->options)->count, "boxes");
  node_add_output(g, n, WEFT_INT64, 2, (dim[]){count, 3});
}

static void infer_warping(graph *g, node *n) {
  const dim *shape = n->inputs.items[0]->shape;
  for (int i = 0; i < 2; i++) graph_require_at_least(g, shape[i], 1, "a size of the costs");
  dim count = counted(g, &((warping_options *)n->options)->count, "path");
  node_add_output(g, n, WEFT_INT32, 2, (dim[]){2, count});
}

#define TYPES_INT64 TYPE_BIT(WEFT_INT64)
#define COUNT(options) \
  { "count", OPTION_INT, offsetof(options, count), OPTION_SYMBOLIC }

const op_def selection_ops[] = {
    {OP_TOP_K, "topK", ONE_INPUT(TYPES_ANY, RANK_FROM(1)),
     OPTIONS({"k", OPTION_INT, offsetof(top_k_options, k), POSITIONAL_SYMBOLIC},
             {"axis", OPTION_INT, offsetof(top_k_options, axis)},
             {"largest", OPTION_BOOL, offsetof(top_k_options, largest), 0, true}),
     sizeof(top_k_options), infer_top_k, OP_RETURNS_LIST,
     OPERANDS({"values", TYPES_ANY, RANK_FROM(1)}, {"indices", TYPES_INT64, RANK_FROM(1)})},
    {OP_NON_ZERO, "nonZero", ONE_INPUT(TYPES_ANY, ANY_RANK), OPTIONS(COUNT(non_zero_options)),
     sizeof(non_zero_options), infer_non_zero, OP_DEFINES_DIMS, ONE_OUTPUT(TYPES_INT64, RANK(2))},
    {OP_UNIQUE, "unique", ONE_INPUT(TYPES_ANY, RANK_FROM(1), OPERAND_STRINGS),
     OPTIONS(COUNT(unique_options),
             {"sorted", OPTION_BOOL, offsetof(unique_options, sorted), 0, true}),
     sizeof(unique_options), infer_unique, OP_DEFINES_DIMS | OP_RETURNS_LIST,
     OPERANDS({"indices", TYPES_INT64, RANK(1)}, {"inverse", TYPES_INT64, RANK(1)},
              {"counts", TYPES_INT64, RANK(1)})},
    {OP_NON_MAX_SUPPRESSION, "nonMaxSuppression",
     OPERANDS({"boxes", TYPES_FLOAT, RANK(3)}, {"scores", TYPES_FLOAT, RANK(3)},
              {"limit", TYPES_INDEX, RANK(0)}, {"overlapThreshold", TYPES_FLOAT, RANK(0)},
              {"scoreThreshold", TYPES_FLOAT, RANK(0), OPERAND_OPTIONAL}),
     OPTIONS(COUNT(suppression_options),
             {"centered", OPTION_BOOL, offsetof(suppression_options, centered)}),
     sizeof(suppression_options), infer_suppression, OP_DEFINES_DIMS,
     ONE_OUTPUT(TYPES_INT64, RANK(2))},
    {OP_TIME_WARPING, "timeWarping", ONE_INPUT(TYPES_FLOAT, RANK(2)),
     OPTIONS(COUNT(warping_options)), sizeof(warping_options), infer_warping, OP_DEFINES_DIMS,
     ONE_OUTPUT(TYPE_BIT(WEFT_INT32), RANK(2))},
    {0},
};
