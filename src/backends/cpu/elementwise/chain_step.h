/* The step that runs a chain of float element-wise nodes. It also dequantises the chain's leaves,
 * and quantises its result. */
#ifndef WEFT_BACKENDS_CPU_ELEMENTWISE_CHAIN_STEP_H
#define WEFT_BACKENDS_CPU_ELEMENTWISE_CHAIN_STEP_H

#include "backends/lowering.h"

/* Adds one for `n` alone, which program_accepts. */
void chain_step_add_single(lowering *l, const node *n);

#endif
