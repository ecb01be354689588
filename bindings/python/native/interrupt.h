/* Ctrl-C during a run. Python acts on a signal only between its own instructions, so for the length
 * of a run on the main thread, a handler in front of Python's cancels the run. */
#ifndef WEFT_PYTHON_INTERRUPT_H
#define WEFT_PYTHON_INTERRUPT_H

#include "binding.h"

/* Runs without the GIL. On failure an exception is set: the signal handler's or the engine's. */
bool run_interruptibly(weft_execution *execution);

#endif
