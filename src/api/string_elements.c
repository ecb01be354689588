/* Between counted text and the terminated elements of string tensors. */
#include "graph/strings.h"
#include "weftnn/value.h"

void weft_string_encode(const char *text, size_t length, char *out_string) {
  if (!out_string) return;
  for (size_t i = 0; text && i < length; i++) {
    *out_string = text[i];
    out_string += text[i] ? 1 : utf8_put(0, out_string);
  }
  *out_string = '\0';
}

size_t weft_string_decode(const char *string, char *out_text) {
  if (!out_text) return 0;
  size_t length = 0;
  for (; string && *string; string++) {
    const bool is_zero = (uint8_t)string[0] == 0xC0 && (uint8_t)string[1] == 0x80;
    out_text[length++] = (char)(is_zero ? 0 : *string);
    string += is_zero;
  }
  out_text[length] = '\0';
  return length;
}
