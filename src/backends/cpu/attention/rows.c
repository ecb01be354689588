/* Attention for few queries, whose time goes on reading the keys and values.
 *
 * An item is a block of one head's keys. It serves all the queries that share that head, while it
 * fetches what comes next. Each query's results for the blocks are then joined. */
#include "backends/cpu/attention/attention.h"
#include "backends/cpu/common/prefetch.h"
#include "backends/cpu/kernels/attention.h"
#include "backends/cpu/kernels/map.h"
#include "base/integer.h"

enum { KEY_BLOCK = 64 };

/* The most blocks whose results are summed in float32, whose error grows with their number. */
enum { SPAN_BLOCKS = 256 };

typedef struct {
  const step_call *call;
  int64_t batch, head, position;
} query;

static const void *mask_of(const query *q, int operand, int64_t *out_stride) {
  const tensor *t = &((const attention_state *)q->call->state)->operands[operand];
  *out_stride = t->strides[FEATURE];
  return tensor_present(t) ? attention_row(q->call, operand, q->batch, q->head, q->position) : NULL;
}

/* Turns the scores of some keys into weights. */
static partial_softmax weigh(const query *q, int64_t first, int64_t count, float *scores) {
  const cpu_kernels *kernels = cpu_kernels_of(q->call->step->device);
  const attention_options *o = q->call->options;
  float scale = (float)o->scale;
  if (o->softcap != 0) {
    kernels->attention->cap(scores, (float)(o->scale / o->softcap), (float)o->softcap, count);
    scale = 1;
  }
  int64_t stride;
  const uint8_t *keep = mask_of(q, ATTENTION_KEEP, &stride);
  if (keep) {
    kernels->attention->mask(scores, keep + first * stride, stride, scale, (float)o->fill, count);
  }
  float dense[KEY_BLOCK];
  const float *bias = mask_of(q, ATTENTION_BIAS, &stride);
  if (bias) bias += first * stride;
  if (bias && stride != 1) {
    kernels->map->load(WEFT_FLOAT32, bias, stride, count, dense);
    bias = dense;
  }
  return kernels->attention->weigh(scores, bias, keep ? 1 : scale, count);
}

/* Queries are numbered by batch, head and position, so those that share keys are together. */
static query query_at(const step_call *call, int64_t index) {
  const int64_t *size = call->outputs[0].shape, head = index / size[POSITION];
  return (query){call, head / size[HEAD], head % size[HEAD], index % size[POSITION]};
}

static void advance(query *q) {
  if (++q->position < q->call->outputs[0].shape[POSITION]) return;
  q->position = 0;
  q->head++;
}

static int64_t block_count(const attention_state *s) {
  return ceil_div(s->keys, KEY_BLOCK);
}

static int64_t sharing_queries(const step_call *call) {
  const int64_t *size = call->outputs[0].shape;
  return size[HEAD] / call->inputs[ATTENTION_KEY].shape[HEAD] * size[POSITION];
}

/* The step's scratch has the sums of each query and block, and then their softmaxes. */
static partial_softmax *softmaxes_of(const step_call *call) {
  const attention_state *s = call->state;
  return (partial_softmax *)((float *)call->scratch +
                             tensor_count(&call->outputs[0]) * block_count(s));
}

static attention_rows rows_of(const query *q, int operand, int64_t first) {
  const attention_state *s = q->call->state;
  return (attention_rows){attention_row(q->call, operand, q->batch, q->head, first),
                          s->operands[operand].strides[POSITION],
                          .size = operand == ATTENTION_KEY ? s->depth : s->features};
}

/* Has the passes of `queries` queries over `rows` fetch a block of `next` between them. */
static void plan_prefetch(attention_rows *rows, const attention_rows *next, int64_t queries) {
  rows->prefetch = (const char *)next->data;
  if (next->stride != next->size) return;
  rows->prefetch_lines = ceil_div(4 * next->size * (int64_t)sizeof(float), CACHE_LINE * queries);
}

static void next_pass(attention_rows *rows) {
  rows->prefetch += KEY_BLOCK / 4 * CACHE_LINE * rows->prefetch_lines;
}

static void run_item(const step_call *call, int64_t item, int thread) {
  const attention_state *s = call->state;
  const attention_kernels *kernels = cpu_kernels_of(call->step->device)->attention;
  const int64_t blocks = block_count(s), queries = sharing_queries(call);
  const int64_t block = item % blocks, first = block * KEY_BLOCK, index = item / blocks * queries;
  const query leader = query_at(call, index);
  attention_rows keys = rows_of(&leader, ATTENTION_KEY, first), following = keys;
  attention_rows values = rows_of(&leader, ATTENTION_VALUE, first);
  if (block + 1 < blocks) {
    following.data += KEY_BLOCK * keys.stride;
  } else if (item + 1 < s->items) {
    query next = query_at(call, index + queries);
    following = rows_of(&next, ATTENTION_KEY, 0);
  }
  plan_prefetch(&keys, &values, queries);
  plan_prefetch(&values, &following, queries);

  float(*scores)[KEY_BLOCK] = step_thread_scratch(call, thread);
  partial_softmax *softmaxes = softmaxes_of(call);
  query q = leader;
  for (int64_t i = 0; i < queries; i++, advance(&q), next_pass(&keys)) {
    keys.count = clamp_i64(attention_visible_keys(call, q.position) - first, 0, KEY_BLOCK);
    kernels->dots(attention_row(call, ATTENTION_QUERY, q.batch, q.head, q.position), &keys,
                  scores[i]);
  }
  q = leader;
  for (int64_t i = 0; i < queries; i++, advance(&q), next_pass(&values)) {
    int64_t result = (index + i) * blocks + block;
    values.count = clamp_i64(attention_visible_keys(call, q.position) - first, 0, KEY_BLOCK);
    softmaxes[result] = weigh(&q, first, values.count, scores[i]);
    kernels->mix(scores[i], &values, (float *)call->scratch + result * s->features);
  }
}

static void run_items(void *context, int64_t begin, int64_t end, int thread) {
  for (int64_t item = begin; item < end; item++) run_item(context, item, thread);
}

/* Mixes the blocks' results a span at a time, and adds the spans up in `totals`. */
static void mix_spans(const attention_kernels *kernels, const float *weights,
                      const attention_rows *results, double *totals, float *row) {
  for (int64_t k = 0; k < results->size; k++) totals[k] = 0;
  for (int64_t first = 0; first < results->count; first += SPAN_BLOCKS) {
    attention_rows span = *results;
    span.data += first * span.stride;
    span.count = min_i64(SPAN_BLOCKS, results->count - first);
    kernels->mix(weights + first, &span, row);
    for (int64_t k = 0; k < span.size; k++) totals[k] += row[k];
  }
  for (int64_t k = 0; k < results->size; k++) row[k] = (float)totals[k];
}

/* A thread's scratch for joining starts with the blocks' weights, in whole vectors. */
static int64_t weight_floats(const attention_state *s) {
  return round_up(block_count(s), KEY_BLOCK) + KEY_BLOCK;
}

/* The blocks' results are values, and their largest scores are scores. A sink is one more. */
static void join_query(const step_call *call, int64_t index, void *scratch) {
  const attention_state *s = call->state;
  const attention_kernels *kernels = cpu_kernels_of(call->step->device)->attention;
  const int64_t blocks = block_count(s);
  const partial_softmax *softmaxes = softmaxes_of(call) + index * blocks;
  float *weights = scratch;
  for (int64_t i = 0; i < blocks; i++) weights[i] = softmaxes[i].most;
  const query q = query_at(call, index);
  const float *sink = attention_sink(call, q.head);
  if (sink) weights[blocks] = *sink;
  kernels->weigh(weights, NULL, 1, blocks + (sink != NULL));
  double sum = sink ? weights[blocks] : 0;
  for (int64_t i = 0; i < blocks; i++) sum += weights[i] * softmaxes[i].sum;

  const tensor *out = &call->outputs[0];
  float *row = (float *)out->data + attention_offset(out, q.batch, q.head, q.position);
  if (sum > 0) {
    const float *sums = (const float *)call->scratch + index * blocks * s->features;
    const attention_rows results = {sums, s->features, blocks, s->features};
    if (blocks <= SPAN_BLOCKS) {
      kernels->mix(weights, &results, row);
    } else {
      mix_spans(kernels, weights, &results, (double *)scratch + weight_floats(s) / 2, row);
    }
    kernels->scale(row, 1 / (float)sum, s->features, row);
    return;
  }
  for (int64_t k = 0; k < s->features; k++) row[k] = attention_undefined_result(call, sum == 0);
}

static void join_queries(void *context, int64_t begin, int64_t end, int thread) {
  const step_call *call = context;
  for (int64_t i = begin; i < end; i++) join_query(call, i, step_thread_scratch(call, thread));
}

static void finish(step_call *call) {
  const attention_state *s = call->state;
  double cycles = 200 + (double)(block_count(s) * s->features) / 4;
  cpu_for_ranges(call, tensor_span(&call->outputs[0], 0, FEATURE), cycles, join_queries, call);
}

void attention_bind_rows(step_call *call) {
  attention_state *s = call->state;
  const int64_t *size = call->outputs[0].shape, blocks = block_count(s);
  s->run_items = run_items;
  s->finish = finish;
  s->items = size[BATCH] * call->inputs[ATTENTION_KEY].shape[HEAD] * blocks;
  s->item_cycles = (double)(min_i64(s->keys, KEY_BLOCK) * (s->depth + s->features));
  call->scratch_bytes = (uint64_t)(tensor_span(&call->outputs[0], 0, FEATURE) * blocks) *
                        ((uint64_t)s->features * sizeof(float) + sizeof(partial_softmax));
  call->thread_scratch_bytes =
      (uint64_t)max_i64(sharing_queries(call) * KEY_BLOCK, weight_floats(s) + 2 * s->features) *
      sizeof(float);
}
