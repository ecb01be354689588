/* Attention for one query, whose scores are a row. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_ATTENTION_H
#define WEFT_BACKENDS_CPU_KERNELS_ATTENTION_H

#include <stdint.h>

/* A query's softmax over some of the keys. */
typedef struct {
  float most, sum;
} partial_softmax;

/* `count` keys or values of `size` floats. */
typedef struct {
  const float *data;
  int64_t stride, count, size;
  /* For every four of them, so many cache lines are fetched from here on. */
  const char *prefetch;
  int64_t prefetch_lines;
} attention_rows;

typedef struct attention_kernels {
  void (*dots)(const float *query, const attention_rows *keys, float *scores);
  /* Scales the scores where `keep` is not 0, and sets the others to `fill`. */
  void (*mask)(float *scores, const uint8_t *keep, int64_t keep_stride, float scale, float fill,
               int64_t count);
  /* Turns `count` scores, times `scale` and plus `bias` (or NULL), into weights relative to the
   * largest. `scores` has room for whole vectors. */
  partial_softmax (*weigh)(float *scores, const float *bias, float scale, int64_t count);
  /* The sum of the values, each times its weight. */
  void (*mix)(const float *weights, const attention_rows *values, float *sums);
  void (*scale)(const float *from, float factor, int64_t count, float *to);
  /* Each score becomes limit * tanh(score * factor). */
  void (*cap)(float *scores, float factor, float limit, int64_t count);
} attention_kernels;

#endif
