/* Casts that float32 cannot carry: those between integers, float64 and bfloat16. */
#ifndef WEFT_BACKENDS_CPU_ELEMENTWISE_CAST_H
#define WEFT_BACKENDS_CPU_ELEMENTWISE_CAST_H

#include "backends/cpu/elementwise/typed_map.h"

/* Any two integer types of whole bytes will do. The step's bind calls typed_map_bind. */
void cpu_cast(const step_call *call, const tensor *to, const tensor *from);

#endif
