/* Casts between any two types whose elements are whole bytes. */
#ifndef WEFT_BACKENDS_CPU_ELEMENTWISE_CAST_H
#define WEFT_BACKENDS_CPU_ELEMENTWISE_CAST_H

#include "backends/cpu/elementwise/typed_map.h"

/* Casts the run's first input. It uses the temporaries, but not the context. */
void cast_run(const typed_run *r, data_type to, data_type from);

/* The step's bind calls typed_map_bind. */
void cpu_cast(const step_call *call, const tensor *to, const tensor *from);

#endif
