/* The ten reductions, on floats. Each run of neighbouring axes takes one pass, the last first. */
#include "graph/ops/reduction.h"

#include <math.h>

#include "backends/cpu/common/families.h"
#include "backends/cpu/reduce/combine.h"
#include "base/integer.h"

/* In floats. Passes write to two buffers in turn, and a third holds a logSumExp's maxima. */
typedef struct {
  int passes;
  axis_split shapes[MAX_RANK];
  int64_t buffer_count;
} reduction_state;

static weft_status bind_reduction(step_call *call) {
  reduction_state *state = call->state;
  tensor rest = call->inputs[0];
  int64_t partials = 0;
  *state = (reduction_state){0};
  for (;;) {
    axis_split s = split_take_last(&rest, ((const reduce_options *)call->options)->axes);
    if (s.count == 1 && state->passes > 0) break;
    state->shapes[state->passes++] = s;
    state->buffer_count = max_i64(state->buffer_count, s.outer * s.inner);
    partials = max_i64(partials, combine_partial_count(s));
  }
  if (state->passes == 1 && call->step->node->op != OP_REDUCE_LOG_SUM_EXP) state->buffer_count = 0;
  call->scratch_bytes = (size_t)(3 * state->buffer_count + partials + 1) * sizeof(float);
  return WEFT_OK;
}

/* A logSumExp of logSumExps is that of all their elements, so every pass is the same. */
static void log_sum_exp(const step_call *call, axis_combination f, float *maxima) {
  cpu_combine(call, &(axis_combination){COMBINE_MAX, f.shape, f.x, NULL, maxima, f.partials});
  f.centres = maxima;
  cpu_combine(call, &f);
  for (int64_t i = 0; i < f.shape.outer * f.shape.inner; i++) {
    f.out[i] = isfinite(maxima[i]) ? maxima[i] + logf(f.out[i]) : maxima[i];
  }
}

static void finish(const step_call *call) {
  float *out = call->outputs[0].data;
  int64_t count = tensor_count(&call->outputs[0]),
          combined = tensor_count(&call->inputs[0]) / count;
  op_id op = call->step->node->op;
  if (op == OP_REDUCE_L2) cpu_kernels_of(call->step->device)->combine->square_roots(out, count);
  for (int64_t i = 0; op == OP_REDUCE_MEAN && i < count; i++) out[i] /= (float)combined;
  for (int64_t i = 0; op == OP_REDUCE_LOG_SUM && i < count; i++) out[i] = logf(out[i]);
}

static weft_status run_reduction(step_call *call) {
  static const combine_kind kinds[OP_COUNT] = {
      [OP_REDUCE_L1] = COMBINE_ABS,           [OP_REDUCE_L2] = COMBINE_SQUARE,
      [OP_REDUCE_LOG_SUM_EXP] = COMBINE_EXP,  [OP_REDUCE_MAX] = COMBINE_MAX,
      [OP_REDUCE_MIN] = COMBINE_MIN,          [OP_REDUCE_PRODUCT] = COMBINE_PRODUCT,
      [OP_REDUCE_SUM_SQUARE] = COMBINE_SQUARE};
  const reduction_state *state = call->state;
  float *buffers = call->scratch;
  /* An empty input may have no address. */
  axis_combination f = {.kind = kinds[call->step->node->op],
                        .x = call->inputs[0].data ? call->inputs[0].data : buffers,
                        .partials = buffers + 3 * state->buffer_count};
  for (int pass = 0; pass < state->passes; pass++) {
    f.shape = state->shapes[pass];
    f.out =
        pass + 1 < state->passes ? buffers + pass % 2 * state->buffer_count : call->outputs[0].data;
    if (f.kind == COMBINE_EXP) {
      log_sum_exp(call, f, buffers + 2 * state->buffer_count);
    } else {
      cpu_combine(call, &f);
      f.kind = combine_of_parts(f.kind);
    }
    f.x = f.out;
  }
  finish(call);
  return WEFT_OK;
}

static const step_kind reduction_kind = {.name = "reduce",
                                         .state_size = sizeof(reduction_state),
                                         .bind = bind_reduction,
                                         .run = run_reduction};

bool cpu_lower_reduction(lowering *l, const node *n) {
  if (n->op < OP_REDUCE_L1 || n->op > OP_REDUCE_SUM_SQUARE) return false;
  if (n->inputs.items[0]->type != WEFT_FLOAT32) return false;
  lowering_add_dense_step(l, &reduction_kind, n, 0);
  return true;
}
