/* What every CPU step knows of the device that it runs on. */
#ifndef WEFT_BACKENDS_CPU_COMMON_CPU_H
#define WEFT_BACKENDS_CPU_COMMON_CPU_H

#include "backends/cpu/kernels/kernels.h"
#include "backends/device.h"
#include "base/integer.h"
#include "base/processor.h"

typedef struct {
  device base;
  const cpu_kernels *kernels;
  int least_task_cycles; /* no step is cut into tasks that are smaller */
} cpu_device;

static inline const cpu_kernels *cpu_kernels_of(const device *d) {
  return ((const cpu_device *)d)->kernels;
}

/* Asks the model's store for weights that this device's kernels will read. */
static inline void cpu_request_weights(lowering *l, const weight_request *request) {
  weight_set_add(l->weights, l->graph, cpu_kernels_of(l->device)->isa, request);
}

/* The bytes that blocking may count on staying close to a core. Blocks for 1 MB measured no slower
 * with 512 KB of second-level cache, and faster than larger ones with 1.25 MB. */
static inline int64_t cpu_cache_bytes(void) {
  return processor_get()->l2_bytes >= 2 << 20 ? 2 << 20 : 1 << 20;
}

/* Whether another device is to run `n`, so that no CPU step may fuse it. */
static inline bool lowering_is_taken(const lowering *l, const node *n) {
  return l->first && l->first->ops->insists_on && l->first->ops->insists_on(n);
}

#endif
