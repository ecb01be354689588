#include "backends/cpu/kernels/kernels.h"

#include "backends/cpu/kernels/simd.h"

#define DECLARE(family) extern const struct family##_kernels ISA_NAME(family##_kernels);
#define POINT_TO(family) &ISA_NAME(family##_kernels),
#define QUOTE(isa) QUOTE_EXPANDED(isa)
#define QUOTE_EXPANDED(isa) #isa

KERNEL_FAMILIES(DECLARE)

const cpu_kernels ISA_NAME(cpu_kernels) = {QUOTE(ISA), LANES, KERNEL_FAMILIES(POINT_TO)};
