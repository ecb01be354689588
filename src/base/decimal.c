#include "base/decimal.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/os.h"

double decimal_parse(const char *digits) {
  return os_parse_real(digits);
}

void decimal_format(double x, text *out) {
  char digits[40];
  for (int precision = DBL_DIG; precision <= DBL_DECIMAL_DIG; precision++) {
    snprintf(digits, sizeof digits, "%.*g", precision, x);
    if (strtod(digits, NULL) == x) break;
  }
  /* The locale's decimal point, of any length, is what lies between the digits. */
  const int whole = (int)strspn(digits, "-0123456789");
  const char *rest = digits + whole + strcspn(digits + whole, "e0123456789");
  text_format(out, "%.*s%s%s", whole, digits, *rest == 'e' ? "" : ".", *rest ? rest : "0");
}
