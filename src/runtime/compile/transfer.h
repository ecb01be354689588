/* Moving values between the host and a device that has memory of its own. */
#ifndef WEFT_RUNTIME_COMPILE_TRANSFER_H
#define WEFT_RUNTIME_COMPILE_TRANSFER_H

#include "runtime/compile/plan_types.h"

/* Adds an upload or download wherever a step, or an output of the plan, needs a value that is so
 * far only on the other side. */
void transfer_add_steps(const plan *p, lowering *l);

/* Whether an operand is in device memory. Inputs are counted first, then outputs. */
bool transfer_is_on_device(const step *s, int operand);

/* The room that a value takes in device memory, which is never none. */
size_t transfer_padded_size(size_t bytes);

/* Places the device's constants in one block, and uploads them. */
weft_status transfer_constants(plan *p, const team *threads);

#endif
