/* Copies between strided tensors of one shape and type, whose elements are whole bytes. */
#ifndef WEFT_BACKENDS_CPU_PARALLEL_COPY_H
#define WEFT_BACKENDS_CPU_PARALLEL_COPY_H

#include "backends/cpu/common/cpu.h"

/* The whole copy, on as many of the call's threads as pay. */
void cpu_copy(const step_call *call, const tensor *to, const tensor *from);

/* Sets each element to the one in the first bytes of `element`. */
void cpu_fill(const step_call *call, const tensor *to, int64_t element);

/* Share `task` of `tasks`, on this thread. */
void cpu_copy_share(const cpu_kernels *kernels, const tensor *to, const tensor *from, int64_t task,
                    int64_t tasks);

/* How many tasks pay for filling `to`. */
int64_t cpu_copy_task_count(const step_call *call, const tensor *to);

#endif
