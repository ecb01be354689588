#include "base/text.h"

#include <stdio.h>
#include <string.h>

#include "base/memory.h"

/* Where `length` more bytes and a terminator can go, or NULL. */
static char *extend(text *t, size_t length) {
  size_t needed = t->length + length + 1;
  if (!t->exhausted && needed > memory_size(t->bytes)) {
    char *bytes = memory_resize(t->bytes, 2 * needed + 64);
    if (bytes) t->bytes = bytes;
    t->exhausted = !bytes;
  }
  if (t->exhausted) return NULL;
  t->length += length;
  t->bytes[t->length] = '\0';
  return t->bytes + t->length - length;
}

void text_append(text *t, const char *bytes, size_t length) {
  char *end = extend(t, length);
  if (end && length) memcpy(end, bytes, length);
}

void text_format(text *t, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  size_t length = (size_t)vsnprintf(NULL, 0, format, arguments);
  va_end(arguments);
  char *end = extend(t, length);
  if (!end) return;
  va_start(arguments, format);
  (void)vsnprintf(end, length + 1, format, arguments);
  va_end(arguments);
}

const char *text_string(const text *t) {
  return t->bytes ? t->bytes : "";
}

void text_free(text *t) {
  memory_free(t->bytes);
  *t = (text){0};
}
