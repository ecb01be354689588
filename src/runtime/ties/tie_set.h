/* The ties of one execution. */
#ifndef WEFT_RUNTIME_TIES_TIE_SET_H
#define WEFT_RUNTIME_TIES_TIE_SET_H

#include "runtime/ties/tie.h"

typedef struct {
  const plan *plan;
  VECTOR(tie *) all;
  tie **of_input, **of_output; /* NULL for one that is not tied */
} tie_set;

/* A zeroed set may be freed too. */
weft_status tie_set_create(const plan *p, arena *memory, tie_set *out_set);
void tie_set_free(tie_set *set);

/* Fails if either is tied already, or if the input could never take the output. */
weft_status tie_set_check(const tie_set *set, int output, int input);

/* As tie_create. The set owns the tie. */
weft_status tie_set_add(tie_set *set, int output, int input, tied_state *shared, tie **out_tie);

#endif
