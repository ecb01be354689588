/* The steps that the runtime provides itself, whatever the device. */
#ifndef WEFT_RUNTIME_CONTROL_CONTROL_H
#define WEFT_RUNTIME_CONTROL_CONTROL_H

#include "runtime/compile/plan.h"

/* As device_ops' `lower`. */
bool control_lower(lowering *l, const node *n, const plan_options *options);

#endif
