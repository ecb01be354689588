/* Attention for one query, whose scores are a row. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_ATTENTION_H
#define WEFT_BACKENDS_CPU_KERNELS_ATTENTION_H

#include <stdint.h>

/* A query's softmax over the keys seen so far. It starts at {-INFINITY, 0}. */
typedef struct {
  float most, sum;
} running_softmax;

typedef struct attention_kernels {
  /* The dot products of one query with `count` keys that are `key_stride` apart. */
  void (*dots)(const float *query, const float *keys, int64_t key_stride, int64_t depth,
               int64_t count, float *scores);
  /* Scales the scores where `keep` is not 0, and sets the others to `fill`. */
  void (*mask)(float *scores, const uint8_t *keep, int64_t keep_stride, float scale, float fill,
               int64_t count);
  /* Turns `count` scores, times `scale` and plus `bias` (or NULL), into weights relative to the
   * largest so far. Gives the factor that makes the earlier weights so too. `scores` has room for
   * whole vectors. */
  float (*weigh)(float *scores, const float *bias, float scale, int64_t count,
                 running_softmax *softmax);
  /* Adds `count` rows of values, each times its weight, to the `features` sums. */
  void (*mix)(const float *weights, const float *values, int64_t value_stride, int64_t count,
              int64_t features, float *sums);
  void (*scale)(const float *from, float factor, int64_t count, float *to);
} attention_kernels;

#endif
