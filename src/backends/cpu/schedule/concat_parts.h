/* A step whose result goes into a concatenation of channels writes it straight into its part of the
 * whole, if any other readers can take it from there. The concatenation then copies nothing. */
#ifndef WEFT_BACKENDS_CPU_SCHEDULE_CONCAT_PARTS_H
#define WEFT_BACKENDS_CPU_SCHEDULE_CONCAT_PARTS_H

#include "backends/cpu/schedule/links.h"

void concat_parts_place(step_links *links);

#endif
