/* What each step of a model costs. */
#ifndef WEFT_CLI_PROFILE_H
#define WEFT_CLI_PROFILE_H

#include "session.h"

typedef struct {
  weft_step_profile cost;
  size_t tasks;
} profiled_step;

/* Runs the model `runs` times. Gives each step's profile with its median time, for `free`, or NULL
 * after a failure. */
profiled_step *profile_measure(const session *job, size_t runs);

/* As tables of steps and of kernels, and as a JSON array. */
void profile_print(const weft_model *model, const profiled_step *profile);
void profile_print_json(const weft_model *model, const profiled_step *profile);

#endif
