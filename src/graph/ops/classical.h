/* Extensions for classical machine learning: what its models need that cannot be composed. */
#ifndef WEFT_GRAPH_OPS_CLASSICAL_H
#define WEFT_GRAPH_OPS_CLASSICAL_H

#include <string.h>

#include "graph/graph.h"

/* treeEnsemble(input [N, F], thresholds [M], weights [V], branches [M, 5], votes [V, 2], roots [T])
 * is [N, targets]. All but the input are constants, and the last three are int32.
 *
 * A row goes down each tree to a leaf, which is a run of votes, each a weight for one target. The
 * votes are combined in the trees' order and in the input's type, so that ties between classes fall
 * the same way everywhere. A target with no vote is 0.
 *
 * A root or a child is a branch's index, or else ~i for the leaf that starts at vote i. A branch
 * comes before its children, so there is no cycle. Branches may share a child. */
enum { TREE_INPUT, TREE_THRESHOLDS, TREE_WEIGHTS, TREE_BRANCHES, TREE_VOTES, TREE_ROOTS };

/* How a feature is compared with a threshold. The numbers are ONNX's. */
typedef enum { TEST_LEQ, TEST_LT, TEST_GTE, TEST_GT, TEST_EQ, TEST_NEQ, TEST_COUNT } tree_test;

typedef struct {
  int32_t feature, test;
  int32_t nan_passes; /* if not 0, a NaN feature passes whatever the test */
  int32_t child[2];   /* for failing the test, and for passing it */
} tree_branch;

enum { NO_TARGET = -1 }; /* of the one vote of a leaf that gives nothing */

typedef struct {
  int32_t target;
  int32_t more; /* if not 0, the next vote is of the same leaf */
} tree_vote;

typedef enum { VOTES_SUM, VOTES_MIN, VOTES_MAX } vote_rule;

typedef struct {
  dim targets;
  vote_rule aggregate;
} tree_options;

/* These read the operands' data, which may be unaligned. */
static inline tree_branch tree_branch_at(const void *branches, int64_t index) {
  tree_branch branch;
  memcpy(&branch, (const char *)branches + (size_t)index * sizeof branch, sizeof branch);
  return branch;
}

static inline tree_vote tree_vote_at(const void *votes, int64_t index) {
  tree_vote vote;
  memcpy(&vote, (const char *)votes + (size_t)index * sizeof vote, sizeof vote);
  return vote;
}

/* pairwiseCoupling(input [N, C * (C - 1) / 2]) is [N, C]: the probabilities of C classes that agree
 * best with those of each pair, by the second method of Wu, Lin and Weng (2004). The input has the
 * log-odds of j against i, for the pairs i < j in row-major order. */
typedef struct {
  dim classes;
} coupling_options;

enum { MAX_COUPLED_CLASSES = 1 << 15 };

#endif
