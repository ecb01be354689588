/* Ctrl-C during a run. Python acts on a signal only between its own instructions, so for the length
 * of a run on the main thread, a handler in front of Python's cancels the run. */
#ifndef WEFT_PYTHON_INTERRUPT_H
#define WEFT_PYTHON_INTERRUPT_H

#include "binding.h"

/* Runs without the GIL. On failure an exception is set: the signal handler's or the engine's.
 *
 * `late_signal` lasts with the execution. It notes a signal that came too late to stop a run, whose
 * cancellation the next run has to absorb. */
bool run_interruptibly(weft_execution *execution, bool *late_signal);

#endif
