/* What each step of a model costs. */
#ifndef WEFT_CLI_PROFILE_H
#define WEFT_CLI_PROFILE_H

#include "session.h"

typedef struct {
  weft_profile_entry *steps; /* for `free` */
  size_t count;
} step_profile;

/* Runs the model `runs` times. Gives the steps of the last run, with their median times. */
bool profile_measure(const session *job, size_t runs, step_profile *out_profile);

/* As tables of steps and of kernels, and as a JSON array. */
void profile_print(const step_profile *profile);
void profile_print_json(const step_profile *profile);

/* Writes the page that --page names. */
bool profile_draw(const session *job, const step_profile *profile);

#endif
