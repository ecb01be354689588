/* Parts of a graph, drawn from a trial's generator: sizes, axes, weights and element-wise tails. */
#ifndef WEFT_TESTS_SUPPORT_DRAWS_H
#define WEFT_TESTS_SUPPORT_DRAWS_H

#include "support/trial.h"

/* Both ends are included. */
static inline int64_t between(trial *t, int64_t low, int64_t high) {
  return random_int(&t->random, low, high);
}

/* A size that is often small, and else near a multiple of some vector's length; at most `most`. */
int64_t trial_size(trial *t, int64_t most);

/* Draws a shape of about `most_items` elements at most, and gives it as a list over `out_shape`. */
int_list trial_shape(trial *t, int rank, int64_t most_items, dim *out_shape);

/* The numbers from 0 to `count` - 1, in a random order. */
int_list trial_permutation(trial *t, int count, dim *out_order);

/* Some axes below `rank`, maybe none, in a random order. */
int_list trial_axes(trial *t, int rank, dim *out_axes);

#define TRIAL_PICK(t, ...) trial_pick(t, INTS(__VA_ARGS__))
int trial_pick(trial *t, int_list choices);

/* A float32 constant, or now and then an input. */
value *random_weights(trial *t, int_list shape);

/* `x` after one of the tails that a product should take in: none, a bias, a residual, a clamp, an
 * activation, a gate, or several. */
value *random_tail(trial *t, value *x);

#endif
