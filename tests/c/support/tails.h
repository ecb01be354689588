/* What the tests of products share: weights and element-wise tails. */
#ifndef WEFT_TESTS_SUPPORT_TAILS_H
#define WEFT_TESTS_SUPPORT_TAILS_H

#include "support/instruction_sets.h"

/* A float32 constant, or now and then an input. */
value *random_weights(trial *t, int_list shape);

/* `x` after one of the tails that a product should take in: none, a bias, a residual, a clamp, an
 * activation, a gate, or several. */
value *random_tail(trial *t, value *x);

#endif
