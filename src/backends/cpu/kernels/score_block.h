/* Attention for a block of queries, each of which is a column. Softmax then runs down the columns,
 * so no lane ever needs another. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_SCORE_BLOCK_H
#define WEFT_BACKENDS_CPU_KERNELS_SCORE_BLOCK_H

#include <stdbool.h>
#include <stdint.h>

enum { MAX_BLOCK_QUERIES = 64 };

typedef struct {
  int64_t width;    /* of each dense row below: at most 4 whole vectors */
  float *scores;    /* a row for each key that is in hand */
  int64_t keys;     /* how many those are */
  float *sums;      /* a row for each feature of the values */
  int64_t features; /* 0 until the sums hold something */
  /* The running softmax. It starts at -INFINITY and 0. */
  float most[MAX_BLOCK_QUERIES], total[MAX_BLOCK_QUERIES];
} score_block;

/* A number for each score: dense rows like the scores', or one number for each key. */
typedef struct {
  const float *data;
  bool per_key;
} score_operand;

typedef struct score_block_kernels {
  /* Sets the scores where `keep` is 0 to `fill`. */
  void (*keep)(score_block *b, score_operand keep, float fill);
  void (*add)(score_block *b, score_operand bias);
  /* Query i sees only the first `seen` + i keys. */
  void (*hide_later)(score_block *b, int64_t seen);
  /* Turns the scores into weights relative to the largest so far, and makes the sums so too. */
  void (*weigh)(score_block *b);
  /* Writes the first queries' results as rows. One whose total is 0 or NaN gets the given number.
   */
  void (*finish)(const score_block *b, int64_t queries, float if_masked, float if_nan, float *rows,
                 int64_t row_stride);
  /* The largest number in each column of some rows, and the largest magnitude in all. A NaN counts
   * as infinity. */
  void (*column_maxima)(const float *from, int64_t stride, int64_t rows, int64_t columns,
                        float *out);
  float (*magnitude)(const float *from, int64_t stride, int64_t rows, int64_t columns);
} score_block_kernels;

#endif
