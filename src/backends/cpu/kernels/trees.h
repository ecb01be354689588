/* Taking rows down decision trees, with no branch that depends on the data. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_TREES_H
#define WEFT_BACKENDS_CPU_KERNELS_TREES_H

#include <stdint.h>

/* A row is a key for each column: an integer that orders as the feature does. It goes on to
 * `next[key > threshold]`, which is a later fork's index, or negative for a leaf. */
typedef struct {
  int32_t threshold, column;
  int32_t next[2];
} tree_fork;

/* The key of row r in column c is `keys[c * stride + r]`. */
typedef struct {
  const tree_fork *forks;
  const int32_t *keys;
  int64_t stride;
} tree_rows;

/* `sweep` rounds its rows up to a multiple of this at most, in the keys and in the leaves. */
enum { SWEEP_ROWS = 64 };

struct trees_kernels {
  /* The leaves of `count` rows in the tree whose forks lie from `root` up to `end`. Vectors of rows
   * meet every one of those forks, which is the quickest way through a small tree. */
  void (*sweep)(const tree_rows *rows, int32_t root, int32_t end, int64_t count, int32_t *leaves);
  /* Each of `count` places holds a root, and is given the leaf. `spare` has room for `2 * count`.
   * In `walk_rows`, place r is for row r; in `walk_trees`, all are for row 0, at a stride of 1. */
  void (*walk_rows)(const tree_rows *rows, int32_t *places, int64_t count, int32_t *spare);
  void (*walk_trees)(const tree_rows *rows, int32_t *places, int64_t count, int32_t *spare);
};

#endif
