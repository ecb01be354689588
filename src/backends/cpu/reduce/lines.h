/* Sharing out the lines along one axis of a dense tensor, for work that goes through each in order.
 */
#ifndef WEFT_BACKENDS_CPU_REDUCE_LINES_H
#define WEFT_BACKENDS_CPU_REDUCE_LINES_H

#include "backends/cpu/reduce/combine.h"

enum { MOST_LINES = 1024 };

/* Neighbouring lines: rows if the axis is the last, else columns. */
typedef struct {
  int64_t first, count; /* by their numbers, in the order of the other axes */
  int64_t start, gap;   /* the offset of the first, and the distance to the next, in elements */
} line_group;

typedef struct line_job {
  const step_call *call;
  axis_split shape;
  data_type type;
  const void *x;
  void *out;
  void (*function)(const struct line_job *job, line_group lines);
} line_job;

/* Calls the job's function on groups of at most MOST_LINES. An element costs about `cycles`. */
void cpu_for_lines(line_job *job, double cycles);

#endif
