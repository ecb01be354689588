#include "backends/cpu/reduce/lines.h"

#include "backends/cpu/parallel/tasks.h"

/* Threads' shares of columns part at multiples of this, so that they seldom share a cache line. */
enum { COLUMN_UNIT = 64 };

/* A group of rows has about this many elements, so it can be read twice from the cache. */
enum { ROW_GROUP_ITEMS = 4096, LEAST_ROWS = 4 };

static void visit_rows(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const line_job *job = context;
  const int64_t length = job->shape.count;
  const int64_t most = round_up(clamp_i64(ROW_GROUP_ITEMS / length, 1, MOST_LINES), LEAST_ROWS);
  for (int64_t row = begin; row < end; row += most) {
    job->function(job, (line_group){row, min_i64(most, end - row), row * length, length});
  }
}

static void visit_columns(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const line_job *job = context;
  const axis_split s = job->shape;
  const int64_t units = ceil_div(s.inner, COLUMN_UNIT);
  int64_t block = begin / units, column = begin % units * COLUMN_UNIT;
  for (int64_t at = begin; at < end;) {
    const int64_t width = min_i64(min_i64(MOST_LINES, (end - at) * COLUMN_UNIT), s.inner - column);
    job->function(
        job, (line_group){block * s.inner + column, width, block * s.count * s.inner + column, 1});
    at += ceil_div(width, COLUMN_UNIT);
    column += width;
    if (column < s.inner) continue;
    column = 0;
    block++;
  }
}

void cpu_for_lines(line_job *job, double cycles) {
  const axis_split s = job->shape;
  cpu_for_ranges(job->call, s.outer * ceil_div(s.inner, COLUMN_UNIT),
                 10 + cycles * (double)(s.count * min_i64(s.inner, COLUMN_UNIT)),
                 s.inner == 1 ? visit_rows : visit_columns, job);
}
