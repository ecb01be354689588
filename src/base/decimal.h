/* Real numbers as text, whatever the host program's locale is. */
#ifndef WEFT_BASE_DECIMAL_H
#define WEFT_BASE_DECIMAL_H

#include "base/text.h"

/* As strtod. */
double decimal_parse(const char *digits);

/* Appends a short form of the finite `x` that parses back to it, with a fraction or an exponent. */
void decimal_format(double x, text *out);

#endif
