/* Where a compiled model's steps run. */
#ifndef WEFT_CLI_STEPS_H
#define WEFT_CLI_STEPS_H

#include "weftnn/model.h"

typedef struct {
  size_t all, on_cpu, on_reference;
} step_counts;

step_counts steps_count(const weft_model *model);

/* The step's device, or "reference" for the reference evaluator. */
const char *step_place(const weft_step_info *step);

/* "40 steps: 38 on cuda, 2 on the CPU" */
void steps_print_split(const weft_model *model);

#endif
