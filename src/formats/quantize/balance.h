/* Guessing, without data, how large the activations are that each depth of a matrix meets. */
#ifndef WEFT_FORMATS_QUANTIZE_BALANCE_H
#define WEFT_FORMATS_QUANTIZE_BALANCE_H

#include "formats/quantize/weights.h"

/* Both need the form of `w`, and the elements of it and of its input's scaling. */

/* Values that share a scale should be of like size. Gives a factor of at most 1 for each depth,
 * which the weights are divided by and the activations multiplied by, or NULL if none is needed. */
float *balance_factors(arena *memory, const weight *w);

/* Gives how much an error counts at each depth of the balanced matrix, for whole blocks. */
float *balance_importance(arena *memory, const weight *w);

#endif
