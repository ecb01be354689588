/* A tree ensemble in the form that the kernels read, where every test is one comparison of
 * integers.
 *
 * A feature becomes a key that orders as it does. NaN becomes the least key or the greatest, so a
 * feature has two columns of keys if its tests send NaN both ways. */
#ifndef WEFT_BACKENDS_CPU_TREES_FOREST_H
#define WEFT_BACKENDS_CPU_TREES_FOREST_H

#include "backends/cpu/kernels/trees.h"
#include "graph/ops/classical.h"

typedef struct {
  int32_t feature, nan_key;
} key_column;

typedef struct {
  int32_t end; /* its forks lie from its root up to here */
  float depth; /* of a path, on average, if each fork sends as many rows one way as the other */
} tree_extent;

/* A leaf ~i has the votes from i up to the first whose `more` is not set. */
typedef struct {
  float weight;
  uint32_t target : 31, more : 1;
} packed_vote;

typedef struct {
  int32_t tree_count, column_count;
  tree_fork *forks;
  int32_t *roots;
  tree_extent *extents;
  key_column *columns;
  packed_vote *votes;
  /* For float64 only: the votes' weights, and the thresholds in order. */
  double *wide_weights, *ladder;
  int32_t rungs;
} forest;

/* Packs a treeEnsemble node into a zeroed forest, which needs freeing even after a failure. */
weft_status forest_pack(forest *f, const node *n);
void forest_free(forest *f);

/* Writes the keys of `count` rows of the input from `first` on, laid out as in tree_rows. */
void forest_make_keys(const forest *f, const tensor *input, int64_t first, int64_t count,
                      int32_t *keys, int64_t stride);

#endif
