#include "backends/cpu/parallel/workspaces.h"

#include "backends/cpu/parallel/tasks.h"
#include "base/memory.h"

workspaces workspaces_reserve(step_call *call, int64_t items, double cycles, uint64_t bytes) {
  const workspaces w = {items, cpu_task_count(call, items, cycles), cpu_longest_range(call, cycles),
                        (uint64_t)round_up((int64_t)call->scratch_bytes, MEMORY_ALIGNMENT),
                        (uint64_t)round_up((int64_t)bytes, MEMORY_ALIGNMENT)};
  call->scratch_bytes = w.offset + (uint64_t)min_i64(w.tasks, call->max_threads) * w.bytes;
  return w;
}

typedef struct {
  const step_call *call;
  const workspaces *w;
  workspace_function *function;
  void *context;
} workspace_job;

static void run_task(void *context, int64_t task, int thread) {
  const workspace_job *job = context;
  const workspaces *w = job->w;
  const size_t own = (size_t)(w->tasks <= job->call->max_threads ? task : thread);
  const int64_t end = cpu_task_start(w->items, w->tasks, task + 1);
  for (int64_t begin = cpu_task_start(w->items, w->tasks, task); begin < end; begin += w->longest) {
    if (w->items > w->longest && stop_requested()) return;
    job->function(job->context, begin, min_i64(begin + w->longest, end),
                  (char *)job->call->scratch + w->offset + own * w->bytes);
  }
}

weft_status workspaces_run(const step_call *call, const workspaces *w, workspace_function *function,
                           void *context) {
  workspace_job job = {call, w, function, context};
  if (w->tasks > 1) {
    team_run(call->threads, w->tasks, run_task, &job);
  } else if (w->items > 0) {
    run_task(&job, 0, 0);
  }
  return stop_check();
}
