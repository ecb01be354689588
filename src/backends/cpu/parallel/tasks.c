#include "backends/cpu/parallel/tasks.h"

typedef struct {
  int64_t items, tasks;
  range_function *function;
  void *context;
} range_job;

static void run_range(void *context, int64_t task, int thread) {
  const range_job *job = context;
  job->function(job->context, cpu_task_start(job->items, job->tasks, task),
                cpu_task_start(job->items, job->tasks, task + 1), thread);
}

void cpu_for_ranges(const step_call *call, int64_t items, double cycles, range_function *function,
                    void *context) {
  range_job job = {items, cpu_task_count(call, items, cycles), function, context};
  if (items > 0) team_run(call->threads, job.tasks, run_range, &job);
}
