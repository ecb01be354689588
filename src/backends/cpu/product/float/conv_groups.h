/* Grouped convolution. A block of pixels meets every group while its input is in the cache. Each
 * group is a matrix, which the split counts as one panel; or, if the groups are narrow, all are one
 * matrix whose panels are single vectors. */
#ifndef WEFT_BACKENDS_CPU_PRODUCT_FLOAT_CONV_GROUPS_H
#define WEFT_BACKENDS_CPU_PRODUCT_FLOAT_CONV_GROUPS_H

#include "backends/cpu/product/float/step.h"

/* Whether a group would fill only a fraction of a vector. */
bool conv_groups_are_narrow(const node *n, int lanes);

product_work conv_groups_work(const step_call *call);

/* `block` is set as for the first group. */
void conv_groups_run(const gemm_block *block);

#endif
