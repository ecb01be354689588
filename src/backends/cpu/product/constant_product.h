/* Multiplying two constants while a model loads, with the kernels that a run would use. */
#ifndef WEFT_BACKENDS_CPU_PRODUCT_CONSTANT_PRODUCT_H
#define WEFT_BACKENDS_CPU_PRODUCT_CONSTANT_PRODUCT_H

#include "backends/device.h"

/* A graph_target's `multiply`. */
weft_status cpu_multiply_constants(const device *cpu, const tensor *a, const tensor *b, float *out);

#endif
