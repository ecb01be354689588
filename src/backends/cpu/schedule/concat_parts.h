/* A step whose result is used only by a concatenation of channels writes it straight into its part
 * of the whole. The concatenation's own step then finds nothing to copy. */
#ifndef WEFT_BACKENDS_CPU_SCHEDULE_CONCAT_PARTS_H
#define WEFT_BACKENDS_CPU_SCHEDULE_CONCAT_PARTS_H

#include "backends/lowering.h"

/* Does so for the step that was added last, if it can. */
void concat_parts_place_last_step(lowering *l);

#endif
