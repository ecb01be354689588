#include "base/error.h"

#include <stdio.h>
#include <string.h>

static _Thread_local char message[ERROR_MESSAGE_SIZE];

const char *weft_error_message(void) {
  return message;
}

/* Cutting a long text must not leave half of a UTF-8 sequence. */
PRINTF_LIKE(3, 0)
static void format_cut(char *out, size_t size, const char *format, va_list arguments) {
  if (vsnprintf(out, size, format, arguments) < (int)size) return;
  size_t length = size - sizeof "...";
  while (length > 0 && (out[length] & 0xC0) == 0x80) length--;
  memcpy(out + length, "...", sizeof "...");
}

void error_format_list(const char *format, va_list arguments) {
  char formatted[ERROR_MESSAGE_SIZE] = "";
  format_cut(formatted, sizeof formatted, format, arguments);
  memcpy(message, formatted, strlen(formatted) + 1);
}

void error_format(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  error_format_list(format, arguments);
  va_end(arguments);
}

static void prefix_list(const char *format, va_list arguments) {
  char prefix[ERROR_MESSAGE_SIZE / 4];
  format_cut(prefix, sizeof prefix, format, arguments);
  error_format("%s: %s", prefix, message);
}

void error_prefix(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  prefix_list(format, arguments);
  va_end(arguments);
}

weft_status error_context(weft_status status, const char *format, ...) {
  if (status == WEFT_OK) return status;
  va_list arguments;
  va_start(arguments, format);
  prefix_list(format, arguments);
  va_end(arguments);
  return status;
}
