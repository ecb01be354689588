/* What tells one run of a program from another: the date, and the process's number. */
#ifndef WEFT_BASE_CALENDAR_H
#define WEFT_BASE_CALENDAR_H

#include <stdint.h>

/* Since 1970. */
uint64_t calendar_nanoseconds(void);

/* Such a moment in local time, as "2024-05-17_09-30-00". */
enum { CALENDAR_TEXT_SIZE = 32 };
void calendar_format(uint64_t nanoseconds, char out_text[CALENDAR_TEXT_SIZE]);

int calendar_process_id(void);

#endif
