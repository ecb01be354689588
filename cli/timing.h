/* The median of some times. */
#ifndef WEFT_CLI_TIMING_H
#define WEFT_CLI_TIMING_H

#include <stddef.h>

/* Sorts at least one sample, and gives their median. */
double sort_for_median(double *samples, size_t count);

#endif
