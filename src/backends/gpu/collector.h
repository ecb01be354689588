/* A device that runs nothing, and only collects the kernels of the plans compiled for it. */
#ifndef WEFT_BACKENDS_GPU_COLLECTOR_H
#define WEFT_BACKENDS_GPU_COLLECTOR_H

#include "backends/gpu/driver.h"

/* Its plans must not be run. */
weft_status collector_open(const gpu_target *target, device **out_device);

/* Appends one program with every kernel that the plans could launch, and gives their number. */
int collector_write(const device *d, text *out);

#endif
