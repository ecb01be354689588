/* Ending the process early, on Ctrl-C or at a deadline. The system does it, not the library's
 * cancel flag, so that it also works inside a driver and while files are read. */
#ifndef WEFT_CLI_STOPPING_H
#define WEFT_CLI_STOPPING_H

void stop_on_interrupt(void);

/* Exits with status 1 and a message after `seconds`. 0 cancels the deadline. */
void stop_after(double seconds);

/* Between these two calls a first Ctrl-C waits, so that it leaves no half-written files. A second
 * one, and the deadline, do not. */
void stop_hold(void);
void stop_allow(void);

#endif
