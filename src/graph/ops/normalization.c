#include "graph/ops/normalization.h"

#include "graph/decompose.h"
#include "graph/ops/movement.h"
#include "graph/ops/rules.h"

/* Every operand but the first has `shape`, and the output is like the first. */
static void finish_normalization(graph *g, node *n, int_list shape) {
  for (int i = 1; i < n->inputs.count; i++) rule_shape(g, n, i, shape);
  rule_same_as_input(g, n);
}

static void infer_batch_norm(graph *g, node *n) {
  const value *input = n->inputs.items[0];
  dim axis = ((const batch_norm_options *)n->options)->axis;
  if (rule_axis(g, axis, input->rank)) finish_normalization(g, n, INTS(input->shape[axis]));
}

static void infer_instance_norm(graph *g, node *n) {
  const instance_norm_options *options = n->options;
  dim channels = n->inputs.items[0]->shape[options->layout == LAYOUT_NCHW ? 1 : 3];
  finish_normalization(g, n, INTS(channels));
}

static void infer_layer_norm(graph *g, node *n) {
  const value *input = n->inputs.items[0];
  int_list *axes = &((layer_norm_options *)n->options)->axes;
  if (!rule_default_list(g, axes, input->rank > 0 ? input->rank - 1 : 0, 1, 1) ||
      !rule_axes(g, "axes", *axes, input->rank, NULL))
    return;
  dim sizes[MAX_RANK];
  for (int i = 0; i < axes->count; i++) sizes[i] = input->shape[axes->items[i]];
  finish_normalization(g, n, (int_list){axes->count, sizes});
}

static void infer_softmax(graph *g, node *n) {
  if (rule_axis(g, ((const axis_options *)n->options)->axis, n->inputs.items[0]->rank))
    rule_same_as_input(g, n);
}

#define SCALE_AND_BIAS(ranks)                          \
  {"scale", TYPES_FLOAT, ranks, OPTIONAL_SAME_TYPE}, { \
    "bias", TYPES_FLOAT, ranks, OPTIONAL_SAME_TYPE     \
  }
#define EPSILON(options) \
  { "epsilon", OPTION_REAL, offsetof(options, epsilon), 0, 1e-5 }
#define LAYER_NORM(id, name, decomposition)                                                 \
  {                                                                                         \
    id, name, OPERANDS({"input", TYPES_FLOAT, ANY_RANK}, SCALE_AND_BIAS(ANY_RANK)),         \
        OPTIONS({"axes", OPTION_INTS, offsetof(layer_norm_options, axes)},                  \
                EPSILON(layer_norm_options)),                                               \
        sizeof(layer_norm_options), infer_layer_norm, 0, ONE_OUTPUT(TYPES_FLOAT, ANY_RANK), \
        .decompose = (decomposition)                                                        \
  }

const op_def normalization_ops[] = {
    {OP_BATCH_NORMALIZATION, "batchNormalization",
     OPERANDS({"input", TYPES_FLOAT, RANK_FROM(1)},
              {"mean", TYPES_FLOAT, RANK(1), OPERAND_SAME_TYPE},
              {"variance", TYPES_FLOAT, RANK(1), OPERAND_SAME_TYPE}, SCALE_AND_BIAS(RANK(1))),
     OPTIONS({"axis", OPTION_INT, offsetof(batch_norm_options, axis), 0, 1},
             EPSILON(batch_norm_options)),
     sizeof(batch_norm_options), infer_batch_norm, 0, ONE_OUTPUT(TYPES_FLOAT, RANK_FROM(1)),
     .decompose = decompose_batch_normalization},
    {OP_INSTANCE_NORMALIZATION, "instanceNormalization",
     OPERANDS({"input", TYPES_FLOAT, RANK(4)}, SCALE_AND_BIAS(RANK(1))),
     OPTIONS(EPSILON(instance_norm_options),
             {"layout", OPTION_ENUM, offsetof(instance_norm_options, layout), 0, LAYOUT_NCHW,
              CHOICES("nchw", "nhwc")}),
     sizeof(instance_norm_options), infer_instance_norm, 0, ONE_OUTPUT(TYPES_FLOAT, RANK(4)),
     .decompose = decompose_instance_normalization},
    LAYER_NORM(OP_LAYER_NORMALIZATION, "layerNormalization", NULL),
    LAYER_NORM(OP_RMS_NORMALIZATION, "rmsNormalization", decompose_rms_normalization),
    {OP_SOFTMAX, "softmax", ONE_INPUT(TYPES_FLOAT, RANK_FROM(1)),
     OPTIONS({"axis", OPTION_INT, offsetof(axis_options, axis), OPTION_POSITIONAL}),
     sizeof(axis_options), infer_softmax, 0, ONE_OUTPUT(TYPES_FLOAT, RANK_FROM(1))},
    {0},
};
