/* A compiled model's steps: where they run, and what they cost. */
#ifndef WEFT_CLI_STEPS_H
#define WEFT_CLI_STEPS_H

#include "session.h"

typedef struct {
  size_t all, on_cpu, on_reference;
} step_counts;

step_counts steps_count(const weft_model *model);

/* The step's device, or "reference" for the reference evaluator. */
const char *step_place(const weft_step_info *step);

/* "40 steps: 38 on cuda, 2 on the CPU" */
void steps_print_split(const weft_model *model);

/* Runs the model `runs` times. Gives each step's profile with its median time, for `free`, or NULL
 * after a failure. */
weft_step_profile *profile_measure(const session *job, size_t runs);

/* As tables of steps and of kernels, and as a JSON array. */
void profile_print(const weft_model *model, const weft_step_profile *profile);
void profile_print_json(const weft_model *model, const weft_step_profile *profile);

#endif
