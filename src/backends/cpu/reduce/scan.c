/* argMin, argMax and cumulativeSum. Integers are worked on as a copy in 64 bits. */
#include <inttypes.h>

#include "backends/cpu/common/families.h"
#include "backends/cpu/elementwise/cast.h"
#include "backends/cpu/parallel/tasks.h"
#include "backends/cpu/reduce/combine.h"
#include "graph/ops/reduction.h"
#include "reference/access.h"

enum { STRIP = 256 };

/* Up to STRIP neighbouring lines along the axis. */
typedef struct {
  int64_t start, width;
  int64_t line; /* the first one's number */
} strip;

typedef struct scan {
  const step_call *call;
  const struct combine_kernels *kernels;
  axis_split shape;
  void *x, *out;
  void (*function)(const struct scan *s, strip lines);
} scan;

static void find_floats(const scan *s, strip lines) {
  bool last = ((const arg_options *)s->call->options)->select_last;
  combine_kind kind = s->call->step->node->op == OP_ARG_MAX ? COMBINE_MAX : COMBINE_MIN;
  const float *x = (const float *)s->x + lines.start;
  int64_t *out = (int64_t *)s->out + lines.line, count = s->shape.count, stride = s->shape.inner;
  if (stride == 1) {
    *out = s->kernels->find_in_row(x, count, s->kernels->row[kind](x, count, 0), last);
    return;
  }
  float extremes[STRIP];
  int32_t rows[STRIP];
  s->kernels->columns[kind](&(column_combination){
      x, NULL, extremes, lines.width, {1, 1, count}, {0, 0, stride}, .repeats = 1, .factor = 1});
  s->kernels->find_in_columns(x, (int32_t)count, stride, lines.width, extremes, last, rows);
  for (int64_t i = 0; i < lines.width; i++) out[i] = rows[i];
}

static void find_integers(const scan *s, strip lines) {
  bool last = ((const arg_options *)s->call->options)->select_last;
  bool upwards = s->call->step->node->op == OP_ARG_MAX;
  data_type type = s->call->inputs[0].type;
  for (int64_t i = 0; i < lines.width; i++) {
    const int64_t *x = (const int64_t *)s->x + lines.start + i;
    int64_t best = *x, place = 0;
    for (int64_t row = 1; row < s->shape.count; row++) {
      int64_t next = x[row * s->shape.inner];
      if (next == best ? !last : int_less(type, best, next) != upwards) continue;
      best = next;
      place = row;
    }
    ((int64_t *)s->out)[lines.line + i] = place;
  }
}

/* Where a cumulative sum starts, and the distance from each element to the next. */
static progression summing_order(const scan *s, strip lines) {
  bool reversed = ((const cumulative_sum_options *)s->call->options)->reversed;
  axis_split shape = s->shape;
  return reversed ? (progression){lines.start + (shape.count - 1) * shape.inner, -shape.inner}
                  : (progression){lines.start, shape.inner};
}

static void sum_floats(const scan *s, strip lines) {
  bool exclusive = ((const cumulative_sum_options *)s->call->options)->exclusive;
  progression order = summing_order(s, lines);
  const float *x = (const float *)s->x + order.offset;
  float *out = (float *)s->out + order.offset;
  if (s->shape.inner == 1) {
    double sum = 0;
    for (int64_t i = 0; i < s->shape.count; i++) {
      double before = sum;
      sum += x[i * order.stride];
      out[i * order.stride] = (float)(exclusive ? before : sum);
    }
    return;
  }
  float carries[STRIP] = {0};
  for (int64_t i = 0; i < lines.width; i++) out[i] = exclusive ? 0 : x[i];
  for (int64_t i = 1; i < s->shape.count; i++) {
    s->kernels->add_rows(out + (i - 1) * order.stride, x + (i - exclusive) * order.stride, carries,
                         out + i * order.stride, lines.width);
  }
}

static void sum_integers(const scan *s, strip lines) {
  bool exclusive = ((const cumulative_sum_options *)s->call->options)->exclusive;
  progression order = summing_order(s, lines);
  for (int64_t line = 0; line < lines.width; line++) {
    for (int64_t i = 0, sum = 0; i < s->shape.count; i++) {
      int64_t at = order.offset + line + i * order.stride, before = sum;
      sum = wrapping_add(sum, ((const int64_t *)s->x)[at]);
      ((int64_t *)s->out)[at] = exclusive ? before : sum;
    }
  }
}

static void scan_strips(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const scan *s = context;
  int64_t inner = s->shape.inner, strips = ceil_div(inner, STRIP);
  for (int64_t i = begin, block = begin / strips, column = begin % strips * STRIP; i < end; i++) {
    s->function(s, (strip){block * s->shape.count * inner + column, min_i64(STRIP, inner - column),
                           block * inner + column});
    column += STRIP;
    if (column < inner) continue;
    column = 0;
    block++;
  }
}

static bool is_sum(const step_call *call) {
  return call->step->node->op == OP_CUMULATIVE_SUM;
}

static axis_split scan_shape(const step_call *call) {
  int axis = (int)(is_sum(call) ? ((const cumulative_sum_options *)call->options)->axis
                                : ((const arg_options *)call->options)->axis);
  return split_at(&call->inputs[0], axis, axis + 1);
}

/* Scratch holds the result in 64 bits, then the input, as far as they are integers. */
static weft_status bind_scan(step_call *call) {
  axis_split shape = scan_shape(call);
  if (!is_sum(call) && (shape.count == 0 || (shape.inner > 1 && shape.count > INT32_MAX))) {
    return error_set(WEFT_TYPE_ERROR, "the axis has %" PRId64 " elements, expected 1 to %d",
                     shape.count, INT32_MAX);
  }
  const tensor *operands[] = {&call->outputs[0], &call->inputs[0]};
  for (int i = 0; i < COUNT_OF(operands); i++) {
    if (type_is_float(operands[i]->type)) continue;
    call->scratch_bytes += (size_t)tensor_count(operands[i]) * sizeof(int64_t);
  }
  return typed_map_bind(call);
}

static weft_status run_scan(step_call *call) {
  const tensor *in = &call->inputs[0], *out = &call->outputs[0];
  scan s = {call,      cpu_kernels_of(call->step->device)->combine, scan_shape(call), in->data,
            out->data, is_sum(call) ? sum_floats : find_floats};
  if (!type_is_float(out->type)) s.out = call->scratch;
  if (!type_is_float(in->type)) {
    s.x = (int64_t *)call->scratch + tensor_count(out);
    s.function = is_sum(call) ? sum_integers : find_integers;
    tensor wide = tensor_dense(WEFT_INT64, in->rank, in->shape, s.x);
    cpu_cast(call, &wide, in);
  }
  cpu_for_ranges(call, s.shape.outer * ceil_div(s.shape.inner, STRIP),
                 30 + (double)(s.shape.count * min_i64(s.shape.inner, STRIP)), scan_strips, &s);
  tensor result = tensor_dense(WEFT_INT64, out->rank, out->shape, s.out);
  if (!type_is_float(out->type)) cpu_cast(call, out, &result);
  return WEFT_OK;
}

static const step_kind scan_kind = {.name = "scan", .bind = bind_scan, .run = run_scan};

bool cpu_lower_scan(lowering *l, const node *n) {
  if (n->op != OP_ARG_MAX && n->op != OP_ARG_MIN && n->op != OP_CUMULATIVE_SUM) return false;
  data_type type = n->inputs.items[0]->type;
  if (type_is_float(type) && type != WEFT_FLOAT32) return false;
  lowering_add_dense_step(l, &scan_kind, n, 0);
  return true;
}
