#include "graph/ops/reduction.h"

#include "graph/decompose.h"
#include "graph/ops/rules.h"

static void add_reduced_output(graph *g, node *n, data_type type, unsigned axes, bool keep) {
  const value *input = n->inputs.items[0];
  int rank = 0;
  dim shape[MAX_RANK];
  for (int i = 0; i < input->rank; i++) {
    bool reduced = axes >> i & 1;
    if (keep || !reduced) shape[rank++] = reduced ? 1 : input->shape[i];
  }
  node_add_output(g, n, type, rank, shape);
}

static void infer_reduce(graph *g, node *n) {
  const value *input = n->inputs.items[0];
  reduce_options *options = n->options;
  unsigned axes;
  if (rule_default_list(g, &options->axes, input->rank, 0, 1) &&
      rule_axes(g, "axes", options->axes, input->rank, &axes))
    add_reduced_output(g, n, input->type, axes, options->keep_dimensions);
}

static void infer_arg(graph *g, node *n) {
  const value *input = n->inputs.items[0];
  const arg_options *options = n->options;
  if (options->output_type != WEFT_INT32 && options->output_type != WEFT_INT64)
    graph_fail(g, WEFT_TYPE_ERROR, "outputDataType is %s, expected int32 or int64",
               type_name(options->output_type));
  if (!rule_axis(g, options->axis, input->rank)) return;
  graph_require_at_least(g, input->shape[options->axis], 1, "the size of the axis");
  add_reduced_output(g, n, options->output_type, 1U << options->axis, options->keep_dimensions);
}

static void infer_cumulative(graph *g, node *n) {
  if (rule_axis(g, ((const cumulative_sum_options *)n->options)->axis, n->inputs.items[0]->rank))
    rule_same_as_input(g, n);
}

static const option_def reduce_fields[] = {
    {"axes", OPTION_INTS, offsetof(reduce_options, axes)},
    {"keepDimensions", OPTION_BOOL, offsetof(reduce_options, keep_dimensions)},
    {0},
};

static const option_def arg_fields[] = {
    {"axis", OPTION_INT, offsetof(arg_options, axis), OPTION_POSITIONAL},
    {"keepDimensions", OPTION_BOOL, offsetof(arg_options, keep_dimensions)},
    {"outputDataType", OPTION_TYPE, offsetof(arg_options, output_type), 0, WEFT_INT32},
    {"selectLast", OPTION_BOOL, offsetof(arg_options, select_last), OPTION_EXTENSION},
    {0},
};

static const option_def cumulative_fields[] = {
    {"axis", OPTION_INT, offsetof(cumulative_sum_options, axis), OPTION_POSITIONAL},
    {"exclusive", OPTION_BOOL, offsetof(cumulative_sum_options, exclusive)},
    {"reversed", OPTION_BOOL, offsetof(cumulative_sum_options, reversed)},
    {0},
};

#define TYPES_SUMMABLE (TYPES_ANY & ~TYPES_BYTE)
#define REDUCE(id, name, types)                                                                   \
  {                                                                                               \
    id, name, ONE_INPUT(types, ANY_RANK), reduce_fields, sizeof(reduce_options), infer_reduce, 0, \
        ONE_OUTPUT(types, ANY_RANK)                                                               \
  }
#define ARG(id, name)                                                                            \
  {                                                                                              \
    id, name, ONE_INPUT(TYPES_ANY, RANK_FROM(1)), arg_fields, sizeof(arg_options), infer_arg, 0, \
        ONE_OUTPUT(TYPE_BIT(WEFT_INT32) | TYPE_BIT(WEFT_INT64), ANY_RANK)                        \
  }
#define CUMULATIVE(id, name, types, parts)                                                       \
  {                                                                                              \
    id, name, ONE_INPUT(types, RANK_FROM(1)), cumulative_fields, sizeof(cumulative_sum_options), \
        infer_cumulative, 0, ONE_OUTPUT(types, RANK_FROM(1)), .decompose = (parts)               \
  }

const op_def reduction_ops[] = {
    REDUCE(OP_REDUCE_L1, "reduceL1", TYPES_SUMMABLE),
    REDUCE(OP_REDUCE_L2, "reduceL2", TYPES_FLOAT),
    REDUCE(OP_REDUCE_LOG_SUM, "reduceLogSum", TYPES_FLOAT),
    REDUCE(OP_REDUCE_LOG_SUM_EXP, "reduceLogSumExp", TYPES_FLOAT),
    REDUCE(OP_REDUCE_MAX, "reduceMax", TYPES_ANY),
    REDUCE(OP_REDUCE_MEAN, "reduceMean", TYPES_FLOAT),
    REDUCE(OP_REDUCE_MIN, "reduceMin", TYPES_ANY),
    REDUCE(OP_REDUCE_PRODUCT, "reduceProduct", TYPES_SUMMABLE),
    REDUCE(OP_REDUCE_SUM, "reduceSum", TYPES_SUMMABLE),
    REDUCE(OP_REDUCE_SUM_SQUARE, "reduceSumSquare", TYPES_SUMMABLE),
    ARG(OP_ARG_MAX, "argMax"),
    ARG(OP_ARG_MIN, "argMin"),
    CUMULATIVE(OP_CUMULATIVE_SUM, "cumulativeSum", TYPES_SUMMABLE, NULL),
    CUMULATIVE(OP_CUMULATIVE_PRODUCT, "cumulativeProduct", TYPES_ANY, decompose_cumulative_product),
    CUMULATIVE(OP_CUMULATIVE_LOG_SUM_EXP, "cumulativeLogSumExp", TYPES_FLOAT,
               decompose_cumulative_log_sum_exp),
    {0},
};
