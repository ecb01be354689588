/* An output in a few lines. */
#ifndef WEFT_CLI_SUMMARY_H
#define WEFT_CLI_SUMMARY_H

#include "weftnn/value.h"

/* Prints a tensor's type, shape, range and mean, then its first elements. Of a sequence, it prints
 * the first items. */
bool summary_print(const char *name, const weft_value *value);

#endif
