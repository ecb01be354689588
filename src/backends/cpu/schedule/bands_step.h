/* Running the steps that bands.c has joined. */
#ifndef WEFT_BACKENDS_CPU_SCHEDULE_BANDS_STEP_H
#define WEFT_BACKENDS_CPU_SCHEDULE_BANDS_STEP_H

#include "backends/cpu/common/joining.h"

/* A stage has fewer inputs than MOST_OPERANDS. */
enum { MOST_STAGES = 4, MOST_OPERANDS = 12 };

typedef struct {
  const step *step;
  band_reach reach;
  size_t state_at; /* where its own state is in the joined step's */
} stage;

/* The joined step's `compiled` data. Its inputs are the stages', in this order, without the images
 * between them. */
typedef struct {
  int count;
  stage stages[MOST_STAGES]; /* the last to run first */
} bands_step;

/* Each stage's state is to be added to its `state_size`. */
extern const step_kind bands_kind;

#endif
