/* A pointwise convolution and the depthwise one after it, as in an inverted residual block. The
 * wide image between them never exists: a task makes a few lines of one panel of channels in a ring
 * that stays in the cache, and convolves them at once. */
#ifndef WEFT_BACKENDS_CPU_SCHEDULE_RINGS_H
#define WEFT_BACKENDS_CPU_SCHEDULE_RINGS_H

#include "backends/cpu/schedule/links.h"

void rings_join(step_links *links);

#endif
