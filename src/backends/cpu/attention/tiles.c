/* Attention for many queries, computed transposed: a block of queries is one panel of the GEMM
 * kernels, the keys are the rows that meet it, and the weights are then the panel for the values'
 * features. An item is one block of one head. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "backends/cpu/attention/attention.h"
#include "backends/cpu/attention/masks.h"
#include "backends/cpu/common/prefetch.h"
#include "backends/cpu/kernels/attention.h"
#include "backends/cpu/kernels/score_block.h"
#include "backends/cpu/product/gemm.h"
#include "base/stop.h"

/* The most keys that are summed in float32, whose error grows with their number. */
enum { SPAN_KEYS = 128 * KEY_BLOCK };

/* A score that is so far below a query's largest has a weight of exactly 0. */
enum { NO_WEIGHT_BELOW = 90 };

/* Floats to fetch for each step of a tile's depth; and the most in a head's keys for which the next
 * head's fit the cache too. */
enum { PREFETCH_PER_DEPTH = 3, SHORT_HEAD = 32 * 1024 };

/* The start of a thread's scratch. */
typedef struct {
  _Alignas(MEMORY_ALIGNMENT) float scores[KEY_BLOCK * MAX_BLOCK_QUERIES];
  mask_scratch masks;
  const float *key_rows[KEY_BLOCK];
} fixed_scratch;

typedef struct {
  const step_call *call;
  const cpu_kernels *kernels;
  weight_layout layout; /* of all the queries of a head, which are its columns */
  /* The vectors are shared out evenly, as a narrow block is slow. The first blocks get one more. */
  int64_t block_vectors, wider_blocks;
  int64_t key_pitch;
  fixed_scratch *fixed;
  float *queries;
  float *keys, *values; /* of one head; the values of each block of keys are transposed */
  const float **feature_rows;
  /* The head in progress: each operand's first row, and the output's */
  const void *rows[ATTENTION_KEEP + 1];
  float *output;
  const float *sink; /* or NULL */
  prefetch_queue coming;
  float key_magnitude; /* infinite if a key or a value is not finite; negative until it is needed */
  /* The block in progress */
  int64_t first, count;
  score_block block;
  block_masks masks;
  int64_t spans, span_keys; /* how many have ended, and the keys met since */
  /* If it has several spans of keys: the finished ones' sums and then totals, as rows like the
   * block's, and the largest scores, to which those are relative. */
  double *span_sums;
  float span_most[MAX_BLOCK_QUERIES];
} worker;

/* Lays the worker's arrays out in `scratch`, and gives how many bytes they take. */
static uint64_t start_worker(worker *w, const step_call *call, void *scratch) {
  const attention_state *s = call->state;
  const cpu_kernels *kernels = cpu_kernels_of(call->step->device);
  w->call = call;
  w->kernels = kernels;
  w->layout =
      weight_layout_of(kernels, s->depth, call->outputs[0].shape[POSITION], kernels->gemm->vectors);
  w->block_vectors = w->layout.padded_columns / kernels->lanes / w->layout.panels;
  w->wider_blocks = w->layout.padded_columns / kernels->lanes % w->layout.panels;
  w->key_pitch = round_up(s->depth, kernels->lanes);
  int64_t sums = s->depth * w->layout.width, keys = sums + s->features * w->layout.width;
  int64_t values = keys + s->keys * w->key_pitch;
  int64_t end = values + round_up(s->keys, KEY_BLOCK) * s->features;
  const int64_t span_sums = s->keys > SPAN_KEYS ? (s->features + 1) * w->layout.width : 0;
  if (scratch) {
    w->fixed = scratch;
    w->queries = (float *)(w->fixed + 1);
    w->block.scores = w->fixed->scores;
    w->block.sums = w->queries + sums;
    w->keys = w->queries + keys;
    w->values = w->queries + values;
    w->feature_rows = (const float **)(w->queries + end);
    w->span_sums = (double *)(w->feature_rows + s->features);
  }
  return sizeof(fixed_scratch) + (uint64_t)end * sizeof(float) +
         (uint64_t)s->features * sizeof(float *) + (uint64_t)span_sums * sizeof(double);
}

static const float *row_of(const worker *w, int operand, int64_t position) {
  const tensor *t = &((const attention_state *)w->call->state)->operands[operand];
  return (const float *)w->rows[operand] + position * t->strides[POSITION];
}

static void pack_head(worker *w) {
  const attention_state *s = w->call->state;
  w->key_magnitude = -1;
  const int64_t *key = s->operands[ATTENTION_KEY].strides;
  w->kernels->gemm->pack(w->rows[ATTENTION_KEY], key[POSITION], key[FEATURE], s->keys, s->depth,
                         w->keys, w->key_pitch, w->key_pitch);
  for (int64_t first = 0; first < s->keys; first += KEY_BLOCK) {
    int64_t count = min_i64(KEY_BLOCK, s->keys - first);
    w->kernels->gemm->pack(row_of(w, ATTENTION_VALUE, first), 1,
                           s->operands[ATTENTION_VALUE].strides[POSITION], s->features, count,
                           w->values + first * s->features, round_up(count, w->layout.lanes),
                           KEY_BLOCK);
  }
}

static void pack_queries(const worker *w) {
  const attention_state *s = w->call->state;
  const int64_t width = w->block.width;
  w->kernels->gemm->pack(row_of(w, ATTENTION_QUERY, w->first), 1,
                         s->operands[ATTENTION_QUERY].strides[POSITION], s->depth, w->count,
                         w->queries, width, width);
  w->kernels->attention->scale(w->queries,
                               (float)((const attention_options *)w->call->options)->scale,
                               s->depth * width, w->queries);
}

/* `tile` has the operands. What the other product reads next, at `next`, is fetched meanwhile. */
static void multiply(worker *w, gemm_tile tile, int64_t rows, const float *next) {
  tile.segments = 1;
  tile.c_stride = tile.columns = w->block.width;
  tile.low = -INFINITY;
  tile.high = INFINITY;
  tile.resident = true;
  tile.prefetch = (const char *)next;
  tile.prefetch_step = 6 * sizeof(float);
  int64_t height = gemm_tile_height(&w->layout, tile.columns);
  for (; w->coming.count > 0 && rows >= 2 * height; rows -= height) {
    prefetch_some(&w->coming, PREFETCH_PER_DEPTH * tile.depth);
    gemm_run_one_tile(&w->layout, &tile);
  }
  gemm_run_rows(&w->layout, &tile, rows);
}

/* Adds the block's sums and totals to those of the earlier spans. They start again from 0, or after
 * the last span become the sums of all. */
static void end_span(worker *w, bool is_last) {
  score_block *b = &w->block;
  const bool is_first = w->spans++ == 0;
  w->span_keys = 0;
  for (int64_t query = 0; query < b->width; query++) {
    const bool rescales = !is_first && w->span_most[query] != b->most[query];
    const double factor = rescales ? exp((double)w->span_most[query] - b->most[query]) : 1;
    w->span_most[query] = b->most[query];
    for (int64_t row = 0; row <= b->features; row++) {
      float *part = row < b->features ? &b->sums[row * b->width + query] : &b->total[query];
      double *sum = &w->span_sums[row * b->width + query];
      *sum = is_first ? *part : *sum * factor + *part;
      *part = is_last ? (float)*sum : 0;
    }
  }
}

static void meet_keys(worker *w, key_range keys) {
  if (keys.begin == keys.end) return;
  const attention_state *s = w->call->state;
  const attention_options *o = w->call->options;
  const score_block_kernels *kernels = w->kernels->score_block;
  score_block *b = &w->block;
  const int64_t key = keys.begin, within = key % KEY_BLOCK;
  const int64_t values = (key - within) * s->features + within;
  b->keys = keys.end - key;
  if (w->span_keys + b->keys > SPAN_KEYS) end_span(w, false);
  w->span_keys += b->keys;
  multiply(w,
           (gemm_tile){.a = w->fixed->key_rows,
                       .a_offset = key * w->key_pitch,
                       .depth = s->depth,
                       .b = w->queries,
                       .c = b->scores},
           b->keys, w->values + values);
  if (o->softcap != 0) {
    w->kernels->attention->cap(b->scores, (float)(1 / o->softcap), (float)o->softcap,
                               b->keys * b->width);
  }
  masks_apply(&w->masks, keys, b);
  if (o->causal) kernels->hide_later(b, attention_causal_end(w->call, w->first) - key);
  kernels->weigh(b);
  multiply(w,
           (gemm_tile){.a = w->feature_rows,
                       .a_offset = values,
                       .depth = b->keys,
                       .b = b->scores,
                       .c = b->sums,
                       .accumulate = b->features > 0},
           s->features, w->keys + (key + b->keys) * w->key_pitch);
  b->features = s->features;
}

/* Whether the keys that masks_trim left out at this `level` would change nothing: their weights
 * would be exactly 0, and neither they nor their values would bring a NaN. */
static bool have_no_effect(worker *w, float level) {
  const attention_state *s = w->call->state;
  const score_block_kernels *kernels = w->kernels->score_block;
  const score_block *b = &w->block;
  if (w->key_magnitude < 0) {
    const float of_values =
        kernels->magnitude(w->rows[ATTENTION_VALUE], s->operands[ATTENTION_VALUE].strides[POSITION],
                           s->keys, s->features);
    w->key_magnitude =
        isinf(of_values) ? INFINITY : kernels->magnitude(w->keys, w->key_pitch, s->keys, s->depth);
  }
  /* The factors of 1.01 and 0.99 allow for rounding. */
  double most_score = 1.01 * (double)s->depth * w->key_magnitude *
                      kernels->magnitude(w->queries, b->width, s->depth, b->width);
  if (!(most_score < FLT_MAX)) return false;
  if (w->masks.keep.data && !(w->masks.fill <= most_score)) most_score = w->masks.fill;
  const double ceiling = 0.99 * level + most_score + NO_WEIGHT_BELOW;
  for (int64_t i = 0; i < w->count; i++) {
    if (!(ceiling <= b->most[i])) return false;
  }
  return true;
}

/* Hidden keys wait until the others have shown how large the scores are. They count after all for
 * a query that has no others, unless their mask is -infinity. */
static void meet_all_keys(worker *w, int64_t keys) {
  float level = -INFINITY;
  bool trimmed = false;
  for (int64_t key = 0; key < keys; key += KEY_BLOCK) {
    const key_range all = {key, min_i64(key + KEY_BLOCK, keys)};
    const key_range shown = masks_trim(&w->masks, all, &level);
    trimmed |= shown.end - shown.begin < all.end - all.begin;
    meet_keys(w, shown);
  }
  if (!trimmed || have_no_effect(w, level)) return;
  for (int64_t key = 0; key < keys; key += KEY_BLOCK) {
    const key_range all = {key, min_i64(key + KEY_BLOCK, keys)};
    const key_range shown = masks_trim(&w->masks, all, &level);
    meet_keys(w, (key_range){all.begin, shown.begin});
    meet_keys(w, (key_range){shown.end, all.end});
  }
}

/* Heads are numbered through all batches. A short one queues its output and the next one's rows. */
static void start_head(worker *w, int64_t index) {
  const attention_state *s = w->call->state;
  const tensor *out = &w->call->outputs[0];
  const int64_t heads = out->shape[HEAD], batch = index / heads, head = index % heads;
  for (int i = 0; i <= ATTENTION_KEEP; i++) {
    if (tensor_present(&s->operands[i])) w->rows[i] = attention_row(w->call, i, batch, head, 0);
  }
  w->output = (float *)out->data + attention_offset(out, batch, head, 0);
  w->sink = attention_sink(w->call, head);
  w->coming.count = 0;
  if (max_i64(s->keys, out->shape[POSITION]) * s->depth > SHORT_HEAD) return;
  const bool wraps = head + 1 == heads;
  for (int i = 0; i <= ATTENTION_VALUE && batch + wraps < out->shape[BATCH]; i++) {
    const tensor *t = &s->operands[i];
    if (t->strides[FEATURE] != 1) continue;
    prefetch_add(&w->coming, (prefetch_region){
                                 attention_row(w->call, i, batch + wraps, wraps ? 0 : head + 1, 0),
                                 t->shape[POSITION], t->shape[FEATURE], t->strides[POSITION]});
  }
  prefetch_add(&w->coming, (prefetch_region){w->output, out->shape[POSITION], s->features,
                                             out->strides[POSITION]});
}

static plane mask_of(const worker *w, int operand, data_type type) {
  const tensor *t = &((const attention_state *)w->call->state)->operands[operand];
  if (!tensor_present(t)) return (plane){0};
  const plane mask = {(void *)w->rows[operand], type, t->strides[POSITION], t->strides[FEATURE]};
  return plane_at(mask, w->first, 0);
}

static void run_block(worker *w, int64_t index) {
  const attention_state *s = w->call->state;
  const weight_layout *q = &w->layout;
  score_block *b = &w->block;
  w->first = (index * w->block_vectors + min_i64(index, w->wider_blocks)) * q->lanes;
  b->width = (w->block_vectors + (index < w->wider_blocks)) * q->lanes;
  w->count = min_i64(b->width, q->columns - w->first);
  b->features = 0;
  /* A sink is a first key, whose value is 0. */
  for (int i = 0; i < b->width; i++) {
    b->most[i] = w->sink ? *w->sink : -INFINITY;
    b->total[i] = b->most[i] == -INFINITY ? 0 : 1;
  }
  pack_queries(w);
  w->masks = (block_masks){w->kernels,
                           &w->fixed->masks,
                           (float)((const attention_options *)w->call->options)->fill,
                           mask_of(w, ATTENTION_KEEP, WEFT_BOOL),
                           mask_of(w, ATTENTION_BIAS, WEFT_FLOAT32),
                           w->count};
  w->spans = w->span_keys = 0;
  meet_all_keys(w, attention_visible_keys(w->call, w->first + w->count - 1));
  if (w->spans > 0) end_span(w, true);
  if (b->features == 0) memset(b->sums, 0, (size_t)(s->features * b->width) * sizeof(float));
  b->features = s->features;
  const int64_t stride = w->call->outputs[0].strides[POSITION];
  w->kernels->score_block->finish(b, w->count, attention_undefined_result(w->call, true),
                                  attention_undefined_result(w->call, false),
                                  w->output + w->first * stride, stride);
}

static void run_items(void *context, int64_t begin, int64_t end, int thread) {
  const step_call *call = context;
  const attention_state *s = call->state;
  worker w;
  start_worker(&w, call, step_thread_scratch(call, thread));
  for (int64_t i = 0; i < min_i64(KEY_BLOCK, s->keys); i++) {
    w.fixed->key_rows[i] = w.keys + i * w.key_pitch;
  }
  for (int64_t i = 0; i < s->features; i++) w.feature_rows[i] = w.values + i * KEY_BLOCK;
  const void *packed[2] = {0};
  for (int64_t head = begin / w.layout.panels, index = begin % w.layout.panels; begin < end;
       head++, index = 0) {
    start_head(&w, head);
    if (packed[0] != w.rows[ATTENTION_KEY] || packed[1] != w.rows[ATTENTION_VALUE]) pack_head(&w);
    packed[0] = w.rows[ATTENTION_KEY];
    packed[1] = w.rows[ATTENTION_VALUE];
    for (; index < w.layout.panels && begin < end; index++, begin++) {
      if (stop_requested()) return;
      run_block(&w, index);
    }
  }
}

void attention_bind_tiles(step_call *call) {
  attention_state *s = call->state;
  worker w;
  call->thread_scratch_bytes = start_worker(&w, call, NULL);
  s->run_items = run_items;
  s->looks_for_stop = true;
  s->items = tensor_span(&call->outputs[0], 0, 2) * w.layout.panels;
  s->item_cycles = call->flops / 32 / (double)s->items;
}
