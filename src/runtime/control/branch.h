/* The step of an `if`. */
#ifndef WEFT_RUNTIME_CONTROL_BRANCH_H
#define WEFT_RUNTIME_CONTROL_BRANCH_H

#include "runtime/compile/plan_types.h"

void lower_if(lowering *l, const node *n, const plan_options *options);

#endif
