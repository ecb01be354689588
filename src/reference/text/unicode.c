#include "reference/text/unicode.h"

enum { DOTTED_CAPITAL_I = 0x130, DOTLESS_SMALL_I = 0x131 };

static uint32_t change_case(uint32_t c, const case_options *options) {
  if (options->alphabet == ALPHABET_TURKIC && c == (options->upper ? 'i' : 'I')) {
    return options->upper ? DOTTED_CAPITAL_I : DOTLESS_SMALL_I;
  }
  if (c < 0x80) return c - (options->upper ? 'a' : 'A') < 26 ? c ^ 0x20 : c;
  if (options->alphabet == ALPHABET_ASCII) return c;
  const case_run *run = options->upper ? upper_runs : lower_runs;
  for (int count = options->upper ? upper_runs_count : lower_runs_count; count > 1;) {
    const int half = count / 2;
    if (run[half].first <= c) run += half;
    count -= half;
  }
  return c <= run->last && (c - run->first) % run->step == 0 ? c + (uint32_t)run->shift : c;
}

size_t unicode_change_case(const char *string, const case_options *options, char *out) {
  size_t length = 0;
  char unused[UTF8_LONGEST];
  while (*string) {
    length +=
        (size_t)utf8_put(change_case(utf8_next(&string), options), out ? out + length : unused);
  }
  return length;
}
