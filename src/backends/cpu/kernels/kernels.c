#include "backends/cpu/kernels/kernels.h"

#include "backends/cpu/kernels/simd.h"

#define DECLARE(table) extern const struct table##_kernels ISA_NAME(table##_kernels);
#define POINT_TO(table) &ISA_NAME(table##_kernels),
#define QUOTE(isa) QUOTE_EXPANDED(isa)
#define QUOTE_EXPANDED(isa) #isa

KERNEL_TABLES(DECLARE)

const cpu_kernels ISA_NAME(cpu_kernels) = {QUOTE(ISA), LANES, KERNEL_TABLES(POINT_TO)};
