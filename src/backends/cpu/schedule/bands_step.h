/* The step that bands.c makes of several others. */
#ifndef WEFT_BACKENDS_CPU_SCHEDULE_BANDS_STEP_H
#define WEFT_BACKENDS_CPU_SCHEDULE_BANDS_STEP_H

#include "backends/cpu/schedule/bands.h"

/* A stage's operands and state must fit these. */
enum { MAX_STAGES = 4, MAX_OPERANDS = 12, STATE_BYTES = 2560 };

typedef struct {
  step step;
  band_reach reach;
} stage;

/* Its `compiled`. Its inputs are the stages', in this order, without the images between them. */
typedef struct {
  int count;
  stage stages[MAX_STAGES]; /* the last to run first */
  char name[64];
  step_kind kind; /* bands_kind, with that name */
} bands_step;

extern const step_kind bands_kind;

static inline const band_kind *kind_of(const step *s) {
  return (const band_kind *)s->kind;
}

static inline int64_t rows_read(const band_reach *r, int64_t rows) {
  return (rows - 1) * r->stride + r->span;
}

#endif
