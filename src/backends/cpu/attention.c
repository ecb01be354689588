/* Attention in tiles. A block of queries meets the keys a block at a time, with a running softmax,
 * so the scores never leave the cache and memory grows only linearly with length. */
#include "backends/cpu/kernels/attention.h"

#include <math.h>
#include <string.h>

#include "backends/cpu/cpu.h"
#include "backends/cpu/families.h"
#include "backends/cpu/product.h"
#include "graph/ops/movement.h"
#include "graph/ops/product.h"

enum { QUERY_BLOCK = 72, KEY_BLOCK = 256, SCORE_PITCH = KEY_BLOCK + 16 };

/* With no more queries than this, as when decoding, keys and values are read where they lie. */
enum { FEW_QUERIES = 4 };

enum { BATCH, HEAD, POSITION, FEATURE };

typedef struct {
  tensor operands[ATTENTION_KEEP + 1]; /* broadcast; their data is the call's */
  weight_layout keys, values;          /* of one head */
  bool packs_keys, packs_values;
  int64_t query_blocks, items, tasks; /* an item is a block of queries of one head */
} attention_state;

/* The start of a thread's scratch. The packed keys and values and the block's sums follow. */
typedef struct {
  _Alignas(MEMORY_ALIGNMENT) float scores[QUERY_BLOCK][SCORE_PITCH];
  float bias[KEY_BLOCK];
  running_softmax softmax[QUERY_BLOCK];
  int64_t packed_head; /* whose keys and values are here, or -1 */
} workspace;

/* One block of queries in progress. */
typedef struct {
  const step_call *call;
  workspace *work;
  int64_t batch, head, first, count;
  const float *queries[QUERY_BLOCK], *weights[QUERY_BLOCK];
  const float *keys, *values;
  float *sums;
} query_block;

static size_t packed_floats(const weight_layout *w, bool packs) {
  return packs ? (size_t)weights_bias_offset(w) : 0;
}

static weft_status bind(step_call *call) {
  attention_state *s = call->state;
  const cpu_kernels *kernels = cpu_kernels_of(call->step->device);
  const int64_t *size = call->outputs[0].shape;
  int64_t keys = call->inputs[ATTENTION_KEY].shape[POSITION];
  int64_t depth = call->inputs[ATTENTION_KEY].shape[FEATURE];
  for (int i = 0; i <= ATTENTION_KEEP; i++) {
    const tensor *t = &call->inputs[i];
    int64_t scores[] = {size[BATCH], size[HEAD], size[POSITION], keys};
    s->operands[i] =
        tensor_present(t) ? tensor_broadcast(t, 4, i >= ATTENTION_BIAS ? scores : t->shape) : *t;
  }
  s->keys = weight_layout_of(kernels, depth, keys, kernels->gemm->vectors);
  s->values = weight_layout_of(kernels, keys, size[FEATURE], 0);
  s->packs_keys = size[POSITION] > FEW_QUERIES ||
                  (depth > 1 && s->operands[ATTENTION_KEY].strides[FEATURE] != 1);
  s->packs_values = size[POSITION] > FEW_QUERIES || size[FEATURE] % kernels->lanes != 0;
  s->query_blocks = ceil_div(size[POSITION], QUERY_BLOCK);
  s->items = size[BATCH] * size[HEAD] * s->query_blocks;
  call->flops = 2.0 * (double)tensor_span(&call->outputs[0], 0, 3) * (double)keys *
                (double)(depth + size[FEATURE]);
  s->tasks =
      cpu_task_count(call, s->items, call->flops / (s->packs_keys ? 32 : 4) / (double)s->items);
  size_t floats = packed_floats(&s->keys, s->packs_keys) +
                  packed_floats(&s->values, s->packs_values) +
                  QUERY_BLOCK * s->values.padded_columns;
  call->thread_scratch_bytes = sizeof(workspace) + floats * sizeof(float);
  return WEFT_OK;
}

static int64_t offset_at(const tensor *t, int64_t batch, int64_t head, int64_t position) {
  return batch * t->strides[BATCH] + head * t->strides[HEAD] + position * t->strides[POSITION];
}

static const float *row_at(const step_call *call, int operand, int64_t batch, int64_t head,
                           int64_t position) {
  const tensor *t = &((const attention_state *)call->state)->operands[operand];
  return (const float *)call->inputs[operand].data + offset_at(t, batch, head, position);
}

static void pack_matrix(const weight_layout *w, const float *data, int64_t depth_stride,
                        int64_t column_stride, float *packed) {
  tensor matrix = weights_matrix(data, w->depth, w->columns, depth_stride, column_stride);
  for (int64_t panel = 0; panel < w->panels; panel++) weights_pack_panel(w, &matrix, panel, packed);
}

/* Finds the head's keys and values, and packs them unless this thread just has. */
static void load_head(query_block *b) {
  const attention_state *s = b->call->state;
  const tensor *key = &s->operands[ATTENTION_KEY], *val = &s->operands[ATTENTION_VALUE];
  int64_t head = b->head / (b->call->outputs[0].shape[HEAD] / key->shape[HEAD]);
  int64_t identity = b->batch * key->shape[HEAD] + head;
  float *keys = (float *)(b->work + 1), *values = keys + packed_floats(&s->keys, s->packs_keys);
  b->keys = row_at(b->call, ATTENTION_KEY, b->batch, head, 0);
  b->values = row_at(b->call, ATTENTION_VALUE, b->batch, head, 0);
  b->sums = values + packed_floats(&s->values, s->packs_values);
  bool fresh = b->work->packed_head != identity;
  b->work->packed_head = identity;
  if (s->packs_keys) {
    if (fresh) pack_matrix(&s->keys, b->keys, key->strides[FEATURE], key->strides[POSITION], keys);
    b->keys = keys;
  }
  if (s->packs_values) {
    if (fresh) pack_matrix(&s->values, b->values, val->strides[POSITION], 1, values);
    b->values = values;
  }
}

static void score(const query_block *b, int64_t first, int64_t count) {
  const attention_state *s = b->call->state;
  const weight_layout *w = &s->keys;
  if (!s->packs_keys) {
    int64_t stride = s->operands[ATTENTION_KEY].strides[POSITION];
    for (int64_t i = 0; i < b->count; i++) {
      cpu_kernels_of(b->call->step->device)
          ->attention->dots(b->queries[i], b->keys + first * stride, stride, w->depth, count,
                            b->work->scores[i]);
    }
    return;
  }
  for (int64_t at = 0, panel = first / w->width; at < count; at += w->width, panel++) {
    int64_t width = weights_panel_width(w, panel);
    gemm_tile tile = {.a = b->queries,
                      .segments = 1,
                      .depth = w->depth,
                      .b = b->keys + weights_panel_offset(w, panel),
                      .b_stride = width,
                      .c = b->work->scores[0] + at,
                      .c_stride = SCORE_PITCH,
                      .columns = width,
                      .low = -INFINITY,
                      .high = INFINITY,
                      .resident = true};
    tile.prefetch = (const char *)(tile.b + w->depth * width);
    tile.prefetch_step = gemm_prefetch_step(w, width, b->count);
    gemm_run_rows(w, &tile, b->count);
  }
}

/* The query's bias for these keys as a dense run, or NULL. */
static const float *bias_of(const query_block *b, int64_t query, int64_t first, int64_t count) {
  const tensor *t = &((const attention_state *)b->call->state)->operands[ATTENTION_BIAS];
  if (!tensor_present(t)) return NULL;
  int64_t stride = t->strides[FEATURE];
  const float *bias = row_at(b->call, ATTENTION_BIAS, b->batch, b->head, query) + first * stride;
  if (stride == 1) return bias;
  cpu_kernels_of(b->call->step->device)
      ->map->load(WEFT_FLOAT32, bias, stride, count, b->work->bias);
  return b->work->bias;
}

/* Applies `keep`, and with it the scale. */
static void fill_masked(const query_block *b, int64_t query, int64_t first, int64_t count,
                        float *scores) {
  const tensor *t = &((const attention_state *)b->call->state)->operands[ATTENTION_KEEP];
  const attention_options *o = b->call->options;
  const uint8_t *keep = (const uint8_t *)b->call->inputs[ATTENTION_KEEP].data +
                        offset_at(t, b->batch, b->head, query) + first * t->strides[FEATURE];
  cpu_kernels_of(b->call->step->device)
      ->attention->mask(scores, keep, t->strides[FEATURE], (float)o->scale, (float)o->fill, count);
}

static int64_t visible_keys(const step_call *call, int64_t query) {
  const attention_options *o = call->options;
  int64_t keys = ((const attention_state *)call->state)->keys.columns;
  return o->causal
             ? clamp_i64(clamp_i64(o->causal_offset, -MAX_ELEMENTS, keys) + query + 1, 0, keys)
             : keys;
}

static void weigh(const query_block *b, int64_t first, int64_t count) {
  const attention_state *s = b->call->state;
  const attention_kernels *kernels = cpu_kernels_of(b->call->step->device)->attention;
  bool masked = tensor_present(&s->operands[ATTENTION_KEEP]);
  float scale = masked ? 1 : (float)((const attention_options *)b->call->options)->scale;
  for (int64_t i = 0; i < b->count; i++) {
    int64_t query = b->first + i, seen = clamp_i64(visible_keys(b->call, query) - first, 0, count);
    float *scores = b->work->scores[i], *sums = b->sums + i * s->values.padded_columns;
    if (masked) fill_masked(b, query, first, seen, scores);
    const float *bias = bias_of(b, query, first, seen);
    float factor = kernels->weigh(scores, bias, scale, seen, &b->work->softmax[i]);
    if (seen < count) memset(scores + seen, 0, (size_t)(count - seen) * sizeof(float));
    if (factor != 1) kernels->scale(sums, factor, s->values.columns, sums);
  }
}

static void add_values(const query_block *b, int64_t first, int64_t count) {
  const attention_state *s = b->call->state;
  const weight_layout *w = &s->values;
  for (int64_t panel = 0; panel < w->panels; panel++) {
    int64_t width = weights_panel_width(w, panel);
    int64_t stride = s->packs_values ? width : s->operands[ATTENTION_VALUE].strides[POSITION];
    const float *values =
        b->values + (s->packs_values ? weights_panel_offset(w, panel) : panel * w->width);
    gemm_tile tile = {.a = b->weights,
                      .segments = 1,
                      .depth = count,
                      .b = values + first * stride,
                      .b_stride = stride,
                      .c = b->sums + panel * w->width,
                      .c_stride = w->padded_columns,
                      .columns = width,
                      .accumulate = first > 0,
                      .low = -INFINITY,
                      .high = INFINITY,
                      .resident = true};
    tile.prefetch = (const char *)(tile.b + count * stride);
    tile.prefetch_step = s->packs_values ? gemm_prefetch_step(w, width, b->count) : 0;
    gemm_run_rows(w, &tile, b->count);
  }
}

static void write_rows(const query_block *b) {
  const attention_state *s = b->call->state;
  const tensor *out = &b->call->outputs[0];
  const attention_options *o = b->call->options;
  for (int64_t i = 0; i < b->count; i++) {
    float *row = (float *)out->data + offset_at(out, b->batch, b->head, b->first + i);
    float sum = b->work->softmax[i].sum;
    if (sum > 0) {
      cpu_kernels_of(b->call->step->device)
          ->attention->scale(b->sums + i * s->values.padded_columns, 1 / sum, s->values.columns,
                             row);
      continue;
    }
    float undefined = o->zero_nan || s->keys.columns == 0 ? 0 : NAN;
    for (int64_t k = 0; k < s->values.columns; k++) row[k] = undefined;
  }
}

static void run_item(const step_call *call, int64_t item, workspace *work) {
  const attention_state *s = call->state;
  const int64_t *size = call->outputs[0].shape, head = item / s->query_blocks;
  query_block b = {call, work, head / size[HEAD], head % size[HEAD],
                   item % s->query_blocks * QUERY_BLOCK};
  b.count = min_i64(QUERY_BLOCK, size[POSITION] - b.first);
  for (int64_t i = 0; i < b.count; i++) {
    b.queries[i] = row_at(call, ATTENTION_QUERY, b.batch, b.head, b.first + i);
    b.weights[i] = work->scores[i];
    work->softmax[i] = (running_softmax){-INFINITY, 0};
  }
  load_head(&b);
  int64_t keys = visible_keys(call, b.first + b.count - 1);
  for (int64_t first = 0; first < keys; first += KEY_BLOCK) {
    int64_t count = min_i64(KEY_BLOCK, keys - first);
    score(&b, first, count);
    weigh(&b, first, count);
    add_values(&b, first, count);
  }
  write_rows(&b);
}

static void run_task(void *context, int64_t task, int thread) {
  const step_call *call = context;
  const attention_state *s = call->state;
  workspace *work = step_thread_scratch(call, thread);
  work->packed_head = -1;
  for (int64_t item = cpu_task_start(s->items, s->tasks, task);
       item < cpu_task_start(s->items, s->tasks, task + 1); item++) {
    run_item(call, item, work);
  }
}

static weft_status run(step_call *call) {
  team_run(call->threads, ((const attention_state *)call->state)->tasks, run_task, call);
  return WEFT_OK;
}

static const step_kind attention_kind = {
    .name = "attention", .state_size = sizeof(attention_state), .bind = bind, .run = run};

/* The attention whose heads transpose `n` puts back together, if nothing else uses it. */
static const node *attention_behind(const node *n) {
  if (n->op != OP_TRANSPOSE) return NULL;
  const value *v = n->inputs.items[0];
  const node *attention = value_made_by(v, OP_ATTENTION);
  const transpose_options *o = n->options;
  return attention && v->uses == 1 && o->permutation.items[FEATURE] == FEATURE ? attention : NULL;
}

bool cpu_lower_attention(lowering *l, const node *n) {
  graph *g = l->graph;
  const node *attention = n->op == OP_ATTENTION ? n : attention_behind(n);
  if (!attention || n->outputs.items[0]->type != WEFT_FLOAT32) return false;
  value *const *inputs = attention->inputs.items;
  if (inputs[ATTENTION_KEEP] && type_bits(inputs[ATTENTION_KEEP]->type) != 8) return false;
  step *s = lowering_add_step(l, &attention_kind, attention, ATTENTION_KEEP + 1, 1, 0);
  if (!s) return true;
  for (int i = 0; i <= ATTENTION_KEEP; i++) {
    bool rows = i == ATTENTION_QUERY || i == ATTENTION_VALUE;
    s->inputs[i] = (rows ? view_of_rows : view_strided)(g, inputs[i]);
  }
  s->outputs[0] = view_whole(g, n->outputs.items[0]);
  if (n == attention) return true;
  dim inverse[4];
  for (int axis = 0; axis < 4; axis++) {
    inverse[((const transpose_options *)n->options)->permutation.items[axis]] = axis;
  }
  view_transpose(&s->outputs[0], (int_list){4, inverse});
  return true;
}
