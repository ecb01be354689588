/* What the command tells its user: failures, progress, and text that came from a file. */
#ifndef WEFT_CLI_REPORT_H
#define WEFT_CLI_REPORT_H

#include <stdio.h>

#include "weftnn/model.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

/* Keeps a message for print_failure, and gives false. `failure()` may be an argument. */
bool fail(const char *format, ...) PRINTF_LIKE(1);
const char *failure(void);
void print_failure(void);

/* Whether a library call succeeded. If not, its message becomes the failure. */
bool succeeded(weft_status status);

/* Zeroed memory and a formatted string, for `free`. They end the process if memory ran out. */
void *allocate(size_t count, size_t item_bytes);
char *format_new(const char *format, ...) PRINTF_LIKE(1);

/* The length of the character at `string`, or 0 if that is not UTF-8. */
size_t utf8_decode(const char *string, uint32_t *out_character);

/* Prints to standard output. Control characters other than newline, and bytes that are not UTF-8,
 * become '?', so that a name in a model cannot drive the terminal. */
void print(const char *format, ...) PRINTF_LIKE(1);
void print_json_string(const char *string);

/* Shows a line on standard error in place of the last one, if that is a terminal. */
void progress_show(const char *format, ...) PRINTF_LIKE(1);

#endif
