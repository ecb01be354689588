/* Trials on every instruction set that this CPU has. */
#ifndef WEFT_TESTS_SUPPORT_INSTRUCTION_SETS_H
#define WEFT_TESTS_SUPPORT_INSTRUCTION_SETS_H

#include "support/trial.h"

/* Checks `spec` with seeds 1 to `seeds`, for a builder that draws its graph at random. For slow
 * emulators, WEFT_TEST_ISAS can name the sets and WEFT_TEST_SEEDS can cap the seeds. */
void trial_check_seeds(trial_spec spec, int seeds);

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

#endif
