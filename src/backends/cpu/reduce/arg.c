/* argMin and argMax: the extreme of each line, and then its place. */
#include <inttypes.h>
#include <math.h>

#include "backends/cpu/common/families.h"
#include "backends/cpu/elementwise/cast.h"
#include "backends/cpu/kernels/typed_combine.h"
#include "backends/cpu/reduce/lines.h"
#include "graph/ops/reduction.h"

/* Columns are read this many rows at a time, which hardware can prefetch. */
enum { ROWS_AT_ONCE = 16 };

static bool wants_last(const line_job *job) {
  return ((const arg_options *)job->call->options)->select_last;
}

static combine_kind kind_of(const line_job *job) {
  return job->call->step->node->op == OP_ARG_MAX ? COMBINE_MAX : COMBINE_MIN;
}

/* Lines whose results follow each other. */
typedef struct {
  const void *x;
  int64_t *out;
  int64_t count, length;
  int64_t stride; /* between a column's elements; 0 if the lines are rows */
} line_set;

static void find_floats(const line_job *job, line_set s) {
  const struct combine_kernels *k = cpu_kernels_of(job->call->step->device)->combine;
  const float *x = s.x;
  if (s.stride == 0) {
    for (int64_t i = 0; i < s.count; i++, x += s.length) {
      s.out[i] = k->find_in_row(x, s.length, k->row[kind_of(job)](x, s.length, 0), wants_last(job));
    }
    return;
  }
  float extremes[MOST_LINES];
  int32_t rows[MOST_LINES];
  k->columns[kind_of(job)](&(column_combination){
      x, NULL, extremes, s.count, {1, 1, s.length}, {0, 0, s.stride}, .repeats = 1, .factor = 1});
  k->find_in_columns(x, (int32_t)s.length, s.stride, s.count, extremes, wants_last(job), rows);
  for (int64_t i = 0; i < s.count; i++) s.out[i] = rows[i];
}

/* Finds each line's wanted element, which is there. A row is left when it is met. Columns are read
 * together, in the order that lets the right match be the last that is met. */
#define PLACES(name, type, matches)                                                             \
  static void name(line_set s, const void *extremes, bool last) {                               \
    const type *x = s.x, *wanted = extremes;                                                    \
    const int64_t move = last == (s.stride == 0) ? -1 : 1, start = move > 0 ? 0 : s.length - 1; \
    for (int64_t line = 0; s.stride == 0 && line < s.count; line++, x += s.length) {            \
      int64_t at = start;                                                                       \
      while (!matches(x[at], wanted[line])) at += move;                                         \
      s.out[line] = at;                                                                         \
    }                                                                                           \
    for (int64_t i = 0, at = start; s.stride && i < s.length; i++, at += move) {                \
      for (int64_t line = 0; line < s.count; line++) {                                          \
        const int64_t hit = -(int64_t)matches(x[at * s.stride + line], wanted[line]);           \
        s.out[line] = (at & hit) | (s.out[line] & ~hit);                                        \
      }                                                                                         \
    }                                                                                           \
  }
#define SAME(x, wanted) ((x) == (wanted))
#define SAME_OR_NAN(x, wanted) (((x) == (wanted)) | isunordered(x, x))
PLACES(places_8, uint8_t, SAME)
PLACES(places_16, uint16_t, SAME)
PLACES(places_32, uint32_t, SAME)
PLACES(places_64, uint64_t, SAME)
PLACES(places_real, double, SAME_OR_NAN)

static void find_others(const line_job *job, line_set s) {
  const struct typed_combine_kernels *k = cpu_kernels_of(job->call->step->device)->typed_combine;
  const int64_t size = type_bits(job->type) / 8;
  _Alignas(double) char extremes[MOST_LINES * sizeof(double)];
  typed_combination f = {kind_of(job), job->type, s.x, extremes, s.count, s.length, s.length, 1, 1};
  if (s.stride == 0) k->combine(&f);
  for (int64_t row = 0; s.stride && row < s.length; row += ROWS_AT_ONCE) {
    k->combine(&(typed_combination){f.kind, f.type, (const char *)s.x + row * s.stride * size,
                                    extremes, 1, 0, min_i64(ROWS_AT_ONCE, s.length - row), s.stride,
                                    s.count, row ? extremes : NULL, true});
  }
  (job->type == WEFT_FLOAT64 ? places_real
   : size == 8               ? places_64
   : size == 4               ? places_32
   : size == 2               ? places_16
                             : places_8)(s, extremes, wants_last(job));
}

static void find_in_lines(const line_job *job, line_group lines) {
  void (*find)(const line_job *, line_set) = job->type == WEFT_FLOAT32 ? find_floats : find_others;
  const int size = type_bits(job->type) / 8;
  const int64_t length = job->shape.count;
  const char *x = (const char *)job->x + lines.start * size;
  int64_t *out = (int64_t *)job->out + lines.first;
  if (job->shape.inner > 1 || length > SHORT_ROW) {
    find(job, (line_set){x, out, lines.count, length, job->shape.inner > 1 ? job->shape.inner : 0});
    return;
  }
  _Alignas(double) char columns[SHORT_ROW_BYTES];
  for (int64_t i = 0, rows; i < lines.count; i += rows) {
    rows = short_rows_to_columns(cpu_kernels_of(job->call->step->device), x + i * length * size,
                                 lines.count - i, length, size, columns);
    find(job, (line_set){columns, out + i, rows, length, rows});
  }
}

static axis_split shape_at_axis(const step_call *call) {
  const int axis = (int)((const arg_options *)call->options)->axis;
  return split_at(call->inputs, axis, axis + 1);
}

/* Scratch holds the result in 64 bits, unless the output has those, and then a copy of bools in
 * which every truth is 1. */
static size_t result_bytes(const step_call *call) {
  return type_bits(call->outputs->type) == 64 ? 0
                                              : type_bytes(WEFT_INT64, tensor_count(call->outputs));
}

static weft_status bind_arg(step_call *call) {
  const axis_split shape = shape_at_axis(call);
  if (shape.count == 0 || (shape.inner > 1 && shape.count > INT32_MAX)) {
    return error_set(WEFT_TYPE_ERROR, "the axis has %" PRId64 " elements, expected 1 to %d",
                     shape.count, INT32_MAX);
  }
  call->scratch_bytes =
      result_bytes(call) + (call->inputs->type == WEFT_BOOL ? tensor_bytes(call->inputs) : 0);
  return call->scratch_bytes ? typed_map_bind(call) : WEFT_OK;
}

static weft_status run_arg(step_call *call) {
  const tensor *in = call->inputs, *out = call->outputs;
  line_job job = {call,
                  shape_at_axis(call),
                  in->type,
                  in->data,
                  result_bytes(call) ? call->scratch : out->data,
                  find_in_lines};
  if (in->type == WEFT_BOOL) {
    const tensor truths =
        tensor_dense(in->type, in->rank, in->shape, (char *)call->scratch + result_bytes(call));
    cpu_cast(call, &truths, in);
    job.x = truths.data;
  }
  cpu_for_lines(&job, 1);
  const tensor result = tensor_dense(WEFT_INT64, out->rank, out->shape, job.out);
  if (result_bytes(call)) cpu_cast(call, out, &result);
  return WEFT_OK;
}

static const step_kind arg_kind = {.name = "arg", .bind = bind_arg, .run = run_arg};

bool cpu_lower_arg(lowering *l, const node *n) {
  if (n->op != OP_ARG_MAX && n->op != OP_ARG_MIN) return false;
  if (type_is_half(n->inputs.items[0]->type)) return false;
  lowering_add_dense_step(l, &arg_kind, n, 0);
  return true;
}
