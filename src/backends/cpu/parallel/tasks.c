#include "backends/cpu/parallel/tasks.h"

#include "backends/cpu/common/cpu.h"

enum { TASKS_PER_THREAD = 4, RANGES_IN_LONGEST = 32 };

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

double cpu_longest_cycles(const step_call *call) {
  const int64_t least = ((const cpu_device *)call->step->device)->least_task_cycles;
  return (double)max_i64(4096 * least, 1 << 16);
}

/* Costs that were meant for sharing work out can be far too low, as for a power. Ranges cost little
 * to begin, so they are much shorter. Long ones are whole lines of the cache, whatever an item is.
 */
int64_t cpu_longest_range(const step_call *call, double cycles) {
  const int64_t items =
      (int64_t)(cpu_longest_cycles(call) / RANGES_IN_LONGEST / (cycles > 0.01 ? cycles : 0.01));
  return items > 4096 ? items / 256 * 256 : max_i64(items, 1);
}

typedef struct {
  int64_t items, tasks;
  int64_t longest; /* in items, or 0 for a job that is too short to stop */
  range_function *function;
  void *context;
} range_job;

static void run_range(void *context, int64_t task, int thread) {
  const range_job *job = context;
  int64_t begin = cpu_task_start(job->items, job->tasks, task);
  const int64_t end = cpu_task_start(job->items, job->tasks, task + 1);
  if (job->longest == 0) {
    job->function(job->context, begin, end, thread);
    return;
  }
  for (; begin < end && !stop_requested(); begin += job->longest) {
    job->function(job->context, begin, min_i64(begin + job->longest, end), thread);
  }
}

void cpu_for_ranges(const step_call *call, int64_t items, double cycles, range_function *function,
                    void *context) {
  range_job job = {items, cpu_task_count(call, items, cycles), 0, function, context};
  if ((double)items * cycles * RANGES_IN_LONGEST > cpu_longest_cycles(call))
    job.longest = cpu_longest_range(call, cycles);
  if (items > 0) team_run(call->threads, job.tasks, run_range, &job);
}

void cpu_for_long_ranges(const step_call *call, int64_t items, double cycles,
                         range_function *function, void *context) {
  range_job job = {items, cpu_task_count(call, items, cycles), 0, function, context};
  if (items > 0) team_run(call->threads, job.tasks, run_range, &job);
}
