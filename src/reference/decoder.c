/* Evaluators of linearAttention, expertMatmul and slideCache. */
#include "graph/ops/decoder.h"

#include "reference/family.h"

/* Element `at` of row `row` of a dense operand, whose last axis is the row. */
static double in_row(const tensor *t, int64_t row, int64_t at) {
  return real_at(t, row * t->shape[t->rank - 1] + at);
}

/* One time's change to a column of a head's state. `row` counts batches and times. */
static void update_column(const reference_call *call, int64_t row, int64_t head, int64_t column,
                          double *state) {
  const tensor *key = &call->inputs[LINEAR_KEY], *decay = optional_input(call, LINEAR_DECAY);
  const tensor *rate = optional_input(call, LINEAR_RATE);
  const int64_t *size = call->inputs[LINEAR_STATE].shape, heads = size[1], depth = size[2];
  const int64_t key_at = head / (heads / (key->shape[2] / depth)) * depth;
  double change = in_row(&call->inputs[LINEAR_VALUE], row, head * size[3] + column);
  for (int64_t k = 0; k < depth; k++) {
    if (decay)
      state[k] *= exp(in_row(decay, row, decay->shape[2] == heads ? head : head * depth + k));
    if (rate) change -= state[k] * in_row(key, row, key_at + k);
  }
  if (rate) change *= in_row(rate, row, rate->shape[2] == 1 ? 0 : head);
  for (int64_t k = 0; k < depth; k++) state[k] += in_row(key, row, key_at + k) * change;
}

static void read_column(const reference_call *call, int64_t row, int64_t head, int64_t column,
                        const double *state) {
  const tensor *query = &call->inputs[LINEAR_QUERY], *out = &call->outputs[0];
  const int64_t *size = call->inputs[LINEAR_STATE].shape, depth = size[2];
  const int64_t results = out->shape[2] / size[3], readers = results / size[1];
  for (int64_t result = head * readers; result < (head + 1) * readers; result++) {
    int64_t query_at = result / (results / (query->shape[2] / depth)) * depth;
    double sum = 0;
    for (int64_t k = 0; k < depth; k++) sum += state[k] * in_row(query, row, query_at + k);
    set_real(out, (row * results + result) * size[3] + column,
             sum * ((const linear_attention_options *)call->options)->scale);
  }
}

/* The columns of a state never meet. */
static weft_status evaluate_linear_attention(reference_call *call) {
  const tensor *past = &call->inputs[LINEAR_STATE];
  const int64_t heads = past->shape[1], depth = past->shape[2], width = past->shape[3];
  const int64_t length = call->outputs[0].shape[1];
  double *state = reference_scratch(call, depth, sizeof *state);
  TRY_ALLOC(state);
  for (int64_t i = 0; i < past->shape[0] * heads * width && !stop_requested(); i++) {
    const int64_t matrix = i / width, column = i % width, first = matrix * depth * width + column;
    for (int64_t k = 0; k < depth; k++) state[k] = real_at(past, first + k * width);
    for (int64_t time = 0; time < length && keeps_going(time); time++) {
      const int64_t row = matrix / heads * length + time, head = matrix % heads;
      update_column(call, row, head, column, state);
      read_column(call, row, head, column, state);
      for (int64_t k = 0; call->output_count > 2 && k < depth; k++) {
        set_real(&call->outputs[2], ((row * heads + head) * depth + k) * width + column, state[k]);
      }
    }
    for (int64_t k = 0; k < depth; k++) set_real(&call->outputs[1], first + k * width, state[k]);
  }
  return WEFT_OK;
}

/* `row` counts experts and their columns. */
static double expert_weight(const reference_call *call, int64_t row, int64_t k) {
  const tensor *weights = &call->inputs[EXPERT_WEIGHTS];
  const tensor *scale = optional_input(call, EXPERT_SCALE);
  if (!scale) return in_row(weights, row, k);
  const tensor *zeros = &call->inputs[EXPERT_ZERO_POINT];
  int64_t block = row * scale->shape[2] + k / (weights->shape[2] / scale->shape[2]);
  int64_t level = int_at(weights, row * weights->shape[2] + k);
  return (double)(level - int_at(zeros, tensor_count(zeros) > 1 ? block : 0)) *
         real_at(scale, block);
}

static weft_status evaluate_expert_matmul(reference_call *call) {
  const tensor *x = &call->inputs[EXPERT_INPUT], *out = &call->outputs[0];
  const int64_t experts = call->inputs[EXPERT_WEIGHTS].shape[0], columns = out->shape[2];
  for (int64_t i = 0, count = tensor_count(out); i < count && keeps_going(i); i++) {
    int64_t choice = i / columns, from = x->shape[1] == 1 ? choice / out->shape[1] : choice;
    int64_t expert = clamp_i64(int_at(&call->inputs[EXPERT_CHOICES], choice), 0, experts - 1);
    int64_t row = expert * columns + i % columns;
    double sum = real_or(optional_input(call, EXPERT_BIAS), row, 0);
    for (int64_t k = 0; k < x->shape[2]; k++)
      sum += in_row(x, from, k) * expert_weight(call, row, k);
    set_real(out, i, sum);
  }
  return WEFT_OK;
}

static weft_status evaluate_slide_cache(reference_call *call) {
  const tensor *cache = &call->inputs[CACHE_PAST], *rows = &call->inputs[CACHE_ROWS];
  const int64_t past = cache->shape[CACHE_AXIS], count = rows->shape[CACHE_AXIS];
  for (int i = 0; i < 2; i++) {
    const tensor *out = &call->outputs[i];
    for (walk w = WALK(out, cache, rows); !w.done; walk_next(&w)) {
      int64_t start = clamp_i64(int_at(&call->inputs[CACHE_STARTS], w.index[0]), 0, past);
      int64_t drop = clamp_i64(int_at(&call->inputs[CACHE_DROPS], w.index[0]), 0, past + count);
      if (i == 1) drop = 0;
      int64_t row = w.index[CACHE_AXIS] + drop;
      if (row < start) {
        copy_element(out, w.at[0], cache, w.at[1] + drop * cache->strides[CACHE_AXIS]);
      } else if (row < start + count) {
        copy_element(out, w.at[0], rows, w.at[2] + (drop - start) * rows->strides[CACHE_AXIS]);
      } else {
        set_real(out, w.at[0], 0);
      }
    }
  }
  return WEFT_OK;
}

evaluator *decoder_evaluator(op_id op) {
  if (op == OP_LINEAR_ATTENTION) return evaluate_linear_attention;
  if (op == OP_EXPERT_MATMUL) return evaluate_expert_matmul;
  return op == OP_SLIDE_CACHE ? evaluate_slide_cache : NULL;
}
