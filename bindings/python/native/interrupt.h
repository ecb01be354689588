/* Ctrl-C during a run or a load. Python acts on a signal only between its own instructions, so for
 * the length of one on the main thread, a handler in front of Python's cancels it. */
#ifndef WEFT_PYTHON_INTERRUPT_H
#define WEFT_PYTHON_INTERRUPT_H

#include "binding.h"

/* Runs without the GIL. On failure an exception is set: the signal handler's or the engine's.
 *
 * `late_signal` lasts with the execution. It notes a signal that came too late to stop a run, whose
 * cancellation the next run has to absorb. */
bool run_interruptibly(weft_execution *execution, bool *late_signal);

/* The same for a load, which `cancel` stops too unless it is NULL. It may be made again. */
typedef weft_status load_function(void *request);
bool load_interruptibly(load_function *load, void *request, weft_stop *cancel);

#endif
