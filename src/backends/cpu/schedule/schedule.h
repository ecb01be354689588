/* The scheduling stage: joining finished steps, by what their kinds declare (common/joining.h). */
#ifndef WEFT_BACKENDS_CPU_SCHEDULE_SCHEDULE_H
#define WEFT_BACKENDS_CPU_SCHEDULE_SCHEDULE_H

#include "backends/lowering.h"

/* As device_ops' `schedule`. */
void cpu_schedule(lowering *l);

#endif
