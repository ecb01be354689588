/* Failures: a status that is returned, and a message that is kept per thread. */
#ifndef WEFT_BASE_ERROR_H
#define WEFT_BASE_ERROR_H

#include <stdarg.h>

#include "weftnn/core.h"

#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

enum { ERROR_MESSAGE_SIZE = 4096 };

/* Sets the thread's message, which may itself be one of the arguments. Allocates nothing. */
void error_format(const char *format, ...) PRINTF_LIKE(1, 2);
void error_format_list(const char *format, va_list arguments) PRINTF_LIKE(1, 0);

/* Puts "<formatted>: " before the thread's message. */
void error_prefix(const char *format, ...) PRINTF_LIKE(1, 2);

/* `return error_set(WEFT_TYPE_ERROR, "rank is %d, expected 4", rank);` */
#define error_set(status, ...) (error_format(__VA_ARGS__), (status))

/* Passes `status` on, with context added if it is a failure. */
weft_status error_context(weft_status status, const char *format, ...) PRINTF_LIKE(2, 3);

/* Returns from the calling function if `call` fails. */
#define TRY(call)                                 \
  do {                                            \
    weft_status try_status = (call);              \
    if (try_status != WEFT_OK) return try_status; \
  } while (0)

/* Returns from the calling function if an allocation failed; the allocator has set the message. */
#define TRY_ALLOC(result)                           \
  do {                                              \
    if (!(result)) return WEFT_OUT_OF_MEMORY_ERROR; \
  } while (0)

#endif
