/* What every CPU step knows of the device that it runs on. */
#ifndef WEFT_BACKENDS_CPU_COMMON_CPU_H
#define WEFT_BACKENDS_CPU_COMMON_CPU_H

#include "backends/cpu/kernels/kernels.h"
#include "backends/device.h"

typedef struct {
  device base;
  const cpu_kernels *kernels;
} cpu_device;

static inline const cpu_kernels *cpu_kernels_of(const device *d) {
  return ((const cpu_device *)d)->kernels;
}

/* Whether another device is to run `n`, so that no CPU step may fuse it. */
static inline bool lowering_is_taken(const lowering *l, const node *n) {
  return l->first && l->first->ops->insists_on && l->first->ops->insists_on(n);
}

#endif
