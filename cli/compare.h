/* Whether an output is the one that was expected. */
#ifndef WEFT_CLI_COMPARE_H
#define WEFT_CLI_COMPARE_H

#include "settings.h"

/* Fails with how the arrays differ. Integers must be equal, floats within the tolerances of `s`,
 * and NaN equals NaN. Raises `*worst_error` to the largest difference between floats. */
bool compare_arrays(const weft_array *found, const weft_array *expected, const settings *s,
                    double *worst_error);

#endif
