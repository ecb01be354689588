/* A growing string. A zeroed one is empty and ready. */
#ifndef WEFT_BASE_TEXT_H
#define WEFT_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

typedef struct {
  char *bytes;
  size_t length;
  bool exhausted; /* memory ran out, and later appends did nothing */
} text;

void text_append(text *t, const char *bytes, size_t length);
void text_format(text *t, const char *format, ...) PRINTF_LIKE(2, 3);

/* Terminated, and never NULL. */
const char *text_string(const text *t);
void text_free(text *t);

#endif
