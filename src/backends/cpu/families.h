/* The families of CPU steps. Each is offered a node in turn, as device_ops' `lower` is. */
#ifndef WEFT_BACKENDS_CPU_FAMILIES_H
#define WEFT_BACKENDS_CPU_FAMILIES_H

#include "backends/lowering.h"

typedef bool cpu_lower_function(lowering *l, const node *n);

/* Float element-wise chains, and the products that they end. */
cpu_lower_function cpu_lower_elementwise;
cpu_lower_function cpu_lower_product;
cpu_lower_function cpu_lower_attention;
cpu_lower_function cpu_lower_recurrent;

#endif
