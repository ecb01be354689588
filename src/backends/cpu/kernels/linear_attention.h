/* One time's work on some columns of a linear attention's state, which is `depth` rows. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_LINEAR_ATTENTION_H
#define WEFT_BACKENDS_CPU_KERNELS_LINEAR_ATTENTION_H

#include <stdbool.h>
#include <stdint.h>

/* The most vectors of columns that a call takes. */
enum { STATE_VECTORS = 4 };

typedef struct {
  const float *from; /* the state before; it may be `to` */
  float *to;
  int64_t from_pitch, to_pitch, depth, columns;
  const float *key, *value;
  const float *factors; /* what decay leaves of each row, `factor_stride` apart */
  int64_t factor_stride;
  bool corrects; /* the change is rate * (value - key . state), and not the value itself */
  float rate, scale;
  /* Queries that follow each other read the new state, to results `result_pitch` apart. */
  const float *queries;
  float *results;
  int64_t query_count, result_pitch;
} state_update;

struct linear_attention_kernels {
  void (*update)(const state_update *u);
};

#endif
