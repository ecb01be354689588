/* A classifier's scores as its best classes. */
#ifndef WEFT_CLI_CLASSES_H
#define WEFT_CLI_CLASSES_H

#include "labels.h"

/* Prints the `top` best classes of each row. The classes lie along the last axis that is longer
 * than 1. */
bool classes_print(const char *output_name, const weft_array *scores, size_t top, const labels *l);

#endif
