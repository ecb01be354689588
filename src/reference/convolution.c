/* Convolutions: plain, transposed and on integers. */
#include "reference/family.h"
#include "reference/window.h"

typedef struct {
  tensor in, out;
  tensor filter; /* [output channel, input channel, depth, height, width] */
  const tensor *bias, *filter_zero;
  double input_zero;
  window_axis axes[SPATIAL_AXES];
  int64_t groups;
  bool transposed;
} convolution;

/* Where tap `tap` of the filter reads for output `position` on a spatial axis; -1 for nowhere. */
static int64_t input_position(const convolution *c, int axis, int64_t position, int64_t tap) {
  const window_axis *a = &c->axes[axis];
  int64_t shift = tap * a->dilation - a->before, source;
  if (c->transposed) {
    if ((position - shift) % a->stride != 0) return -1;
    source = (position - shift) / a->stride;
  } else {
    source = position * a->stride + shift;
  }
  return source >= 0 && source < c->in.shape[2 + axis] ? source : -1;
}

/* Which of `columns` of the output one tap reaches, and from where in a row of the input. */
typedef struct {
  progression to, from;
  int64_t count;
} tap_reach;

static tap_reach reach_of(const convolution *c, index_range columns, int64_t tap) {
  const window_axis *a = &c->axes[2];
  int64_t shift = tap * a->dilation - a->before, step = c->in.strides[4];
  index_range inputs = {0, c->in.shape[4]};
  index_range i = c->transposed ? indices_within(inputs, shift, a->stride, columns)
                                : indices_within(columns, shift, a->stride, inputs);
  if (i.end <= i.begin) return (tap_reach){.count = 0};
  int64_t count = i.end - i.begin, other = i.begin * a->stride + shift;
  int64_t stride = count > 1 ? a->stride : 1;
  return c->transposed
             ? (tap_reach){{other - columns.begin, stride}, {i.begin * step, step}, count}
             : (tap_reach){{i.begin - columns.begin, 1}, {other * step, stride * step}, count};
}

/* Sums `columns` of the output row at `index`: batch, channel, depth, height. */
static void sum_columns(const convolution *c, const int64_t *index, index_range columns,
                        double *sums) {
  int64_t group_inputs = c->in.shape[1] / c->groups, group_outputs = c->out.shape[1] / c->groups;
  int64_t channel = index[1], first_input = channel / group_outputs * group_inputs;
  int64_t weights = c->transposed ? channel % group_outputs * c->filter.strides[0] +
                                        first_input * c->filter.strides[1]
                                  : channel * c->filter.strides[0];
  bool zero_per_channel = c->filter_zero && tensor_count(c->filter_zero) > 1;
  double filter_zero = real_or(c->filter_zero, zero_per_channel ? channel : 0, 0);
  tensor taps = axis_range(&c->filter, 2, VOLUME_RANK);
  for (walk tap = WALK(&taps); !tap.done; walk_next(&tap)) {
    int64_t depth = input_position(c, 0, index[2], tap.index[0]);
    int64_t height = input_position(c, 1, index[3], tap.index[1]);
    if (depth < 0 || height < 0) continue;
    tap_reach reach = reach_of(c, columns, tap.index[2]);
    reach.from.offset += index[0] * c->in.strides[0] + first_input * c->in.strides[1] +
                         depth * c->in.strides[2] + height * c->in.strides[3];
    for (int64_t i = 0; i < group_inputs; i++, reach.from.offset += c->in.strides[1]) {
      double weight = real_at(&c->filter, weights + i * c->filter.strides[1] + tap.at[0]);
      accumulate(sums, reach.to, &c->in, reach.from, reach.count, weight - filter_zero,
                 c->input_zero);
    }
  }
}

static void convolve(const convolution *c) {
  tensor rows = axis_range(&c->out, 0, VOLUME_RANK - 1);
  int64_t width = c->out.shape[4];
  double sums[SUM_BLOCK];
  for (walk row = WALK(&rows); !row.done; walk_next(&row)) {
    double bias = real_or(c->bias, row.index[1], 0);
    for (int64_t first = 0; first < width && !stop_requested(); first += SUM_BLOCK) {
      int64_t count = min_i64(SUM_BLOCK, width - first);
      memset(sums, 0, (size_t)count * sizeof(double));
      sum_columns(c, row.index, (index_range){first, first + count}, sums);
      for (int64_t i = 0; i < count; i++) {
        set_sum(&c->out, row.at[0] + (first + i) * c->out.strides[4], sums[i] + bias);
      }
    }
  }
}

typedef struct {
  int output, input;
} channel_axes;

static weft_status evaluate_conv(reference_call *call) {
  static const channel_axes layouts[] = {[FILTER_OIHW] = {0, 1},
                                         [FILTER_HWIO] = {-1, -2},
                                         [FILTER_OHWI] = {0, -1},
                                         [FILTER_IHWO] = {-1, 0}};
  const conv_options *options = call->options;
  channel_axes channels = layouts[options->filter_layout];
  convolution c = {
      .in = image_as_volume(&call->inputs[0], options->layout),
      .out = image_as_volume(&call->outputs[0], options->layout),
      .filter = as_volume(&call->inputs[1], channels.output, channels.input),
      .groups = options->groups,
  };
  if (call->op == OP_CONV_INTEGER) {
    c.input_zero = real_or(optional_input(call, 2), 0, 0);
    c.filter_zero = optional_input(call, 3);
  } else {
    c.bias = optional_input(call, 2);
  }
  window_axes(options->padding, options->strides, options->dilations, c.axes);
  convolve(&c);
  return WEFT_OK;
}

static weft_status evaluate_conv_transpose(reference_call *call) {
  static const channel_axes layouts[] = {
      [TRANSPOSED_IOHW] = {1, 0}, [TRANSPOSED_HWOI] = {-2, -1}, [TRANSPOSED_OHWI] = {0, -1}};
  const conv_transpose_options *options = call->options;
  channel_axes channels = layouts[options->filter_layout];
  convolution c = {
      .in = image_as_volume(&call->inputs[0], options->layout),
      .out = image_as_volume(&call->outputs[0], options->layout),
      .filter = as_volume(&call->inputs[1], channels.output, channels.input),
      .bias = optional_input(call, 2),
      .groups = options->groups,
      .transposed = true,
  };
  window_axes(options->padding, options->strides, options->dilations, c.axes);
  convolve(&c);
  return WEFT_OK;
}

evaluator *convolution_evaluator(op_id op) {
  if (op == OP_CONV2D || op == OP_CONV3D || op == OP_CONV_INTEGER) return evaluate_conv;
  return op == OP_CONV_TRANSPOSE2D || op == OP_CONV_TRANSPOSE3D ? evaluate_conv_transpose : NULL;
}
