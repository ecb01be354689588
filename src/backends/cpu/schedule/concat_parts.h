/* A step whose result is used only by a concatenation of channels writes it straight into its part
 * of the whole. The concatenation's own step then finds nothing to copy. */
#ifndef WEFT_BACKENDS_CPU_SCHEDULE_CONCAT_PARTS_H
#define WEFT_BACKENDS_CPU_SCHEDULE_CONCAT_PARTS_H

#include "backends/cpu/schedule/links.h"

void concat_parts_place(step_links *links);

#endif
