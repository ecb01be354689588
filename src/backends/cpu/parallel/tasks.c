#include "backends/cpu/parallel/tasks.h"

#include "backends/cpu/common/cpu.h"

enum { TASKS_PER_THREAD = 4 };

/* Data that is in one core's cache is quicker to work on than costs say, and has to be moved for
 * another core to help. */
enum { LEAST_TASKS_IN_LOOP = 5 };

int64_t cpu_task_count(const step_call *call, int64_t items, double cycles) {
  int64_t threads = call->max_threads, most = threads > 1 ? threads * TASKS_PER_THREAD : 1;
  double worthwhile =
      (double)items * cycles / ((const cpu_device *)call->step->device)->least_task_cycles;
  if (call->in_loop && worthwhile < LEAST_TASKS_IN_LOOP) return 1;
  int64_t tasks = min_i64(items, worthwhile < (double)most ? (int64_t)worthwhile : most);
  return tasks > threads ? tasks / threads * threads : max_i64(tasks, 1);
}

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
