#include "backends/cpu/kernels/kernels.h"

#include "backends/cpu/kernels/simd.h"

#define DECLARE(table) extern const struct table##_kernels ISA_NAME(table##_kernels);
#define POINT_TO(table) &ISA_NAME(table##_kernels),
#define QUOTE(isa) QUOTE_EXPANDED(isa)
#define QUOTE_EXPANDED(isa) #isa

/* Tables that gain nothing from wider vectors. */
#define integer_kernels_avx512 integer_kernels_avx2
#define typed_combine_kernels_avx512 typed_combine_kernels_avx2

KERNEL_TABLES(DECLARE)

const cpu_kernels ISA_NAME(cpu_kernels) = {QUOTE(ISA), LANES, KERNEL_TABLES(POINT_TO)};
