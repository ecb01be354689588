/* Trials on every instruction set that this CPU has. */
#ifndef WEFT_TESTS_SUPPORT_INSTRUCTION_SETS_H
#define WEFT_TESTS_SUPPORT_INSTRUCTION_SETS_H

#include "support/trial.h"

/* Checks `spec` with seeds 1 to `seeds`, for a builder that draws its graph at random. For slow
 * emulators, WEFT_TEST_ISAS can name the sets and WEFT_TEST_SEEDS can cap the seeds. */
void trial_check_seeds(trial_spec spec, int seeds);

#endif
