/* A loop over items, shared among a step's threads. */
#ifndef WEFT_BACKENDS_CPU_PARALLEL_TASKS_H
#define WEFT_BACKENDS_CPU_PARALLEL_TASKS_H

#include "backends/cpu/device.h"

typedef void range_function(void *context, int64_t begin, int64_t end, int thread);

/* Calls `function` on ranges that cover items 0 to `items` - 1, each costing about `cycles`. */
void cpu_for_ranges(const step_call *call, int64_t items, double cycles, range_function *function,
                    void *context);

#endif
