/* The step of a `deferred`: it compiles a variant of its graph for the inputs that it meets. */
#ifndef WEFT_RUNTIME_CONTROL_DEFERRED_H
#define WEFT_RUNTIME_CONTROL_DEFERRED_H

#include "runtime/compile/plan_types.h"

void lower_deferred(lowering *l, const node *n, const plan_options *options);

#endif
