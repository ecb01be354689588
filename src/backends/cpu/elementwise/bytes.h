/* Element-wise steps from bytes to bytes. */
#ifndef WEFT_BACKENDS_CPU_ELEMENTWISE_BYTES_H
#define WEFT_BACKENDS_CPU_ELEMENTWISE_BYTES_H

#include "backends/cpu/elementwise/table.h"
#include "backends/lowering.h"

void bytes_add_table_step(lowering *l, const byte_function *f);

#endif
