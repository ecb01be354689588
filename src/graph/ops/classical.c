#include "graph/ops/classical.h"

#include "base/integer.h"
#include "graph/decompose.h"
#include "graph/ops/rules.h"

/* A branch may become two, and both are numbered in 32 bits. */
enum { MAX_TREE_ITEMS = 1 << 29 };

static bool check_tables(graph *g, const node *n) {
  for (int i = TREE_THRESHOLDS; i <= TREE_ROOTS; i++) {
    const value *table = n->inputs.items[i];
    if (!table->data || table->shape[0] > MAX_TREE_ITEMS) {
      graph_fail(g, WEFT_TYPE_ERROR, "%s must be a constant of at most %d rows",
                 op_get(n->op)->operands[i].name, MAX_TREE_ITEMS);
      return false;
    }
    if (i >= TREE_BRANCHES && !rule_type(g, n, i, WEFT_INT32)) return false;
  }
  return rule_shape(g, n, TREE_BRANCHES, INTS(n->inputs.items[TREE_THRESHOLDS]->shape[0], 5)) &&
         rule_shape(g, n, TREE_VOTES, INTS(n->inputs.items[TREE_WEIGHTS]->shape[0], 2));
}

static bool check_child(graph *g, const node *n, int64_t child, int64_t parent) {
  if (child < 0) {
    return rule_range(g, "a leaf", ~child, 0, n->inputs.items[TREE_VOTES]->shape[0] - 1);
  }
  return rule_range(g, "a child", child, parent + 1, n->inputs.items[TREE_BRANCHES]->shape[0] - 1);
}

static void infer_trees(graph *g, node *n) {
  const tree_options *options = n->options;
  if (!check_tables(g, n) || !rule_range(g, "targets", options->targets, 1, MAX_TREE_ITEMS)) return;
  const value *input = n->inputs.items[TREE_INPUT], *branches = n->inputs.items[TREE_BRANCHES],
              *votes = n->inputs.items[TREE_VOTES], *roots = n->inputs.items[TREE_ROOTS];
  int64_t features = 0;
  for (int64_t i = 0; i < branches->shape[0]; i++) {
    tree_branch b = tree_branch_at(branches->data, i);
    if (!rule_range(g, "a feature", b.feature, 0, MAX_TREE_ITEMS) ||
        !rule_range(g, "a test", b.test, 0, TEST_COUNT - 1) || !check_child(g, n, b.child[0], i) ||
        !check_child(g, n, b.child[1], i)) {
      return;
    }
    features = max_i64(features, b.feature + 1);
  }
  for (int64_t i = 0; i < votes->shape[0]; i++) {
    tree_vote vote = tree_vote_at(votes->data, i);
    if (!rule_range(g, "a target", vote.target, NO_TARGET, options->targets - 1) ||
        !rule_range(g, "a vote's `more`", vote.more, 0, i + 1 < votes->shape[0])) {
      return;
    }
  }
  for (int64_t i = 0; i < roots->shape[0]; i++) {
    if (!check_child(g, n, element_int(WEFT_INT32, roots->data, i), -1)) return;
  }
  graph_require_at_least(g, input->shape[1], features, "the number of features");
  node_add_output(g, n, input->type, 2, (dim[]){input->shape[0], options->targets});
}

static void infer_coupling(graph *g, node *n) {
  const value *input = n->inputs.items[0];
  dim classes = ((const coupling_options *)n->options)->classes;
  if (!rule_range(g, "classes", classes, 2, MAX_COUPLED_CLASSES)) return;
  graph_require_equal(g, input->shape[1], classes * (classes - 1) / 2, "the number of pairs");
  node_add_output(g, n, input->type, 2, (dim[]){input->shape[0], classes});
}

#define TYPES_INT32 TYPE_BIT(WEFT_INT32)

const op_def classical_ops[] = {
    {OP_TREE_ENSEMBLE, "treeEnsemble",
     OPERANDS(
         {"input", TYPES_FLOAT, RANK(2)}, {"thresholds", TYPES_FLOAT, RANK(1), OPERAND_SAME_TYPE},
         {"weights", TYPES_FLOAT, RANK(1), OPERAND_SAME_TYPE}, {"branches", TYPES_INT32, RANK(2)},
         {"votes", TYPES_INT32, RANK(2)}, {"roots", TYPES_INT32, RANK(1)}),
     OPTIONS({"targets", OPTION_INT, offsetof(tree_options, targets), 0, 1},
             {"aggregate", OPTION_ENUM, offsetof(tree_options, aggregate),
              .choices = CHOICES("sum", "min", "max")}),
     sizeof(tree_options), infer_trees, 0, ONE_OUTPUT(TYPES_FLOAT, RANK(2)),
     .decompose = decompose_tree_ensemble},
    {OP_PAIRWISE_COUPLING, "pairwiseCoupling", ONE_INPUT(TYPES_FLOAT, RANK(2)),
     OPTIONS({"classes", OPTION_INT, offsetof(coupling_options, classes), 0, 2}),
     sizeof(coupling_options), infer_coupling, 0, ONE_OUTPUT(TYPES_FLOAT, RANK(2))},
    {0},
};
