/* The scale and zero point with which DynamicQuantizeLinear covers a tensor's range, found among
 * the nodes that they are made of. */
#include <math.h>

#include "backends/cpu/common/families.h"
#include "backends/cpu/elementwise/program.h"
#include "backends/cpu/kernels/combine.h"
#include "backends/cpu/parallel/tasks.h"
#include "base/integer.h"

enum { ZERO_POINT, SCALE, RESULT_COUNT };

/* It includes 0, and both ends are NaN if an element is. */
typedef struct {
  float low, high;
} range;

static range *thread_range(const step_call *call, int thread) {
  return step_thread_scratch(call, thread);
}

static void include(range *r, range more) {
  if (more.low < r->low || isnan(more.low)) r->low = more.low;
  if (more.high > r->high || isnan(more.high)) r->high = more.high;
}

static void measure(void *context, int64_t begin, int64_t end, int thread) {
  enum { CACHED_FLOATS = 4096 };
  const step_call *call = context;
  const struct combine_kernels *kernels = cpu_kernels_of(call->step->device)->combine;
  for (int64_t at = begin; at < end; at += CACHED_FLOATS) {
    const float *x = (const float *)call->inputs->data + at;
    const int64_t count = min_i64(CACHED_FLOATS, end - at);
    include(thread_range(call, thread), (range){kernels->row[COMBINE_MIN](x, count, 0),
                                                kernels->row[COMBINE_MAX](x, count, 0)});
  }
}

static weft_status bind_range(step_call *call) {
  call->thread_scratch_bytes = sizeof(range);
  return WEFT_OK;
}

static weft_status run_range(step_call *call) {
  range r = {0, 0};
  for (int i = 0; i < call->max_threads; i++) *thread_range(call, i) = r;
  cpu_for_ranges(call, tensor_count(call->inputs), 0.25, measure, call);
  for (int i = 0; i < call->max_threads; i++) include(&r, *thread_range(call, i));
  const float scale = r.high == r.low ? 1 : (r.high - r.low) / UINT8_MAX, level = -r.low / scale;
  const tensor *out = call->outputs;
  if (tensor_present(&out[SCALE])) *(float *)out[SCALE].data = scale;
  *(uint8_t *)out[ZERO_POINT].data = level > UINT8_MAX ? UINT8_MAX
                                     : level > 0       ? (uint8_t)rintf(level)
                                                       : 0;
  return WEFT_OK;
}

static const step_kind range_kind = {.name = "dynamic range", .bind = bind_range, .run = run_range};

/* ---- Matching. Any value here may be NULL. ---- */

static const value *operand(const value *v, op_id op, int index) {
  const node *n = value_made_by(v, op);
  return n ? n->inputs.items[index] : NULL;
}

static bool is_number(const value *v, double expected) {
  double x;
  return v && value_scalar(v, &x) && x == expected;
}

static const value *clamped(const value *v, float low, float high) {
  const node *n = value_made_by(v, OP_CLAMP) ? v->producer : value_made_by(v, OP_RELU);
  float bounds[2];
  if (n) program_clamp_bounds(n, &bounds[0], &bounds[1]);
  return n && bounds[0] == low && bounds[1] == high ? n->inputs.items[0] : NULL;
}

/* The tensor whose range `scale` covers, or NULL. `low` is that range's lower end. */
static const value *covered(const value *scale, const value *low) {
  const value *is_flat = operand(scale, OP_WHERE, 0), *ratio = operand(scale, OP_WHERE, 2);
  const value *high = operand(is_flat, OP_EQUAL, 0), *span = operand(ratio, OP_DIV, 0);
  const value *x = operand(clamped(low, -INFINITY, 0), OP_REDUCE_MIN, 0);
  const bool matches =
      x && x->type == WEFT_FLOAT32 && scale->rank == 0 && operand(is_flat, OP_EQUAL, 1) == low &&
      operand(clamped(high, 0, INFINITY), OP_REDUCE_MAX, 0) == x &&
      operand(span, OP_SUB, 0) == high && operand(span, OP_SUB, 1) == low &&
      is_number(operand(scale, OP_WHERE, 1), 1) && is_number(operand(ratio, OP_DIV, 1), UINT8_MAX);
  return matches ? x : NULL;
}

static bool lower_zero_point(lowering *l, const node *n) {
  const value *zero = n->outputs.items[0];
  if (zero->type != WEFT_UINT8) return false;
  const value *level = clamped(operand(n->inputs.items[0], OP_ROUND_EVEN, 0), 0, UINT8_MAX);
  const value *scale = operand(level, OP_DIV, 1);
  const value *x = covered(scale, operand(operand(level, OP_DIV, 0), OP_NEG, 0));
  if (!x) return false;
  const view elements = view_strided(l->graph, x);
  if (!view_is_dense(l->graph, &elements)) return false;
  step *s = lowering_add_step(l, &range_kind, n, 1, RESULT_COUNT, sizeof(const value *));
  if (!s) return true;
  s->inputs[0] = elements;
  s->outputs[ZERO_POINT] = view_whole(l->graph, zero);
  *(const value **)s->compiled = scale;
  return true;
}

/* The zero point's step writes the scale too. It reads only the tensor, so it can run this early.
 */
static bool lower_scale(lowering *l, const value *scale) {
  for (int i = l->steps.count - 1; i >= 0; i--) {
    step *s = l->steps.items[i];
    if (s->kind != &range_kind || *(const value **)s->compiled != scale) continue;
    s->outputs[SCALE] = view_whole(l->graph, scale);
    for (; i + 1 < l->steps.count; i++) l->steps.items[i] = l->steps.items[i + 1];
    l->steps.items[i] = s;
    return true;
  }
  return false;
}

bool cpu_lower_dynamic_range(lowering *l, const node *n) {
  if (n->op == OP_CAST) return lower_zero_point(l, n);
  return n->op == OP_WHERE && n->outputs.items[0]->rank == 0 && lower_scale(l, n->outputs.items[0]);
}
