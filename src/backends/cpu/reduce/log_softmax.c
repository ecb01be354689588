/* The logarithm of a softmax along the last axis, found among the nodes that it is made of. */
#include "backends/cpu/common/families.h"
#include "backends/cpu/kernels/normalize.h"
#include "backends/cpu/parallel/tasks.h"
#include "graph/ops/reduction.h"

static int64_t row_length(const step_call *call) {
  return call->inputs->shape[call->inputs->rank - 1];
}

static void run_rows(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const step_call *call = context;
  const int64_t count = row_length(call);
  cpu_kernels_of(call->step->device)
      ->normalize->log_softmax_rows((const float *)call->inputs->data + begin * count,
                                    (float *)call->outputs->data + begin * count, end - begin,
                                    count);
}

static weft_status run_log_softmax(step_call *call) {
  const int64_t count = row_length(call);
  cpu_for_ranges(call, tensor_count(call->inputs) / count, 60 + 2 * (double)count, run_rows, call);
  return WEFT_OK;
}

static const step_kind log_softmax_kind = {.name = "log softmax", .run = run_log_softmax};

/* The input of the `op` that makes `v`, which may be NULL, if nothing else uses `v`. */
static const value *sole_input(const value *v, op_id op) {
  const node *n = v && v->uses == 1 ? value_made_by(v, op) : NULL;
  if (n && is_reduction(op)) {
    const int_list axes = ((const reduce_options *)n->options)->axes;
    if (v->rank != n->inputs.items[0]->rank || axes.count != 1 || axes.items[0] != v->rank - 1) {
      return NULL;
    }
  }
  return n ? n->inputs.items[0] : NULL;
}

/* shifted - log(reduceSum(exp(shifted))), where shifted is x - reduceMax(x) */
bool cpu_lower_log_softmax(lowering *l, const node *n) {
  if (n->op != OP_SUB || n->outputs.items[0]->type != WEFT_FLOAT32) return false;
  const value *shifted = n->inputs.items[0];
  const node *shift = value_made_by(shifted, OP_SUB);
  if (!shift || shifted->uses != 2) return false;
  const value *x = shift->inputs.items[0];
  const value *powers = sole_input(sole_input(n->inputs.items[1], OP_LOG), OP_REDUCE_SUM);
  if (sole_input(powers, OP_EXP) != shifted ||
      sole_input(shift->inputs.items[1], OP_REDUCE_MAX) != x) {
    return false;
  }
  step *s = lowering_add_step(l, &log_softmax_kind, n, 1, 1, 0);
  if (!s) return true;
  s->inputs[0] = view_dense(l->graph, x);
  s->outputs[0] = view_whole(l->graph, n->outputs.items[0]);
  return true;
}
