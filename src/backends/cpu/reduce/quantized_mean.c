/* A mean over the pixels of each channel of a quantised tensor. */
#include <string.h>

#include "backends/cpu/common/families.h"
#include "backends/cpu/elementwise/affine.h"
#include "backends/cpu/parallel/tasks.h"
#include "backends/cpu/reduce/combine.h"
#include "base/integer.h"
#include "graph/ops/reduction.h"

/* A cache line of channels, for as many rows as stay in the first-level cache. */
enum { MEAN_COLUMNS = 64, MEAN_ROWS = 128 };

static axis_split mean_shape(const step_call *call) {
  tensor rest = call->inputs[0];
  return split_take_last(&rest, ((const reduce_options *)call->options)->axes);
}

/* `total` is a sum of flipped bytes. */
static float mean_of(int64_t total, int64_t count, const affine *a) {
  return (float)((double)(total - count * (a->zero + a->flip)) * a->scale / (double)count);
}

/* Sums flipped bytes eight at a time, in four lanes of 16 bits whose total fits one. */
static int64_t sum_row(const uint8_t *x, int64_t count, uint8_t flip) {
  enum { WORD = 8, LONGEST_RUN = 256 };
  const uint64_t flips = flip * 0x0101010101010101U, even = 0x00FF00FF00FF00FFU;
  int64_t total = 0, i = 0;
  while (i + WORD <= count) {
    uint64_t lanes = 0, word;
    for (const int64_t end = min_i64(count, i + LONGEST_RUN); i + WORD <= end; i += WORD) {
      memcpy(&word, x + i, WORD);
      word ^= flips;
      lanes += (word & even) + (word >> 8 & even);
    }
    total += (int64_t)(lanes * 0x0001000100010001U >> 48);
  }
  for (; i < count; i++) total += x[i] ^ flip;
  return total;
}

static void average_rows(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const step_call *call = context;
  const affine a = *(const affine *)call->step->compiled;
  const int64_t count = mean_shape(call).count;
  const uint8_t *x = call->inputs[0].data;
  float *out = call->outputs[0].data;
  for (int64_t row = begin; row < end; row++) {
    out[row] = mean_of(sum_row(x + row * count, count, a.flip), count, &a);
  }
}

static void average_strips(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const step_call *call = context;
  const affine *a = call->step->compiled;
  const axis_split s = mean_shape(call);
  const int64_t strips = ceil_div(s.inner, MEAN_COLUMNS);
  for (int64_t strip = begin; strip < end; strip++) {
    const int64_t outer = strip / strips, column = strip % strips * MEAN_COLUMNS;
    int32_t sums[MEAN_COLUMNS];
    int64_t totals[MEAN_COLUMNS] = {0};
    row_transfer t = {NULL, sums, 0, min_i64(MEAN_COLUMNS, s.inner - column), s.inner};
    for (int64_t row = 0; row < s.count; row += MEAN_ROWS) {
      t.from = (const uint8_t *)call->inputs[0].data + (outer * s.count + row) * s.inner + column;
      t.rows = min_i64(MEAN_ROWS, s.count - row);
      cpu_kernels_of(call->step->device)->bytes->column_sums(&t, a->flip);
      for (int64_t i = 0; i < t.columns; i++) totals[i] += sums[i];
    }
    float *out = (float *)call->outputs[0].data + outer * s.inner + column;
    for (int64_t i = 0; i < t.columns; i++) out[i] = mean_of(totals[i], s.count, a);
  }
}

static weft_status run_mean(step_call *call) {
  const axis_split s = mean_shape(call);
  if (s.inner == 1) {
    cpu_for_ranges(call, s.outer, 10 + (double)s.count / 4, average_rows, call);
    return WEFT_OK;
  }
  cpu_for_ranges(call, s.outer * ceil_div(s.inner, MEAN_COLUMNS), 200 + 6 * (double)s.count,
                 average_strips, call);
  return WEFT_OK;
}

static const step_kind mean_kind = {.name = "quantized mean", .run = run_mean};

static bool are_neighbours(int_list axes, int rank) {
  int64_t least = rank, most = -1;
  for (int i = 0; i < axes.count; i++) {
    least = min_i64(least, axes.items[i]);
    most = max_i64(most, axes.items[i]);
  }
  return most - least + 1 == axes.count;
}

bool cpu_lower_quantized_mean(lowering *l, const node *n) {
  if (n->op != OP_REDUCE_MEAN) return false;
  const value *x = n->inputs.items[0];
  const node *source = value_made_by(x, OP_DEQUANTIZE_LINEAR);
  affine a;
  if (!source || !match_affine(source, &a) ||
      !are_neighbours(((const reduce_options *)n->options)->axes, x->rank)) {
    return false;
  }
  step *s = lowering_add_step(l, &mean_kind, n, 1, 1, sizeof a);
  if (!s) return true;
  *(affine *)s->compiled = a;
  s->inputs[0] = view_dense(l->graph, source->inputs.items[0]);
  s->outputs[0] = view_whole(l->graph, n->outputs.items[0]);
  return true;
}
