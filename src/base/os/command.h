/* What the command needs of an operating system, and the library must not do. */
#ifndef WEFT_BASE_OS_COMMAND_H
#define WEFT_BASE_OS_COMMAND_H

#include <stdbool.h>

/* Makes the arguments UTF-8, and the standard streams take it unchanged. */
void os_command_start(int *argc, char ***argv);

/* Whether standard error is a terminal that knows escape sequences. */
bool os_errors_go_to_terminal(void);

/* The most memory that has been resident, or 0 if that is not known. */
double os_peak_resident_bytes(void);

/* A handler runs in a signal handler or on a thread of its own, and may call only what follows. */
void os_on_interrupt(void (*handler)(void));

/* Replaces any earlier deadline. 0 seconds sets none. */
void os_on_deadline(double seconds, void (*handler)(void));

/* Writes to standard error, past its buffer. */
void os_say(const char *message);

/* Ends the process as Ctrl-C does, which tells a shell to stop its script too. */
void os_die_of_interrupt(void);

#endif
