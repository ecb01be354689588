/* Gathers, scatters, writeCache and check. */
#include "graph/ops/indexing.h"

#include "graph/ops/movement.h"
#include "reference/family.h"
#include "reference/scalar.h"

/* Element `offset` of `indices`, as a position on an axis of `size`. */
static int64_t position_at(const tensor *indices, int64_t offset, int64_t size) {
  int64_t index = int_at(indices, offset);
  if (indices->type == WEFT_UINT64 && index < 0) return size - 1;
  index = clamp_i64(index, -size, size - 1);
  return index < 0 ? index + size : index;
}

/* A gather with a result has nothing to clamp its indices to if the input is empty. */
static weft_status require_elements(const tensor *in) {
  return tensor_count(in) > 0 ? WEFT_OK
                              : error_set(WEFT_TYPE_ERROR, "cannot gather from an empty input");
}

static weft_status evaluate_gather(reference_call *call) {
  const tensor *in = &call->inputs[0], *indices = &call->inputs[1];
  int axis = (int)((const axis_options *)call->options)->axis;
  TRY(require_elements(in));
  int64_t outer = tensor_span(in, 0, axis), size = in->shape[axis];
  int64_t inner = tensor_span(in, axis + 1, in->rank), count = tensor_count(indices);
  for (int64_t o = 0; o < outer && !stop_requested(); o++) {
    for (int64_t i = 0; i < count && keeps_going(i); i++) {
      int64_t source = o * size + position_at(indices, i, size);
      copy_run(&call->outputs[0], (o * count + i) * inner, in, source * inner, inner);
    }
  }
  return WEFT_OK;
}

/* The offset in `data` that `w`, a walk over `indices` and `data`, refers to. */
static int64_t indexed_offset(const walk *w, dim axis) {
  const tensor *indices = w->operands[0], *data = w->operands[1];
  int64_t position = position_at(indices, w->at[0], data->shape[axis]);
  return w->at[1] + (position - w->index[axis]) * data->strides[axis];
}

static weft_status evaluate_gather_elements(reference_call *call) {
  const axis_options *options = call->options;
  const tensor *in = &call->inputs[0];
  TRY(require_elements(in));
  for (walk w = WALK(&call->inputs[1], in); !w.done; walk_next(&w)) {
    copy_element(&call->outputs[0], w.at[0], in, indexed_offset(&w, options->axis));
  }
  return WEFT_OK;
}

/* The offset in `data` of index tuple number `tuple`, which starts at `first_axis`. */
static int64_t tuple_offset(const tensor *data, int first_axis, const tensor *indices,
                            int64_t tuple) {
  int64_t depth = indices->shape[indices->rank - 1], offset = 0;
  for (int64_t i = 0; i < depth; i++) {
    offset += position_at(indices, tuple * depth + i, data->shape[first_axis + i]) *
              data->strides[first_axis + i];
  }
  return offset;
}

static weft_status evaluate_gather_nd(reference_call *call) {
  const tensor *in = &call->inputs[0], *indices = &call->inputs[1];
  int shared = (int)((const gather_nd_options *)call->options)->batch_dimensions;
  TRY(require_elements(in));
  int depth = (int)indices->shape[indices->rank - 1];
  int64_t tuples = tensor_span(indices, 0, indices->rank - 1);
  int64_t tuples_per_batch = tensor_span(indices, shared, indices->rank - 1);
  int64_t batch_size = tensor_span(in, shared, in->rank);
  int64_t inner = tensor_span(in, shared + depth, in->rank);
  for (int64_t i = 0; i < tuples && keeps_going(i); i++) {
    int64_t offset = i / tuples_per_batch * batch_size + tuple_offset(in, shared, indices, i);
    copy_run(&call->outputs[0], i * inner, in, offset, inner);
  }
  return WEFT_OK;
}

/* Applies `count` consecutive updates. */
static void update(const reference_call *call, int64_t to, int64_t from, int64_t count) {
  static const op_id combiners[] = {[SCATTER_ADD] = OP_ADD,
                                    [SCATTER_MUL] = OP_MUL,
                                    [SCATTER_MAX] = OP_MAX,
                                    [SCATTER_MIN] = OP_MIN};
  const tensor *out = &call->outputs[0], *updates = &call->inputs[2];
  scatter_mode mode = ((const scatter_options *)call->options)->reduction;
  if (mode == SCATTER_REPLACE) {
    copy_run(out, to, updates, from, count);
    return;
  }
  const scalar_function *f = scalar_function_of(combiners[mode]);
  for (int64_t i = 0; i < count && keeps_going(i); i++) {
    if (type_is_float(out->type)) {
      set_real(out, to + i, f->binary(real_at(out, to + i), real_at(updates, from + i)));
    } else {
      int_pair operands = {out->type, int_at(out, to + i), int_at(updates, from + i)};
      set_int(out, to + i, f->integer(operands));
    }
  }
}

static weft_status evaluate_scatter_elements(reference_call *call) {
  const scatter_options *options = call->options;
  const tensor *out = &call->outputs[0];
  copy_run(out, 0, &call->inputs[0], 0, tensor_count(out));
  for (walk w = WALK(&call->inputs[1], out); !w.done; walk_next(&w)) {
    update(call, indexed_offset(&w, options->axis), w.at[0], 1);
  }
  return WEFT_OK;
}

static weft_status evaluate_scatter_nd(reference_call *call) {
  const tensor *indices = &call->inputs[1], *out = &call->outputs[0];
  int64_t tuples = tensor_span(indices, 0, indices->rank - 1);
  int64_t inner = tensor_span(out, (int)indices->shape[indices->rank - 1], out->rank);
  copy_run(out, 0, &call->inputs[0], 0, tensor_count(out));
  for (int64_t i = 0; i < tuples && keeps_going(i); i++) {
    update(call, tuple_offset(out, 0, indices, i), i * inner, inner);
  }
  return WEFT_OK;
}

static weft_status evaluate_write_cache(reference_call *call) {
  const tensor *out = &call->outputs[0], *cache = &call->inputs[CACHE_PAST];
  const tensor *rows = &call->inputs[CACHE_ROWS];
  int64_t count = rows->shape[CACHE_AXIS], last = out->shape[CACHE_AXIS] - count;
  for (walk w = WALK(out, cache, rows); !w.done; walk_next(&w)) {
    int64_t start = clamp_i64(int_at(&call->inputs[CACHE_STARTS], w.index[0]), 0, last);
    int64_t row = w.index[CACHE_AXIS];
    if (row < start && row < cache->shape[CACHE_AXIS]) {
      copy_element(out, w.at[0], cache, w.at[1]);
    } else if (row >= start && row < start + count) {
      copy_element(out, w.at[0], rows, w.at[2] - start * rows->strides[CACHE_AXIS]);
    } else {
      set_real(out, w.at[0], 0);
    }
  }
  return WEFT_OK;
}

static weft_status evaluate_check(reference_call *call) {
  const element_check *options = call->options;
  const tensor *in = &call->inputs[0];
  const int64_t count = tensor_count(in);
  for (int64_t i = 0; i < count && keeps_going(i); i++) {
    const int64_t x = int_at(in, i);
    const int64_t size = options->sizes.count ? options->sizes.items[i % options->sizes.count] : 0;
    const int64_t least = options->need == NEEDS_INDEX && type_is_signed(in->type) ? -size : 0;
    const int64_t most = options->need == NEEDS_LENGTH ? size : size - 1;
    if (options->need == NEEDS_DIVISOR ? x != 0 : x >= least && x <= most) continue;
    return check_failure(options->need, element_number(in->type, in->data, i), size);
  }
  copy_run(&call->outputs[0], 0, in, 0, count);
  return WEFT_OK;
}

evaluator *indexing_evaluator(op_id op) {
  static evaluator *const evaluators[OP_COUNT] = {
      [OP_GATHER] = evaluate_gather,         [OP_GATHER_ELEMENTS] = evaluate_gather_elements,
      [OP_GATHER_ND] = evaluate_gather_nd,   [OP_SCATTER_ELEMENTS] = evaluate_scatter_elements,
      [OP_SCATTER_ND] = evaluate_scatter_nd, [OP_WRITE_CACHE] = evaluate_write_cache,
      [OP_CHECK] = evaluate_check,
  };
  return evaluators[op];
}
