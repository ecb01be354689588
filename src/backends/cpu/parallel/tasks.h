/* Cutting a step's work into tasks for its threads. */
#ifndef WEFT_BACKENDS_CPU_PARALLEL_TASKS_H
#define WEFT_BACKENDS_CPU_PARALLEL_TASKS_H

#include "backends/cpu/common/cpu.h"
#include "base/stop.h"

/* How many tasks to cut `items` into, where one costs about `cycles`: 1 if threads would not pay,
 * else a few for each thread. */
int64_t cpu_task_count(const step_call *call, int64_t items, double cycles);

/* Task `task` of `tasks` has the items from here to where the next one starts. */
static inline int64_t cpu_task_start(int64_t items, int64_t tasks, int64_t task) {
  return items / tasks * task + items % tasks * task / tasks;
}

typedef void range_function(void *context, int64_t begin, int64_t end, int thread);

/* The most work to do between two looks for a stop: about 10 ms. */
double cpu_longest_cycles(const step_call *call);

/* How many items of so many `cycles` to do between two looks, and at least 1. */
int64_t cpu_longest_range(const step_call *call, double cycles);

/* Calls `function` on ranges that cover items 0 to `items` - 1, each costing about `cycles`. After
 * a stop (base/stop.h) it leaves some out. */
void cpu_for_ranges(const step_call *call, int64_t items, double cycles, range_function *function,
                    void *context);

/* The same with one range for each task, for a function that has much to set up, and that looks for
 * a stop itself. */
void cpu_for_long_ranges(const step_call *call, int64_t items, double cycles,
                         range_function *function, void *context);

#endif
