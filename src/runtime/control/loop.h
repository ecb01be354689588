/* The step of a `loop`. */
#ifndef WEFT_RUNTIME_CONTROL_LOOP_H
#define WEFT_RUNTIME_CONTROL_LOOP_H

#include "runtime/compile/plan_types.h"

void lower_loop(lowering *l, const node *n, const plan_options *options);

#endif
