/* OpenCL devices that cannot compile: their kernels are written out first, for the vendor's tools.
 */
#ifndef WEFT_BACKENDS_GPU_DRIVERS_FPGA_H
#define WEFT_BACKENDS_GPU_DRIVERS_FPGA_H

#include "backends/gpu/driver.h"

/* The same with and without a device at hand, so that both generate the same kernels. */
#define FPGA_TARGET                                                                        \
  ((gpu_target){&dialect_opencl, .max_threads = 256, .max_buffers = KERNEL_MAX_INPUTS + 1, \
                .shared_bytes = 32 << 10, .units = 1, .max_bytes = INT64_MAX, .has_int64 = true})

#endif
