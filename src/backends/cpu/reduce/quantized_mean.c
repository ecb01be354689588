/* A mean over the pixels of each channel of a quantised tensor. */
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
    for (int64_t i = 0; i < t.columns; i++) {
      int64_t total = totals[i] - s.count * (a->zero + a->flip);
      out[i] = (float)((double)total * a->scale / (double)s.count);
    }
  }
}

static weft_status run_mean(step_call *call) {
  const axis_split s = mean_shape(call);
  cpu_for_ranges(call, s.outer * ceil_div(s.inner, MEAN_COLUMNS), 200 + 6 * (double)s.count,
                 average_strips, call);
  return WEFT_OK;
}

static const step_kind mean_kind = {.name = "quantized mean", .run = run_mean};

/* Whether the axes are neighbours, and leave out the last. */
static bool are_inner_neighbours(int_list axes, int rank) {
  int64_t least = rank, most = -1;
  for (int i = 0; i < axes.count; i++) {
    least = min_i64(least, axes.items[i]);
    most = max_i64(most, axes.items[i]);
  }
  return most - least + 1 == axes.count && most < rank - 1;
}

bool cpu_lower_quantized_mean(lowering *l, const node *n) {
  if (n->op != OP_REDUCE_MEAN) return false;
  const value *x = n->inputs.items[0];
  const node *source = value_made_by(x, OP_DEQUANTIZE_LINEAR);
  affine a;
  if (!source || !match_affine(source, &a) ||
      !are_inner_neighbours(((const reduce_options *)n->options)->axes, x->rank)) {
    return false;
  }
  step *s = lowering_add_step(l, &mean_kind, n, 1, 1, sizeof a);
  if (!s) return true;
  *(affine *)s->compiled = a;
  s->inputs[0] = view_dense(l->graph, source->inputs.items[0]);
  s->outputs[0] = view_whole(l->graph, n->outputs.items[0]);
  return true;
}
