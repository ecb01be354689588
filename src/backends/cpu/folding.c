#include "backends/cpu/folding.h"

#include "backends/cpu/ranges.h"
#include "base/integer.h"

/* A long axis is folded in segments, which lets threads share it and bounds the rounding error.
 * Their number depends on the shape alone, so the result does not depend on the threads. */
enum { MOST_SEGMENTS = 64, LEAST_SEGMENT_ITEMS = 8192, LEAST_SEGMENT_ROWS = 32 };

/* A task's columns, and how many rows are read side by side: few enough to be prefetched. */
enum { STRIP = 512, ROWS_AT_ONCE = 16 };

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

static int64_t segment_count(axis_split s) {
  int64_t most = min_i64(s.count * s.inner / LEAST_SEGMENT_ITEMS, s.count / LEAST_SEGMENT_ROWS);
  return clamp_i64(most, 1, MOST_SEGMENTS);
}

int64_t fold_partial_count(axis_split shape) {
  int64_t segments = segment_count(shape);
  return segments > 1 ? shape.outer * segments * shape.inner : 0;
}

typedef struct {
  axis_fold fold; /* its `out` is [outer, segments, inner] */
  const struct fold_kernels *kernels;
  int64_t segments, strips;
} fold_job;

static void fold_strip(const fold_job *job, int64_t block, int64_t segment, int64_t column) {
  const axis_fold *f = &job->fold;
  axis_split s = f->shape;
  int64_t begin = 0, end = s.count;
  if (job->segments > 1) {
    begin = cpu_task_start(s.count, job->segments, segment);
    end = cpu_task_start(s.count, job->segments, segment + 1);
  }
  const float *centres = f->centres ? f->centres + block * s.inner + column : NULL;
  float *out = f->out + (block * job->segments + segment) * s.inner + column;
  if (s.inner == 1) {
    const float *row = f->x + block * s.count + begin;
    *out = job->kernels->row[f->kind](row, end - begin, centres ? *centres : 0);
    return;
  }
  column_fold part = {.centres = centres,
                      .out = out,
                      .width = min_i64(STRIP, s.inner - column),
                      .counts = {1, 1, 0},
                      .strides = {0, 0, s.inner},
                      .repeats = 1,
                      .factor = 1};
  for (int64_t row = begin; row < end || !part.accumulates; row += ROWS_AT_ONCE) {
    part.x = f->x + (block * s.count + row) * s.inner + column;
    part.counts[2] = min_i64(ROWS_AT_ONCE, end - row);
    job->kernels->columns[f->kind](&part);
    part.accumulates = true;
  }
}

static void fold_strips(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const fold_job *job = context;
  int64_t strip = begin % job->strips, segment = begin / job->strips % job->segments;
  int64_t block = begin / job->strips / job->segments;
  for (int64_t unit = begin; unit < end; unit++) {
    fold_strip(job, block, segment, strip * STRIP);
    if (++strip < job->strips) continue;
    strip = 0;
    if (++segment < job->segments) continue;
    segment = 0;
    block++;
  }
}

static void fold_segments(const step_call *call, axis_fold f, int64_t segments) {
  axis_split s = f.shape;
  fold_job job = {f, cpu_kernels_of(call->step->device)->fold, segments, ceil_div(s.inner, STRIP)};
  int64_t items = s.count / segments * min_i64(s.inner, STRIP);
  double cycles = 20 + (double)items * (f.kind == FOLD_EXP ? 1.5 : 0.4);
  cpu_for_ranges(call, s.outer * segments * job.strips, cycles, fold_strips, &job);
}

void cpu_fold(const step_call *call, const axis_fold *f) {
  int64_t segments = segment_count(f->shape);
  axis_fold first = *f;
  if (segments > 1) first.out = f->partials;
  fold_segments(call, first, segments);
  if (segments == 1) return;
  axis_split partials = {f->shape.outer, segments, f->shape.inner};
  fold_segments(call, (axis_fold){fold_combiner(f->kind), partials, f->partials, NULL, f->out}, 1);
}
