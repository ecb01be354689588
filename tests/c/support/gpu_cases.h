/* Graphs that between them reach every kind of GPU kernel. */
#ifndef WEFT_TESTS_SUPPORT_GPU_CASES_H
#define WEFT_TESTS_SUPPORT_GPU_CASES_H

#include "support/trial.h"

typedef struct {
  trial_spec spec; /* without a device */
  bool quick;      /* in the sample that is run even on software devices */
  bool each_tile;  /* is to be run with every tile */
} gpu_case;

/* Ends with one that has no `build`. */
extern const gpu_case gpu_cases[];

#endif
