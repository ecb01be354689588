/* Attention for few queries. An item is one head. */
#include <math.h>
#include <string.h>

#include "backends/cpu/attention.h"
#include "backends/cpu/kernels/attention.h"
#include "backends/cpu/kernels/map.h"
#include "base/integer.h"

enum { KEY_BLOCK = 256 };

typedef struct {
  const step_call *call;
  int64_t batch, head, position;
} query;

static const void *mask_of(const query *q, int operand, int64_t *out_stride) {
  const tensor *t = &((const attention_state *)q->call->state)->operands[operand];
  *out_stride = t->strides[FEATURE];
  return tensor_present(t) ? attention_row(q->call, operand, q->batch, q->head, q->position) : NULL;
}

/* Turns the scores of some keys into weights, and gives the factor for the earlier sums. */
static float weigh(const query *q, int64_t first, int64_t count, float *scores,
                   running_softmax *softmax) {
  const cpu_kernels *kernels = cpu_kernels_of(q->call->step->device);
  const attention_options *o = q->call->options;
  int64_t stride;
  const uint8_t *keep = mask_of(q, ATTENTION_KEEP, &stride);
  if (keep) {
    kernels->attention->mask(scores, keep + first * stride, stride, (float)o->scale, (float)o->fill,
                             count);
  }
  float dense[KEY_BLOCK];
  const float *bias = mask_of(q, ATTENTION_BIAS, &stride);
  if (bias) bias += first * stride;
  if (bias && stride != 1) {
    kernels->map->load(WEFT_FLOAT32, bias, stride, count, dense);
    bias = dense;
  }
  return kernels->attention->weigh(scores, bias, keep ? 1 : (float)o->scale, count, softmax);
}

static void run_query(const query *q) {
  const step_call *call = q->call;
  const attention_state *s = call->state;
  const attention_kernels *kernels = cpu_kernels_of(call->step->device)->attention;
  const tensor *out = &call->outputs[0];
  float *sums = (float *)out->data + attention_offset(out, q->batch, q->head, q->position);
  memset(sums, 0, (size_t)s->features * sizeof *sums);
  running_softmax softmax = {-INFINITY, 0};
  _Alignas(MEMORY_ALIGNMENT) float scores[KEY_BLOCK];
  int64_t keys = attention_visible_keys(call, q->position);
  for (int64_t first = 0; first < keys; first += KEY_BLOCK) {
    int64_t count = min_i64(KEY_BLOCK, keys - first);
    kernels->dots(attention_row(call, ATTENTION_QUERY, q->batch, q->head, q->position),
                  attention_row(call, ATTENTION_KEY, q->batch, q->head, first),
                  s->operands[ATTENTION_KEY].strides[POSITION], s->depth, count, scores);
    float factor = weigh(q, first, count, scores, &softmax);
    if (factor != 1) kernels->scale(sums, factor, s->features, sums);
    kernels->mix(scores, attention_row(call, ATTENTION_VALUE, q->batch, q->head, first),
                 s->operands[ATTENTION_VALUE].strides[POSITION], count, s->features, sums);
  }
  if (softmax.sum > 0) {
    kernels->scale(sums, 1 / softmax.sum, s->features, sums);
    return;
  }
  for (int64_t k = 0; k < s->features; k++) sums[k] = attention_undefined_result(call);
}

static void run_items(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const step_call *call = context;
  const int64_t *size = call->outputs[0].shape;
  for (int64_t item = begin; item < end; item++) {
    query q = {call, item / size[HEAD], item % size[HEAD]};
    for (; q.position < size[POSITION]; q.position++) run_query(&q);
  }
}

void attention_bind_rows(step_call *call) {
  attention_state *s = call->state;
  s->run_items = run_items;
  s->items = tensor_span(&call->outputs[0], 0, 2);
  s->item_cycles = call->flops / 4 / (double)s->items;
  call->thread_scratch_bytes = 0;
}
