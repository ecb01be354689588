#include "base/error.h"

#include <stdio.h>
#include <string.h>

static _Thread_local char message[ERROR_MESSAGE_SIZE];

const char *weft_error_message(void) {
  return message;
}

/* Cutting a long message must not leave half of a UTF-8 sequence. */
static void store(const char *formatted, int full_length) {
  size_t length = strlen(formatted);
  if (full_length < ERROR_MESSAGE_SIZE) {
    memcpy(message, formatted, length + 1);
    return;
  }
  length -= sizeof "...";
  while (length > 0 && (formatted[length] & 0xC0) == 0x80) length--;
  memcpy(message, formatted, length);
  memcpy(message + length, "...", sizeof "...");
}

void error_format_list(const char *format, va_list arguments) {
  char formatted[ERROR_MESSAGE_SIZE] = "";
  store(formatted, vsnprintf(formatted, sizeof formatted, format, arguments));
}

void error_format(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  error_format_list(format, arguments);
  va_end(arguments);
}

static void prefix_list(const char *format, va_list arguments) {
  char prefix[ERROR_MESSAGE_SIZE / 4];
  (void)vsnprintf(prefix, sizeof prefix, format, arguments);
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
