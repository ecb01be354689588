/* The step for linearAttention.
 *
 * The columns of a state never meet, so an item is a strip of one head's columns. It goes through
 * all the times in a thread's scratch, which stays in the first-level cache. */
#include <math.h>
#include <string.h>

#include "backends/cpu/common/families.h"
#include "backends/cpu/kernels/copy.h"
#include "backends/cpu/kernels/linear_attention.h"
#include "backends/cpu/parallel/tasks.h"
#include "graph/ops/decoder.h"

typedef struct {
  int64_t heads, depth, width, length;
  int64_t strip, strips;          /* a strip's columns, and how many strips a head has */
  int64_t readers;                /* the results that one head gives */
  int64_t key_share, query_share; /* the heads that share a key, and results that share a query */
} linear_state;

static const float *row_of(const step_call *call, int operand, int64_t batch, int64_t time) {
  const tensor *t = &call->inputs[operand];
  return (const float *)t->data + batch * t->strides[0] + time * t->strides[1];
}

/* Points `u` at one time's operands. `factors` has room for the depth. */
static void take_time(const step_call *call, int64_t batch, int64_t head, int64_t time,
                      float *factors, state_update *u) {
  const linear_state *s = call->state;
  u->key = row_of(call, LINEAR_KEY, batch, time) + head / s->key_share * s->depth;
  u->queries =
      row_of(call, LINEAR_QUERY, batch, time) + head * s->readers / s->query_share * s->depth;
  if (u->corrects) {
    u->rate = row_of(call, LINEAR_RATE, batch, time)[head % call->inputs[LINEAR_RATE].shape[2]];
  }
  factors[0] = 1;
  if (!tensor_present(&call->inputs[LINEAR_DECAY])) return;
  const int64_t count = call->inputs[LINEAR_DECAY].shape[2] / s->heads;
  const float *decay = row_of(call, LINEAR_DECAY, batch, time) + head * count;
  for (int64_t k = 0; k < count; k++) factors[k] = expf(decay[k]);
  u->factor_stride = count > 1;
}

static void run_item(const step_call *call, int64_t item, float *scratch) {
  const linear_state *s = call->state;
  const int64_t matrix = item / s->strips, column = item % s->strips * s->strip;
  const int64_t batch = matrix / s->heads, head = matrix % s->heads;
  const int64_t first = matrix * s->depth * s->width + column;
  const tensor *out = &call->outputs[0];
  const cpu_kernels *kernels = cpu_kernels_of(call->step->device);
  float *factors = scratch + s->depth * s->strip;
  state_update u = {.from = (const float *)call->inputs[LINEAR_STATE].data + first,
                    .from_pitch = s->width,
                    .depth = s->depth,
                    .columns = min_i64(s->strip, s->width - column),
                    .factors = factors,
                    .corrects = tensor_present(&call->inputs[LINEAR_RATE]),
                    .rate = 1,
                    .scale = (float)((const linear_attention_options *)call->options)->scale,
                    .query_count = s->readers,
                    .result_pitch = s->width};
  for (int64_t time = 0; time < s->length && keeps_going(time); time++) {
    const bool is_last = time + 1 == s->length;
    u.to = is_last ? (float *)call->outputs[1].data + first : scratch;
    u.to_pitch = is_last ? s->width : s->strip;
    u.value = row_of(call, LINEAR_VALUE, batch, time) + head * s->width + column;
    u.results = (float *)out->data + (batch * s->length + time) * out->shape[2] +
                head * s->readers * s->width + column;
    take_time(call, batch, head, time, factors, &u);
    kernels->linear_attention->update(&u);
    if (call->step->output_count > 2) {
      const int64_t place = ((batch * s->length + time) * s->heads + head) * s->depth * s->width;
      raw_plane kept = {(char *)((float *)call->outputs[2].data + place + column), s->width, 1};
      kernels->copy->block(&kept, &(raw_plane){(char *)u.to, u.to_pitch, 1}, s->depth, u.columns,
                           sizeof(float));
    }
    u.from = u.to;
    u.from_pitch = u.to_pitch;
  }
}

static void run_items(void *context, int64_t begin, int64_t end, int thread) {
  const step_call *call = context;
  for (int64_t i = begin; i < end; i++) run_item(call, i, step_thread_scratch(call, thread));
}

static weft_status bind(step_call *call) {
  linear_state *s = call->state;
  const tensor *state = &call->inputs[LINEAR_STATE], *out = &call->outputs[0];
  *s = (linear_state){state->shape[1], state->shape[2], state->shape[3], out->shape[1],
                      (int64_t)STATE_VECTORS * cpu_kernels_of(call->step->device)->lanes};
  const int64_t results = out->shape[2] / s->width;
  s->strips = ceil_div(s->width, s->strip);
  s->readers = results / s->heads;
  s->key_share = s->heads / (call->inputs[LINEAR_KEY].shape[2] / s->depth);
  s->query_share = results / (call->inputs[LINEAR_QUERY].shape[2] / s->depth);
  call->thread_scratch_bytes = (uint64_t)(s->depth * (s->strip + 1)) * sizeof(float);
  call->flops = (double)tensor_count(state) * (double)s->length * (double)(5 + 2 * s->readers);
  return WEFT_OK;
}

static weft_status run(step_call *call) {
  const linear_state *s = call->state;
  const tensor *state = &call->inputs[LINEAR_STATE];
  if (s->length == 0 && !call->updates_in_place)
    memcpy(call->outputs[1].data, state->data, tensor_bytes(state));
  cpu_for_ranges(call, state->shape[0] * s->heads * s->strips,
                 (double)(s->length + 2) * (double)s->depth * 3 * STATE_VECTORS, run_items, call);
  return WEFT_OK;
}

static const step_kind linear_kind = {.name = "linear attention",
                                      .state_size = sizeof(linear_state),
                                      .bind = bind,
                                      .run = run,
                                      .updates_input = true,
                                      .updated_input = LINEAR_STATE,
                                      .updated_output = 1};

bool cpu_lower_linear_attention(lowering *l, const node *n) {
  if (n->op != OP_LINEAR_ATTENTION || n->outputs.items[0]->type != WEFT_FLOAT32) return false;
  step *s = lowering_add_dense_step(l, &linear_kind, n, 0);
  for (int i = 0; s && i < s->input_count; i++) {
    if (i != LINEAR_STATE) s->inputs[i] = view_of_rows(l->graph, n->inputs.items[i]);
  }
  return true;
}
