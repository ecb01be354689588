/* softmax, the normalisations and reduceLogSumExp in float64. If their axes are not the last, the
 * input is copied to rows and back. */
#include "backends/cpu/common/families.h"
#include "backends/cpu/kernels/float64.h"
#include "backends/cpu/kernels/typed_combine.h"
#include "backends/cpu/parallel/copy.h"
#include "backends/cpu/parallel/tasks.h"
#include "backends/cpu/reduce/combine.h"
#include "graph/ops/movement.h"
#include "graph/ops/normalization.h"
#include "graph/ops/reduction.h"
#include "reference/access.h"

enum { ROWS_AT_ONCE = 4 };

typedef struct {
  const step_call *call;
  const double *x;
  double *out;
  int64_t count;
} row_job;

static void exponentiate_rows(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const row_job *j = context;
  const cpu_kernels *k = cpu_kernels_of(j->call->step->device);
  for (int64_t first = begin; first < end; first += ROWS_AT_ONCE) {
    const int64_t rows = min_i64(ROWS_AT_ONCE, end - first);
    double largest[ROWS_AT_ONCE];
    k->typed_combine->combine(&(typed_combination){COMBINE_MAX, WEFT_FLOAT64,
                                                   j->x + first * j->count, largest, rows, j->count,
                                                   j->count, 1, 1});
    for (int64_t i = 0, at = first * j->count; i < rows; i++, at += j->count) {
      if (j->call->step->node->op == OP_SOFTMAX) {
        k->float64->softmax(j->x + at, j->out + at, j->count, largest[i]);
        continue;
      }
      const double sum = k->float64->softmax(j->x + at, NULL, j->count, largest[i]);
      j->out[first + i] = isfinite(largest[i]) ? largest[i] + log(sum) : largest[i];
    }
  }
}

static void normalize_rows(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const row_job *j = context;
  const tensor *in = j->call->inputs;
  const float64_normalization how = {tensor_present(&in[1]) ? in[1].data : NULL,
                                     tensor_present(&in[2]) ? in[2].data : NULL,
                                     ((const layer_norm_options *)j->call->options)->epsilon,
                                     j->call->step->node->op == OP_LAYER_NORMALIZATION};
  for (int64_t at = begin * j->count; at < end * j->count; at += j->count) {
    cpu_kernels_of(j->call->step->device)
        ->float64->normalize(j->x + at, j->out + at, j->count, &how);
  }
}

static int_list axes_of(const step_call *call) {
  const op_id op = call->step->node->op;
  if (op == OP_SOFTMAX) return (int_list){1, &((const axis_options *)call->options)->axis};
  return op == OP_REDUCE_LOG_SUM_EXP ? ((const reduce_options *)call->options)->axes
                                     : ((const layer_norm_options *)call->options)->axes;
}

static weft_status bind_rows(step_call *call) {
  const tensor moved = axes_last(call->inputs, axes_of(call));
  call->scratch_bytes = tensor_is_dense(&moved) ? 0 : tensor_bytes(&moved);
  return WEFT_OK;
}

static weft_status run_rows(step_call *call) {
  const op_id op = call->step->node->op;
  const int_list axes = axes_of(call);
  tensor moved = axes_last(call->inputs, axes);
  const int kept = moved.rank - axes.count;
  const tensor rows = tensor_dense(WEFT_FLOAT64, moved.rank, moved.shape, call->scratch);
  const bool copies = call->scratch_bytes > 0, reduces = op == OP_REDUCE_LOG_SUM_EXP;
  row_job j = {call, copies ? rows.data : moved.data,
               copies && !reduces ? rows.data : call->outputs->data,
               tensor_span(&moved, kept, moved.rank)};
  if (j.count == 0) j.x = j.out; /* an empty input may have no address */
  if (copies) cpu_copy(call, &rows, &moved);
  cpu_for_ranges(call, tensor_span(&moved, 0, kept), 60 + 3 * (double)j.count,
                 reduces || op == OP_SOFTMAX ? exponentiate_rows : normalize_rows, &j);
  moved.data = call->outputs->data;
  if (copies && !reduces) cpu_copy(call, &moved, &rows);
  return WEFT_OK;
}

static const step_kind rows_kind = {.name = "float64 rows", .bind = bind_rows, .run = run_rows};

bool cpu_lower_float64_rows(lowering *l, const node *n) {
  const bool claimed = n->op == OP_SOFTMAX || n->op == OP_LAYER_NORMALIZATION ||
                       n->op == OP_RMS_NORMALIZATION || n->op == OP_REDUCE_LOG_SUM_EXP;
  if (!claimed || n->inputs.items[0]->type != WEFT_FLOAT64) return false;
  lowering_add_dense_step(l, &rows_kind, n, 0);
  return true;
}
