/* The ten reductions. Each run of neighbouring axes takes one pass, the last first. */
#include "graph/ops/reduction.h"

#include <math.h>

#include "backends/cpu/common/families.h"
#include "backends/cpu/elementwise/cast.h"
#include "backends/cpu/kernels/map.h"
#include "backends/cpu/parallel/tasks.h"
#include "backends/cpu/reduce/combine.h"
#include "base/integer.h"

/* Passes write to two buffers in turn, and a third holds a logSumExp's maxima. After them come the
 * partial results, and the input if it is widened. */
typedef struct {
  int passes;
  axis_split shapes[MAX_RANK];
  data_type type; /* that the passes work in */
  uint64_t buffer_bytes, partial_bytes;
} reduction_state;

static combine_kind kind_of(op_id op) {
  static const uint8_t kinds[OP_REDUCE_SUM_SQUARE + 1] = {
      [OP_REDUCE_L1] = COMBINE_ABS,           [OP_REDUCE_L2] = COMBINE_SQUARE,
      [OP_REDUCE_LOG_SUM_EXP] = COMBINE_EXP,  [OP_REDUCE_MAX] = COMBINE_MAX,
      [OP_REDUCE_MIN] = COMBINE_MIN,          [OP_REDUCE_PRODUCT] = COMBINE_PRODUCT,
      [OP_REDUCE_SUM_SQUARE] = COMBINE_SQUARE};
  return kinds[op];
}

static weft_status bind_reduction(step_call *call) {
  reduction_state *state = call->state;
  tensor rest = call->inputs[0];
  const combine_kind kind = kind_of(call->step->node->op);
  const bool widens = type_bits(rest.type) < 32 && kind != COMBINE_MAX && kind != COMBINE_MIN;
  int64_t partials = 0, results = 0;
  *state = (reduction_state){.type = widens ? WEFT_INT32 : rest.type};
  for (;;) {
    axis_split s = split_take_last(&rest, ((const reduce_options *)call->options)->axes);
    if (s.count == 1 && state->passes > 0) break;
    state->shapes[state->passes++] = s;
    results = max_i64(results, s.outer * s.inner);
    partials = max_i64(partials, combine_partial_count(s));
  }
  const bool is_direct = state->passes == 1 && kind != COMBINE_EXP && state->type == rest.type &&
                         rest.type != WEFT_BOOL;
  state->buffer_bytes = is_direct ? 0 : type_bytes(state->type, results);
  state->partial_bytes = type_bytes(state->type, partials + 1);
  call->scratch_bytes = 3 * state->buffer_bytes + state->partial_bytes +
                        (widens ? type_bytes(state->type, tensor_count(call->inputs)) : 0);
  return widens || rest.type == WEFT_BOOL ? typed_map_bind(call) : WEFT_OK;
}

static void take_logarithms(const cpu_kernels *kernels, float *x, int64_t count) {
  kernels->map->operators[OP_LOG](&(map_args){1, count, x, 0, {x}});
}

/* A logSumExp of logSumExps is that of all their elements, so every pass is the same. */
static void log_sum_exp(const step_call *call, axis_combination f, float *maxima) {
  const int64_t count = f.shape.outer * f.shape.inner;
  float *out = f.out;
  cpu_combine(call, &(axis_combination){COMBINE_MAX, f.shape, f.x, NULL, maxima, f.partials});
  f.centres = maxima;
  cpu_combine(call, &f);
  take_logarithms(cpu_kernels_of(call->step->device), out, count);
  for (int64_t i = 0; i < count; i++) out[i] = isfinite(maxima[i]) ? maxima[i] + out[i] : maxima[i];
}

static void finish_range(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const step_call *call = context;
  const cpu_kernels *kernels = cpu_kernels_of(call->step->device);
  const int64_t combined = tensor_count(call->inputs) / tensor_count(call->outputs);
  const op_id op = call->step->node->op;
  if (call->outputs->type == WEFT_FLOAT64) {
    double *x = call->outputs->data;
    for (int64_t i = begin; i < end; i++) {
      x[i] = op == OP_REDUCE_MEAN ? x[i] / (double)combined
             : op == OP_REDUCE_L2 ? sqrt(x[i])
                                  : log(x[i]);
    }
    return;
  }
  float *x = (float *)call->outputs->data + begin;
  if (op == OP_REDUCE_MEAN) kernels->combine->divide(x, end - begin, (float)combined);
  if (op == OP_REDUCE_L2) kernels->combine->square_roots(x, end - begin);
  if (op == OP_REDUCE_LOG_SUM) take_logarithms(kernels, x, end - begin);
}

static weft_status run_reduction(step_call *call) {
  const reduction_state *state = call->state;
  const tensor *in = call->inputs, *out = call->outputs;
  const op_id op = call->step->node->op;
  char *buffers = call->scratch, *partials = buffers + 3 * state->buffer_bytes;
  /* An empty input may have no address. */
  axis_combination f = {kind_of(op), .x = in->data ? in->data : buffers, .partials = partials,
                        .type = state->type};
  if (f.type != in->type) {
    const tensor wide = tensor_dense(f.type, in->rank, in->shape, partials + state->partial_bytes);
    cpu_cast(call, &wide, in);
    f.x = wide.data;
  }
  /* The least of no bools is a byte of all ones, which the cast makes 1. */
  const bool casts = f.type != out->type || f.type == WEFT_BOOL;
  for (int pass = 0; pass < state->passes; pass++) {
    f.shape = state->shapes[pass];
    f.out =
        pass + 1 < state->passes || casts ? buffers + pass % 2 * state->buffer_bytes : out->data;
    if (f.kind == COMBINE_EXP) {
      log_sum_exp(call, f, (float *)(buffers + 2 * state->buffer_bytes));
    } else {
      cpu_combine(call, &f);
      f.kind = combine_of_parts(f.kind);
    }
    f.x = f.out;
  }
  if (casts) {
    const tensor result = tensor_dense(f.type, out->rank, out->shape, f.out);
    cpu_cast(call, out, &result);
  } else if (op == OP_REDUCE_MEAN || op == OP_REDUCE_L2 || op == OP_REDUCE_LOG_SUM) {
    cpu_for_ranges(call, tensor_count(out), 1, finish_range, call);
  }
  return WEFT_OK;
}

static const step_kind reduction_kind = {.name = "reduce",
                                         .state_size = sizeof(reduction_state),
                                         .bind = bind_reduction,
                                         .run = run_reduction};

bool cpu_lower_reduction(lowering *l, const node *n) {
  if (!is_reduction(n->op) || type_is_half(n->inputs.items[0]->type)) return false;
  lowering_add_dense_step(l, &reduction_kind, n, 0);
  return true;
}
