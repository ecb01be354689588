/* A tree ensemble between a node's attributes and the graph: its branches are in any order, and may
 * form a cycle. */
#ifndef WEFT_FORMATS_ONNX_OPERATORS_ML_TREE_DRAFT_H
#define WEFT_FORMATS_ONNX_OPERATORS_ML_TREE_DRAFT_H

#include "formats/onnx/node.h"
#include "graph/ops/classical.h"

typedef struct {
  tree_branch branch;
  double threshold;
  int source; /* its place in the attributes, for messages */
} draft_branch;

typedef struct {
  tree_vote vote;
  double weight;
  int64_t tree;     /* its id, in the older operators */
  int32_t moved_to; /* for tree_draft_drop_zeros */
} draft_vote;

/* A zeroed one is empty. Children and roots are in range. */
typedef struct {
  VECTOR(draft_branch) branches;
  VECTOR(draft_vote) votes;
  VECTOR(int32_t) roots;
} tree_draft;

void tree_draft_free(tree_draft *d);

/* Each fills a draft from the attributes of an ensemble with so many targets, or fails. The first
 * is for the older operators, where the lists of votes have names that start with `prefix`. */
void tree_draft_read_listed(onnx_node *n, const char *prefix, int64_t targets, tree_draft *d);
void tree_draft_read_indexed(onnx_node *n, int64_t targets, tree_draft *d);

/* Takes out votes of weight 0, but leaves each leaf one. In a sum they change nothing, and they are
 * most of the votes of a forest that classifies. */
void tree_draft_drop_zeros(tree_draft *d);

/* The treeEnsemble of `x`, in its type. A cycle is a failure. */
value *tree_draft_build(graph *g, const tree_draft *d, value *x, tree_options options);

/* The list `name` or, from opset 3, the tensor `name`_as_tensor; NULL if there is neither. */
value *tree_reals(onnx_node *n, const char *name);

#endif
