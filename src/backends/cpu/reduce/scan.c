/* Cumulative sums, products and logSumExps. Integers below 32 bits are worked on as a wider copy.
 */
#include "backends/cpu/common/families.h"
#include "backends/cpu/elementwise/cast.h"
#include "backends/cpu/kernels/typed_combine.h"
#include "backends/cpu/reduce/lines.h"
#include "graph/ops/reduction.h"
#include "reference/access.h"

/* The elements that lines are read from and written to. An exclusive scan is an inclusive one that
 * is written one place further on, and leaves out the last element. */
typedef struct {
  const char *x;
  char *out;
  int64_t count, stride, gap; /* along a line, and between lines */
  int64_t lines;
} scan;

static double log_add_exp(double a, double b) {
  if (a == b) return a + M_LN2; /* equal infinities have no difference to take */
  return a > b ? a + log1p(exp(b - a)) : b + log1p(exp(a - b));
}

#define ADD(a, b) ((a) + (b))
#define MULTIPLY(a, b) ((a) * (b))

/* Each step waits for the one before, so three lines go side by side. Past the last, the first of
 * them is done again. */
#define SCAN(name, type, running, start, operation)                                   \
  static void name(const scan *s) {                                                   \
    for (int64_t line = 0; line < s->lines; line += 3) {                              \
      const type *x = (const type *)s->x + line * s->gap;                             \
      const int64_t second = line + 1 < s->lines ? s->gap : 0;                        \
      const int64_t third = line + 2 < s->lines ? 2 * s->gap : 0, stride = s->stride; \
      __typeof__(type) *out = (type *)s->out + line * s->gap;                         \
      running a = start, b = start, c = start;                                        \
      for (int64_t at = 0, end = s->count * stride; at != end; at += stride) {        \
        a = operation(a, x[at]);                                                      \
        b = operation(b, x[at + second]);                                             \
        c = operation(c, x[at + third]);                                              \
        out[at] = (type)a;                                                            \
        out[at + second] = (type)b;                                                   \
        out[at + third] = (type)c;                                                    \
      }                                                                               \
    }                                                                                 \
  }
SCAN(sum_32, uint32_t, uint32_t, 0, ADD)
SCAN(sum_64, uint64_t, uint64_t, 0, ADD)
SCAN(sum_single, float, double, 0, ADD)
SCAN(sum_double, double, double, 0, ADD)
SCAN(product_32, uint32_t, uint32_t, 1, MULTIPLY)
SCAN(product_64, uint64_t, uint64_t, 1, MULTIPLY)
SCAN(product_single, float, double, 1, MULTIPLY)
SCAN(product_double, double, double, 1, MULTIPLY)
SCAN(logs_single, float, double, -INFINITY, log_add_exp)
SCAN(logs_double, double, double, -INFINITY, log_add_exp)

static void scan_each_line(op_id op, data_type type, const scan *s) {
  static void (*const functions[][4])(const scan *) = {
      {sum_32, sum_64, sum_single, sum_double},
      {product_32, product_64, product_single, product_double},
      {NULL, NULL, logs_single, logs_double}};
  const int operation = op == OP_CUMULATIVE_SUM ? 0 : op == OP_CUMULATIVE_PRODUCT ? 1 : 2;
  functions[operation][2 * type_is_float(type) + (type_bits(type) == 64)](s);
}

static void sum_float_columns(const cpu_kernels *k, const scan *s) {
  const float *x = (const float *)s->x;
  float *out = (float *)s->out, carries[MOST_LINES];
  memset(carries, 0, sizeof *carries * (size_t)round_up(s->lines, k->lanes));
  memcpy(out, x, sizeof *x * (size_t)s->lines);
  for (int64_t i = 1; i < s->count; i++) {
    k->combine->add_rows(out + (i - 1) * s->stride, x + i * s->stride, carries, out + i * s->stride,
                         s->lines);
  }
}

static void multiply_float_columns(const scan *s) {
  double products[MOST_LINES];
  for (int64_t line = 0; line < s->lines; line++) products[line] = 1;
  for (int64_t at = 0; at != s->count * s->stride; at += s->stride) {
    for (int64_t line = 0; line < s->lines; line++) {
      products[line] *= ((const float *)s->x)[at + line];
      ((float *)s->out)[at + line] = (float)products[line];
    }
  }
}

static void combine_columns(const cpu_kernels *k, combine_kind kind, data_type type,
                            const scan *s) {
  const int64_t row_bytes = s->stride * (type_bits(type) / 8);
  typed_combination f = {kind, type, .repeats = 1, .count = 1, .width = s->lines};
  for (int64_t i = 0; i < s->count; i++) {
    f.start = f.out;
    f.x = s->x + i * row_bytes;
    f.out = s->out + i * row_bytes;
    k->typed_combine->combine(&f);
  }
}

/* With fewer columns than this, a kernel's call for each row costs more than it saves. */
enum { LEAST_COLUMNS = 24 };

static void scan_lines(const line_job *job, line_group lines) {
  const cumulative_sum_options *o = job->call->options;
  const cpu_kernels *k = cpu_kernels_of(job->call->step->device);
  const op_id op = job->call->step->node->op;
  const axis_split shape = job->shape;
  const int64_t size = type_bits(job->type) / 8;
  const int64_t start = (lines.start + (o->reversed ? (shape.count - 1) * shape.inner : 0)) * size;
  scan s = {(const char *)job->x + start,
            (char *)job->out + start,
            shape.count - o->exclusive,
            o->reversed ? -shape.inner : shape.inner,
            lines.gap,
            lines.count};
  const bool sums = op == OP_CUMULATIVE_SUM, in_logs = op == OP_CUMULATIVE_LOG_SUM_EXP;
  for (int64_t line = 0; o->exclusive && line < s.lines; line++) {
    element_set_real(job->type, s.out, line * s.gap, in_logs ? -INFINITY : (double)!sums);
  }
  if (s.count == 0) return;
  if (o->exclusive) s.out += s.stride * size;
  if (shape.inner < LEAST_COLUMNS || in_logs) {
    scan_each_line(op, job->type, &s);
  } else if (job->type != WEFT_FLOAT32) {
    combine_columns(k, sums ? COMBINE_SUM : COMBINE_PRODUCT, job->type, &s);
  } else if (sums) {
    sum_float_columns(k, &s);
  } else {
    multiply_float_columns(&s);
  }
}

static weft_status bind_scan(step_call *call) {
  if (type_bits(call->inputs->type) >= 32) return WEFT_OK;
  call->scratch_bytes = 2 * type_bytes(WEFT_INT32, tensor_count(call->inputs));
  return typed_map_bind(call);
}

static weft_status run_scan(step_call *call) {
  const int axis = (int)((const cumulative_sum_options *)call->options)->axis;
  tensor in = call->inputs[0], out = call->outputs[0];
  const bool widens = type_bits(in.type) < 32;
  if (widens) {
    in = out = tensor_dense(WEFT_INT32, in.rank, call->inputs->shape, call->scratch);
    out.data = (int32_t *)in.data + tensor_count(&in);
    cpu_cast(call, &in, call->inputs);
  }
  line_job job = {call, split_at(&in, axis, axis + 1), in.type, in.data, out.data, scan_lines};
  cpu_for_lines(&job, call->step->node->op == OP_CUMULATIVE_LOG_SUM_EXP ? 50 : 1.5);
  if (widens) cpu_cast(call, call->outputs, &out);
  return WEFT_OK;
}

static const step_kind scan_kind = {.name = "scan", .bind = bind_scan, .run = run_scan};

bool cpu_lower_scan(lowering *l, const node *n) {
  const bool claimed = n->op == OP_CUMULATIVE_SUM || n->op == OP_CUMULATIVE_PRODUCT ||
                       n->op == OP_CUMULATIVE_LOG_SUM_EXP;
  if (!claimed || type_is_half(n->inputs.items[0]->type)) return false;
  lowering_add_dense_step(l, &scan_kind, n, 0);
  return true;
}
