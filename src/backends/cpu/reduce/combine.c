#include "backends/cpu/reduce/combine.h"

#include "backends/cpu/kernels/copy.h"
#include "backends/cpu/kernels/typed_combine.h"
#include "backends/cpu/parallel/tasks.h"
#include "base/integer.h"
#include "reference/access.h"

/* A long axis is combined in segments, which lets threads share it and bounds the rounding error.
 * Their number depends on the shape alone, so the result does not depend on the threads. */
enum { MOST_SEGMENTS = 64, LEAST_SEGMENT_ITEMS = 8192, LEAST_SEGMENT_ROWS = 32 };

/* A task's columns, and how many rows are read side by side: few enough to be prefetched. */
enum { STRIP = 512, ROWS_AT_ONCE = 16 };

/* Rows of up to this size lie close enough together to be read a column at a time. */
enum { NARROW_BYTES = 64 };

/* No more rows than this are summed in float32. */
enum { MOST_FLOAT_ROWS = 256 };

/* Adds to `totals` the rows of `f` that lie along its last axis, from `x` on. */
static void add_line(const struct combine_kernels *kernels, combine_kind kind,
                     const column_combination *f, const float *x, double *totals) {
  float sums[STRIP];
  column_combination part = {.centres = f->centres,
                             .out = sums,
                             .width = f->width,
                             .counts = {1, 1, 0},
                             .strides = {0, 0, f->strides[2]},
                             .repeats = 1,
                             .factor = 1};
  for (int64_t row = 0; row < f->counts[2]; row += ROWS_AT_ONCE) {
    part.x = x + row * f->strides[2];
    part.counts[2] = min_i64(ROWS_AT_ONCE, f->counts[2] - row);
    part.accumulates = row % MOST_FLOAT_ROWS != 0;
    kernels->columns[kind](&part);
    const int64_t done = row + part.counts[2];
    if (done % MOST_FLOAT_ROWS != 0 && done < f->counts[2]) continue;
    for (int64_t i = 0; i < f->width; i++) totals[i] += sums[i];
  }
}

/* For one repeat of at most STRIP columns. */
static void sum_in_float64(const struct combine_kernels *kernels, combine_kind kind,
                           const column_combination *f) {
  double totals[STRIP];
  for (int64_t i = 0; i < f->width; i++) totals[i] = 0;
  for (int64_t a = 0; a < f->counts[0]; a++) {
    for (int64_t b = 0; b < f->counts[1]; b++) {
      add_line(kernels, kind, f, (const float *)f->x + a * f->strides[0] + b * f->strides[1],
               totals);
    }
  }
  for (int64_t i = 0; i < f->width; i++) ((float *)f->out)[i] = (float)(totals[i] * f->factor);
}

void combine_window(const struct combine_kernels *kernels, combine_kind kind,
                    const column_combination *f) {
  const int64_t rows = f->counts[0] * f->counts[1] * f->counts[2];
  if (combine_of_parts(kind) != COMBINE_SUM || rows <= 4 * MOST_FLOAT_ROWS) {
    kernels->columns[kind](f);
    return;
  }
  for (int64_t repeat = 0; repeat < f->repeats; repeat++) {
    for (int64_t column = 0; column < f->width; column += STRIP) {
      column_combination strip = *f;
      strip.x = (const float *)f->x + repeat * f->x_step + column;
      strip.out = (float *)f->out + repeat * f->out_step + column;
      strip.width = min_i64(STRIP, f->width - column);
      sum_in_float64(kernels, kind, &strip);
    }
  }
}

axis_split split_take_last(tensor *t, int_list axes) {
  bool listed[MAX_RANK] = {false};
  for (int i = 0; i < axes.count; i++) listed[axes.items[i]] = true;
  int end = t->rank;
  while (end > 0 && (!listed[end - 1] || t->shape[end - 1] == 1)) end--;
  int begin = end;
  while (begin > 0 && (listed[begin - 1] || t->shape[begin - 1] == 1)) begin--;
  axis_split split = split_at(t, begin, end);
  for (int axis = begin; axis < end; axis++) t->shape[axis] = 1;
  return split;
}

tensor axes_last(const tensor *t, int_list axes) {
  tensor moved = without_axes(t, axes);
  for (int i = 0; i < axes.count; i++, moved.rank++) {
    moved.shape[moved.rank] = t->shape[axes.items[i]];
    moved.strides[moved.rank] = t->strides[axes.items[i]];
  }
  return moved;
}

int64_t short_rows_to_columns(const cpu_kernels *kernels, const void *x, int64_t rows,
                              int64_t length, int size, void *out_columns) {
  rows = min_i64(rows, SHORT_ROW_BYTES / size / length / kernels->lanes * kernels->lanes);
  kernels->copy->block(&(raw_plane){out_columns, rows, 1}, &(raw_plane){(char *)x, 1, length},
                       length, rows, size);
  return rows;
}

static int64_t segment_count(axis_split s) {
  int64_t most = min_i64(s.count * s.inner / LEAST_SEGMENT_ITEMS, s.count / LEAST_SEGMENT_ROWS);
  return clamp_i64(most, 1, MOST_SEGMENTS);
}

int64_t combine_partial_count(axis_split shape) {
  int64_t segments = segment_count(shape);
  return segments > 1 ? shape.outer * segments * shape.inner : 0;
}

typedef struct {
  axis_combination combine; /* its `out` is [outer, segments, inner] */
  const cpu_kernels *kernels;
  int64_t segments, strips;
} combine_job;

/* `x` and `out` count elements. */
static void combine_typed_strip(const combine_job *job, int64_t x, int64_t out, int64_t rows,
                                int64_t width) {
  const axis_combination *f = &job->combine;
  const int64_t size = type_bits(f->type) / 8, stride = f->shape.inner;
  const int64_t at_once = stride * size <= NARROW_BYTES ? rows : ROWS_AT_ONCE;
  typed_combination part = {f->kind, f->type,          .out = (char *)f->out + out * size,
                            1,       .stride = stride, width};
  for (int64_t row = 0; row < rows || !part.start; row += at_once) {
    part.x = (const char *)f->x + (x + row * stride) * size;
    part.count = min_i64(at_once, rows - row);
    job->kernels->typed_combine->combine(&part);
    part.start = part.out;
  }
}

static void combine_strip(const combine_job *job, int64_t block, int64_t segment, int64_t column) {
  const axis_combination *f = &job->combine;
  axis_split s = f->shape;
  int64_t begin = 0, end = s.count;
  if (job->segments > 1) {
    begin = cpu_task_start(s.count, job->segments, segment);
    end = cpu_task_start(s.count, job->segments, segment + 1);
  }
  const int64_t from = (block * s.count + begin) * s.inner + column;
  const int64_t to = (block * job->segments + segment) * s.inner + column;
  if (f->type != WEFT_FLOAT32) {
    combine_typed_strip(job, from, to, end - begin, min_i64(STRIP, s.inner - column));
    return;
  }
  const struct combine_kernels *kernels = job->kernels->combine;
  const float *x = (const float *)f->x + from;
  const float *centres = f->centres ? f->centres + block * s.inner + column : NULL;
  float *out = (float *)f->out + to;
  if (s.inner == 1) {
    *out = kernels->row[f->kind](x, end - begin, centres ? *centres : 0);
    return;
  }
  column_combination part = {.centres = centres,
                             .out = out,
                             .width = min_i64(STRIP, s.inner - column),
                             .counts = {1, 1, 0},
                             .strides = {0, 0, s.inner},
                             .repeats = 1,
                             .factor = 1};
  if (combine_of_parts(f->kind) == COMBINE_SUM && end - begin > MOST_FLOAT_ROWS) {
    part.x = x;
    part.counts[2] = end - begin;
    sum_in_float64(kernels, f->kind, &part);
    return;
  }
  for (int64_t row = begin; row < end || !part.accumulates; row += ROWS_AT_ONCE) {
    part.x = x + (row - begin) * s.inner;
    part.counts[2] = min_i64(ROWS_AT_ONCE, end - row);
    kernels->columns[f->kind](&part);
    part.accumulates = true;
  }
}

static void combine_short_rows(const combine_job *job, int64_t begin, int64_t end) {
  const axis_combination *f = &job->combine;
  const int64_t length = f->shape.count;
  const int size = type_bits(f->type) / 8;
  _Alignas(double) char columns[SHORT_ROW_BYTES];
  for (int64_t row = begin, rows; row < end; row += rows) {
    rows = short_rows_to_columns(job->kernels, (const char *)f->x + row * length * size, end - row,
                                 length, size, columns);
    if (f->type != WEFT_FLOAT32) {
      /* A lone row is summed as a column too, since the order of a row's sum is another. */
      job->kernels->typed_combine->combine(
          &(typed_combination){f->kind, f->type, columns, (char *)f->out + row * size, 1, 0, length,
                               rows, rows, .is_columns = true});
      continue;
    }
    job->kernels->combine->columns[f->kind](
        &(column_combination){columns,
                              f->centres ? f->centres + row : NULL,
                              (float *)f->out + row,
                              rows,
                              {1, 1, length},
                              {0, 0, rows},
                              .repeats = 1,
                              .factor = 1});
  }
}

/* Blocks that are small, or one row, would each cost more to start than to do. False if there is no
 * way to do several at once. */
static bool combine_blocks(const combine_job *job, int64_t begin, int64_t end) {
  const axis_combination *f = &job->combine;
  const axis_split s = f->shape;
  const int64_t size = type_bits(f->type) / 8, block = s.count * s.inner;
  const char *x = (const char *)f->x + begin * block * size;
  char *out = (char *)f->out + begin * s.inner * size;
  if (job->segments > 1 || job->strips > 1) return false;
  if (s.inner == 1 && s.count > 0 && s.count <= (size == 8 ? SHORT_ROW / 2 : SHORT_ROW)) {
    combine_short_rows(job, begin, end);
  } else if (f->type != WEFT_FLOAT32) {
    if (s.count > ROWS_AT_ONCE && s.inner * size > NARROW_BYTES) return false;
    job->kernels->typed_combine->combine(&(typed_combination){f->kind, f->type, x, out, end - begin,
                                                              block, s.count, s.inner, s.inner});
  } else if (s.count == 0 || s.count > SHORT_ROW || f->centres) {
    return false;
  } else {
    job->kernels->combine->columns[f->kind](&(column_combination){
        x, NULL, out, s.inner, {1, 1, s.count}, {0, 0, s.inner}, end - begin, block, s.inner, 1});
  }
  return true;
}

static void combine_strips(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const combine_job *job = context;
  if (combine_blocks(job, begin, end)) return;
  int64_t strip = begin % job->strips, segment = begin / job->strips % job->segments;
  int64_t block = begin / job->strips / job->segments;
  for (int64_t unit = begin; unit < end; unit++) {
    combine_strip(job, block, segment, strip * STRIP);
    if (++strip < job->strips) continue;
    strip = 0;
    if (++segment < job->segments) continue;
    segment = 0;
    block++;
  }
}

static void combine_segments(const step_call *call, axis_combination f, int64_t segments) {
  axis_split s = f.shape;
  combine_job job = {f, cpu_kernels_of(call->step->device), segments, ceil_div(s.inner, STRIP)};
  int64_t items = s.count / segments * min_i64(s.inner, STRIP);
  double cycles =
      (s.count > SHORT_ROW ? 20 : 2) + (double)items * (f.kind == COMBINE_EXP ? 1.5 : 0.4);
  cpu_for_ranges(call, s.outer * segments * job.strips, cycles, combine_strips, &job);
}

void cpu_combine(const step_call *call, const axis_combination *f) {
  int64_t segments = segment_count(f->shape);
  axis_combination first = *f;
  if (segments > 1) first.out = f->partials;
  combine_segments(call, first, segments);
  if (segments == 1) return;
  axis_split partials = {f->shape.outer, segments, f->shape.inner};
  combine_segments(call,
                   (axis_combination){combine_of_parts(f->kind), partials, f->partials, NULL,
                                      f->out, .type = f->type},
                   1);
}
