/* The form in which the CPU wants a graph. Its products' kernels decide that. */
#ifndef WEFT_BACKENDS_CPU_PRODUCT_TARGET_H
#define WEFT_BACKENDS_CPU_PRODUCT_TARGET_H

#include "graph/target.h"

extern const graph_target cpu_target;

#endif
