/* Telling filters that someone designed from those that were trained.
 *
 * A method that subtracts large terms, such as Winograd's, gives 1e-7 for 0 and 8.999999 for 9.
 * That is harmless after trained weights, but users of a designed filter rely on exact zeros,
 * counts and signs. */
#ifndef WEFT_BACKENDS_CPU_PRODUCT_FLOAT_DESIGNED_FILTERS_H
#define WEFT_BACKENDS_CPU_PRODUCT_FLOAT_DESIGNED_FILTERS_H

#include "backends/weight_log.h"

/* Whether the weights of any one output channel have one sign, have few distinct values, are
 * whole numbers of some coarse unit, or have taps masked or pruned to 0.
 * `filter` is as in weights.h, and lies in `source`. */
bool filters_look_designed(weight_log *log, const tensor *filter, const value *source);

#endif
