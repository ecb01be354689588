/* softmax and the normalisations. */
#include "graph/ops/normalization.h"

#include "graph/ops/movement.h"
#include "reference/family.h"

static weft_status evaluate_softmax(reference_call *call) {
  dim axis = ((const axis_options *)call->options)->axis;
  const tensor *in = &call->inputs[0];
  tensor kept = without_axes(in, INTS(axis));
  int64_t size = in->shape[axis], stride = in->strides[axis];
  for (walk w = WALK(&kept); !w.done; walk_next(&w)) {
    int64_t begin = w.at[0], end = begin + size * stride, turn = 0;
    double largest = -INFINITY, sum = 0;
    for (int64_t at = begin; at < end && keeps_going(turn++); at += stride)
      largest = real_max(largest, real_at(in, at));
    for (int64_t at = begin; at < end && keeps_going(turn++); at += stride)
      sum += exp(real_at(in, at) - largest);
    for (int64_t at = begin; at < end && keeps_going(turn++); at += stride) {
      set_real(&call->outputs[0], at, exp(real_at(in, at) - largest) / sum);
    }
  }
  return WEFT_OK;
}

static weft_status evaluate_batch_norm(reference_call *call) {
  const batch_norm_options *options = call->options;
  const tensor *in = &call->inputs[0], *mean = &call->inputs[1], *variance = &call->inputs[2];
  const tensor *scale = optional_input(call, 3), *bias = optional_input(call, 4);
  for (walk w = WALK(in); !w.done; walk_next(&w)) {
    int64_t c = w.index[options->axis];
    double x =
        (real_at(in, w.at[0]) - real_at(mean, c)) / sqrt(real_at(variance, c) + options->epsilon);
    set_real(&call->outputs[0], w.at[0], x * real_or(scale, c, 1) + real_or(bias, c, 0));
  }
  return WEFT_OK;
}

/* Normalises the elements of `group` from offset `base`. Element i takes the scale and bias at
 * step i of `parameters`. */
static void normalize(const reference_call *call, const tensor *group, int64_t base, double epsilon,
                      progression parameters) {
  const tensor *scale = optional_input(call, 1), *bias = optional_input(call, 2);
  double count = (double)tensor_count(group), mean = 0, squares = 0;
  if (call->op != OP_RMS_NORMALIZATION) {
    for (walk w = WALK(group); !w.done; walk_next(&w)) mean += real_at(group, base + w.at[0]);
    mean /= count;
  }
  for (walk w = WALK(group); !w.done; walk_next(&w)) {
    double difference = real_at(group, base + w.at[0]) - mean;
    squares += difference * difference;
  }
  double deviation = sqrt(squares / count + epsilon);
  int64_t at = parameters.offset;
  for (walk w = WALK(group); !w.done; walk_next(&w), at += parameters.stride) {
    double x = (real_at(group, base + w.at[0]) - mean) / deviation;
    set_real(&call->outputs[0], base + w.at[0], x * real_or(scale, at, 1) + real_or(bias, at, 0));
  }
}

static weft_status evaluate_instance_norm(reference_call *call) {
  const instance_norm_options *options = call->options;
  const tensor *in = &call->inputs[0];
  int_list instance_axes = INTS(0, options->layout == LAYOUT_NCHW ? 1 : in->rank - 1);
  tensor instances = with_axes(in, instance_axes), group = without_axes(in, instance_axes);
  for (walk w = WALK(&instances); !w.done; walk_next(&w)) {
    normalize(call, &group, w.at[0], options->epsilon, (progression){w.index[1], 0});
  }
  return WEFT_OK;
}

static weft_status evaluate_layer_norm(reference_call *call) {
  const layer_norm_options *options = call->options;
  const tensor *in = &call->inputs[0];
  tensor kept = without_axes(in, options->axes), group = with_axes(in, options->axes);
  for (walk w = WALK(&kept); !w.done; walk_next(&w)) {
    normalize(call, &group, w.at[0], options->epsilon, (progression){0, 1});
  }
  return WEFT_OK;
}

evaluator *normalization_evaluator(op_id op) {
  static evaluator *const evaluators[OP_COUNT] = {
      [OP_SOFTMAX] = evaluate_softmax,
      [OP_BATCH_NORMALIZATION] = evaluate_batch_norm,
      [OP_INSTANCE_NORMALIZATION] = evaluate_instance_norm,
      [OP_LAYER_NORMALIZATION] = evaluate_layer_norm,
      [OP_RMS_NORMALIZATION] = evaluate_layer_norm,
  };
  return evaluators[op];
}
