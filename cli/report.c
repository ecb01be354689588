#include "report.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/command.h"

static char failure_text[8192];
static bool progress_visible;

bool fail(const char *format, ...) {
  char message[sizeof failure_text];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  memcpy(failure_text, message, strlen(message) + 1);
  return false;
}

const char *failure(void) {
  return failure_text;
}

bool succeeded(weft_status status) {
  return status == WEFT_OK || fail("%s", weft_error_message());
}

static void *unless_exhausted(void *block) {
  if (block) return block;
  fputs("weftnn: out of memory\n", stderr);
  exit(EXIT_FAILURE);
}

void *allocate(size_t count, size_t item_bytes) {
  return unless_exhausted(calloc(count ? count : 1, item_bytes ? item_bytes : 1));
}

static char *format_list(const char *format, va_list arguments) {
  char *string;
  return unless_exhausted(vasprintf(&string, format, arguments) < 0 ? NULL : string);
}

char *format_new(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *string = format_list(format, arguments);
  va_end(arguments);
  return string;
}

size_t utf8_decode(const char *string, uint32_t *out_character) {
  static const uint32_t LEAST[] = {0, 0, 0x80, 0x800, 0x10000};
  const unsigned char *bytes = (const unsigned char *)string;
  const size_t length = *bytes < 0x80 ? 1 : *bytes < 0xe0 ? 2 : *bytes < 0xf0 ? 3 : 4;
  if ((*bytes & 0xc0) == 0x80 || *bytes >= 0xf8) return 0;
  uint32_t c = length == 1 ? *bytes : *bytes & 0x7fU >> length;
  for (size_t i = 1; i < length; i++) {
    if ((bytes[i] & 0xc0) != 0x80) return 0;
    c = c << 6 | (bytes[i] & 0x3f);
  }
  *out_character = c;
  const bool is_surrogate = c >= 0xd800 && c <= 0xdfff;
  return c >= LEAST[length] && c <= 0x10ffff && !is_surrogate ? length : 0;
}

/* The length of the printable character at `string`, or 0. */
static size_t printable_length(const char *string) {
  enum { LINE_SEPARATOR = 0x2028, PARAGRAPH_SEPARATOR = 0x2029 };
  uint32_t c = 0;
  const size_t length = utf8_decode(string, &c);
  const bool is_control =
      c < 0x20 || (c >= 0x7f && c < 0xa0) || c == LINE_SEPARATOR || c == PARAGRAPH_SEPARATOR;
  return is_control ? 0 : length;
}

static void progress_clear(void) {
  if (progress_visible) fputs("\r\033[K", stderr);
  progress_visible = false;
}

static void write_clean(FILE *stream, const char *string) {
  progress_clear();
  while (*string) {
    size_t length = *string == '\n' ? 1 : printable_length(string);
    length ? fwrite(string, 1, length, stream) : fwrite("?", 1, 1, stream);
    string += length ? length : 1;
  }
}

void print(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *string = format_list(format, arguments);
  va_end(arguments);
  write_clean(stdout, string);
  free(string);
}

void print_failure(void) {
  fflush(stdout);
  write_clean(stderr, "weftnn: ");
  write_clean(stderr, failure_text);
  fputc('\n', stderr);
}

void print_json_string(const char *string) {
  putchar('"');
  while (*string) {
    size_t length = printable_length(string);
    if (*string == '"' || *string == '\\') putchar('\\');
    if (length) {
      fwrite(string, 1, length, stdout);
    } else {
      printf("\\u%04x", (unsigned char)*string < 0x80 ? *string : 0xfffd);
    }
    string += length ? length : 1;
  }
  putchar('"');
}

void progress_show(const char *format, ...) {
  if (!os_errors_go_to_terminal()) return;
  char line[72]; /* A line that wrapped could not be overwritten. */
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(line, sizeof line, format, arguments);
  va_end(arguments);
  write_clean(stderr, line);
  progress_visible = true;
}
