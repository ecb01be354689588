/* The CPU back end. */
#ifndef WEFT_BACKENDS_CPU_DEVICE_H
#define WEFT_BACKENDS_CPU_DEVICE_H

#include "backends/cpu/kernels/kernels.h"
#include "backends/device.h"

typedef struct {
  device base;
  const cpu_kernels *kernels;
} cpu_device;

/* The device for the best instruction set that this CPU has, capped by WEFT_ISA. Never closed. */
weft_status cpu_device_open(device **out_device);

/* Those for each set that this CPU has, from the portable one up; NULL past the last. */
device *cpu_device_at(int index);

static inline const cpu_kernels *cpu_kernels_of(const device *d) {
  return ((const cpu_device *)d)->kernels;
}

/* Whether another device is to run `n`, so that no CPU step may fuse it. */
static inline bool lowering_is_taken(const lowering *l, const node *n) {
  return l->first && l->first->ops->insists_on && l->first->ops->insists_on(n);
}

/* How many tasks to cut `items` into, where one costs about `cycles`: 1 if threads would not pay,
 * else a few for each thread. */
int64_t cpu_task_count(const step_call *call, int64_t items, double cycles);

/* Task `task` of `tasks` has the items from here to where the next one starts. */
static inline int64_t cpu_task_start(int64_t items, int64_t tasks, int64_t task) {
  return items / tasks * task + items % tasks * task / tasks;
}

#endif
