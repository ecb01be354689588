#include "base/decimal.h"

#include <float.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/system.h"

static locale_t plain_locale;
static once plain_locale_made = ONCE_INIT;

static void make_plain_locale(void) {
  plain_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

/* Gives the thread's locale until now. */
static locale_t use_plain_locale(void) {
  once_run(&plain_locale_made, make_plain_locale);
  return uselocale(plain_locale);
}

double decimal_parse(const char *digits) {
  locale_t before = use_plain_locale();
  double x = strtod(digits, NULL);
  uselocale(before);
  return x;
}

void decimal_format(double x, text *out) {
  locale_t before = use_plain_locale();
  char digits[32];
  for (int precision = DBL_DIG; precision <= DBL_DECIMAL_DIG; precision++) {
    snprintf(digits, sizeof digits, "%.*g", precision, x);
    if (strtod(digits, NULL) == x) break;
  }
  uselocale(before);
  text_format(out, "%s%s", digits, strpbrk(digits, ".e") ? "" : ".0");
}
