/* The operators that rearrange, join, split or pad their input. */
#include "graph/ops/movement.h"

#include "reference/family.h"

static weft_status evaluate_reshape(reference_call *call) {
  copy_run(&call->outputs[0], 0, &call->inputs[0], 0, tensor_count(&call->outputs[0]));
  return WEFT_OK;
}

static weft_status evaluate_expand(reference_call *call) {
  tensor in = broadcast_like(&call->inputs[0], &call->outputs[0]);
  copy_block(&call->outputs[0], 0, &in, 0);
  return WEFT_OK;
}

static weft_status evaluate_transpose(reference_call *call) {
  const transpose_options *options = call->options;
  tensor in = with_axes(&call->inputs[0], options->permutation);
  copy_block(&call->outputs[0], 0, &in, 0);
  return WEFT_OK;
}

static weft_status evaluate_slice(reference_call *call) {
  const slice_options *options = call->options;
  const tensor *out = &call->outputs[0];
  tensor in = call->inputs[0];
  int64_t offset = 0;
  for (int axis = 0; axis < in.rank; axis++) {
    offset += options->starts.items[axis] * in.strides[axis];
    /* A stride that is never taken may be large enough to overflow. */
    if (out->shape[axis] > 1) in.strides[axis] *= options->strides.items[axis];
  }
  copy_block(out, 0, &in, offset);
  return WEFT_OK;
}

static weft_status evaluate_reverse(reference_call *call) {
  const reverse_options *options = call->options;
  tensor in = call->inputs[0];
  int64_t offset = 0;
  for (int i = 0; i < options->axes.count; i++) {
    dim axis = options->axes.items[i];
    offset += (in.shape[axis] - 1) * in.strides[axis];
    in.strides[axis] = -in.strides[axis];
  }
  copy_block(&call->outputs[0], 0, &in, offset);
  return WEFT_OK;
}

/* Copies all of `from` into the larger `to`, starting at `offset`. */
static void place(const tensor *to, int64_t offset, const tensor *from) {
  tensor part = *to;
  memcpy(part.shape, from->shape, sizeof part.shape);
  copy_block(&part, offset, from, 0);
}

static weft_status evaluate_concat(reference_call *call) {
  const axis_options *options = call->options;
  const tensor *out = &call->outputs[0];
  int64_t start = 0;
  for (int i = 0; i < call->input_count; i++) {
    place(out, start * out->strides[options->axis], &call->inputs[i]);
    start += call->inputs[i].shape[options->axis];
  }
  return WEFT_OK;
}

static weft_status evaluate_split(reference_call *call) {
  const split_options *options = call->options;
  const tensor *in = &call->inputs[0];
  int64_t start = 0;
  for (int i = 0; i < call->output_count; i++) {
    copy_block(&call->outputs[i], 0, in, start * in->strides[options->axis]);
    start += call->outputs[i].shape[options->axis];
  }
  return WEFT_OK;
}

static weft_status evaluate_tile(reference_call *call) {
  const tensor *in = &call->inputs[0], *out = &call->outputs[0];
  tensor tiles = *out;
  for (int axis = 0; axis < out->rank; axis++) {
    tiles.shape[axis] /= in->shape[axis];
    tiles.strides[axis] *= in->shape[axis];
  }
  for (walk w = WALK(&tiles); !w.done; walk_next(&w)) place(out, w.at[0], in);
  return WEFT_OK;
}

static void fill(const tensor *t, number x) {
  int64_t element = 0;
  element_set_number(t->type, &element, 0, x);
  tensor repeated = {.type = t->type, .rank = t->rank, .data = &element};
  copy_block(t, 0, &repeated, 0);
}

/* The index inside an axis of `size` that padding at `position` repeats. */
static int64_t padding_source(pad_mode mode, int64_t position, int64_t size) {
  if (mode == PAD_EDGE || size == 1) return clamp_i64(position, 0, size - 1);
  int64_t period = mode == PAD_WRAP ? size : 2 * (size - 1);
  int64_t phase = position - floor_div(position, period) * period;
  return phase < size ? phase : period - phase;
}

static weft_status evaluate_pad(reference_call *call) {
  const pad_options *options = call->options;
  const tensor *in = &call->inputs[0], *out = &call->outputs[0];
  const dim *beginning = options->beginning.items;
  if (options->mode == PAD_CONSTANT) {
    int64_t offset = 0;
    for (int axis = 0; axis < out->rank; axis++) offset += beginning[axis] * out->strides[axis];
    fill(out, options->value);
    place(out, offset, in);
    return WEFT_OK;
  }
  if (tensor_count(in) == 0) {
    return error_set(WEFT_TYPE_ERROR, "the input is empty, so only a constant can pad it");
  }
  for (walk w = WALK(out); !w.done; walk_next(&w)) {
    int64_t offset = 0;
    for (int axis = 0; axis < out->rank; axis++) {
      int64_t position = w.index[axis] - beginning[axis];
      offset += padding_source(options->mode, position, in->shape[axis]) * in->strides[axis];
    }
    copy_element(out, w.at[0], in, offset);
  }
  return WEFT_OK;
}

static weft_status evaluate_triangular(reference_call *call) {
  const triangular_options *options = call->options;
  const tensor *out = &call->outputs[0];
  int64_t rows = out->shape[out->rank - 2], columns = out->shape[out->rank - 1];
  int64_t diagonal = clamp_i64(options->diagonal, -rows, columns);
  int64_t lines = tensor_span(out, 0, out->rank - 1);
  fill(out, SIGNED_NUMBER(0));
  for (int64_t line = 0; line < lines && keeps_going(line); line++) {
    int64_t on_diagonal = line % rows + diagonal;
    int64_t begin = options->upper ? clamp_i64(on_diagonal, 0, columns) : 0;
    int64_t end = options->upper ? columns : clamp_i64(on_diagonal + 1, 0, columns);
    int64_t offset = line * columns + begin;
    copy_run(out, offset, &call->inputs[0], offset, end - begin);
  }
  return WEFT_OK;
}

evaluator *movement_evaluator(op_id op) {
  static evaluator *const evaluators[OP_COUNT] = {
      [OP_IDENTITY] = evaluate_reshape,
      [OP_RESHAPE] = evaluate_reshape,
      [OP_EXPAND] = evaluate_expand,
      [OP_TRANSPOSE] = evaluate_transpose,
      [OP_SLICE] = evaluate_slice,
      [OP_REVERSE] = evaluate_reverse,
      [OP_CONCAT] = evaluate_concat,
      [OP_SPLIT] = evaluate_split,
      [OP_TILE] = evaluate_tile,
      [OP_PAD] = evaluate_pad,
      [OP_TRIANGULAR] = evaluate_triangular,
  };
  return evaluators[op];
}
