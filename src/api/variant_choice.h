/* Which of a model's plans (size_variants.h) an execution's handle runs. It has an execution for
 * each plan that it has used, and the caller's inputs and state move to the one that fits. */
#ifndef WEFT_API_VARIANT_CHOICE_H
#define WEFT_API_VARIANT_CHOICE_H

#include "api/size_variants.h"

typedef struct {
  execution *_Atomic current; /* another thread reads it to cancel */
  int index;                  /* of `current` */
  execution *all[MAX_SIZE_PLANS];
  size_variants *variants; /* NULL if the model has only its main plan */
  int64_t *scratch;
} variant_choice;

/* For a zeroed `c`. Close it either way. */
weft_status variant_choice_open(variant_choice *c, const plan *main_plan, size_variants *variants);
void variant_choice_close(variant_choice *c);

/* Makes `current` an execution that can take the inputs that are set. */
weft_status variant_choice_update(variant_choice *c);

/* Gives the `status` of a call on `current`. If a variant refused the inputs, the message first
 * says which sizes differ. */
weft_status variant_choice_explain(variant_choice *c, weft_status status);

void variant_choice_cancel(variant_choice *c);

/* After each so many runs, or as long a rest, memory that they did not need goes back. */
enum { RUNS_PER_TRIM = 16 };
void variant_choice_trim(variant_choice *c);

#endif
