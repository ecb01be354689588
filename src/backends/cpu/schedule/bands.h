/* Neighbouring steps on large channels-last images run together, a band of lines at a time. The
 * images between them then never exist whole, and their bands stay in the second-level cache. */
#ifndef WEFT_BACKENDS_CPU_SCHEDULE_BANDS_H
#define WEFT_BACKENDS_CPU_SCHEDULE_BANDS_H

#include "backends/cpu/schedule/links.h"

void bands_join(step_links *links);

#endif
