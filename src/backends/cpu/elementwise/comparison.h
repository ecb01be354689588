/* The six comparisons, as the kernels' four. */
#ifndef WEFT_BACKENDS_CPU_ELEMENTWISE_COMPARISON_H
#define WEFT_BACKENDS_CPU_ELEMENTWISE_COMPARISON_H

#include "backends/cpu/elementwise/typed_map.h"

/* Whether `op` is a comparison. If so, stores which of its operands the kernel takes first. */
bool comparison_order(op_id op, int *out_first);

binary_kernel *comparison_kernel(const cpu_kernels *kernels, op_id op, data_type type);

#endif
