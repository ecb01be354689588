/* An array in two lines. */
#ifndef WEFT_CLI_SUMMARY_H
#define WEFT_CLI_SUMMARY_H

#include "weftnn/model.h"

/* Prints its type, shape, range and mean, then its first elements. */
bool summary_print(const char *name, const weft_array *array);

#endif
