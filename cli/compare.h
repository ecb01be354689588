/* Whether an output is the one that was expected. */
#ifndef WEFT_CLI_COMPARE_H
#define WEFT_CLI_COMPARE_H

#include "settings.h"
#include "weftnn/value.h"

/* Fails with how the values differ. Integers and strings must be equal, floats within the
 * tolerances of `s`, and NaN equals NaN. Raises `*worst_error` to the largest difference between
 * floats. */
bool compare_values(const weft_value *found, const weft_value *expected, const settings *s,
                    double *worst_error);

#endif
