/* What the tests of products share: sizes around the kernels' tiles, and element-wise tails. */
#ifndef WEFT_TESTS_SUPPORT_TAILS_H
#define WEFT_TESTS_SUPPORT_TAILS_H

#include "support/trial.h"

#define PICK(t, ...) pick_from(t, INTS(__VA_ARGS__))
dim pick_from(trial *t, int_list choices);

/* A float32 constant, or now and then an input. */
value *random_weights(trial *t, int_list shape);

/* `x` after one of the tails that a product should take in: none, a bias, a residual, a clamp, an
 * activation, a gate, or several. */
value *random_tail(trial *t, value *x);

/* Checks `spec` with each of so many seeds, on each instruction set. */
void check_seeds(trial_spec spec, int seeds);

#endif
