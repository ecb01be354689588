/* The tree ensembles: a treeEnsemble node, and compositions for what follows its votes. */
#include <math.h>

#include "formats/onnx/operators/ml/common.h"
#include "formats/onnx/operators/ml/tree_draft.h"

enum { MAX_TARGETS = 1 << 29 };

/* The numbers are TreeEnsemble's. */
enum { AGGREGATE_AVERAGE, AGGREGATE_SUM, AGGREGATE_MIN, AGGREGATE_MAX };

/* Trees work in float32, unless that would round the input or move a threshold. */
static data_type working_type(onnx_node *n, const tree_draft *d) {
  bool wide = onnx_input(n, 0)->type == WEFT_FLOAT64;
  for (int i = 0; i < d->branches.count && !wide; i++) {
    const double threshold = d->branches.items[i].threshold;
    wide = threshold < (float)threshold || threshold > (float)threshold;
  }
  return wide ? WEFT_FLOAT64 : WEFT_FLOAT32;
}

/* Frees the draft. */
static value *collect_votes(onnx_node *n, tree_draft *d, int64_t targets, int aggregate) {
  graph *g = n->graph;
  const vote_rule rules[] = {VOTES_SUM, VOTES_SUM, VOTES_MIN, VOTES_MAX};
  if (rules[aggregate] == VOTES_SUM && !graph_failed(g)) tree_draft_drop_zeros(d);
  value *y = tree_draft_build(g, d, ml_rows(n, working_type(n, d)),
                              (tree_options){targets, rules[aggregate]});
  if (aggregate == AGGREGATE_AVERAGE && d->roots.count > 1) {
    y = op_div(g, y, scalar_like(g, y, d->roots.count));
  }
  tree_draft_free(d);
  return y;
}

static value *add_base(onnx_node *n, value *y, value *base) {
  if (!base) return y;
  onnx_check_count(n, "base_values", (int)size_from_end(base, 1), (int)size_from_end(y, 1));
  return op_add(n->graph, y, op_cast(n->graph, base, y->type));
}

static void import_tree_ensemble(onnx_node *n) {
  const int64_t targets = onnx_int_in(n, "n_targets", 0, 1, MAX_TARGETS);
  const int aggregate = (int)onnx_int_in(n, "aggregate_function", AGGREGATE_SUM, 0, AGGREGATE_MAX);
  const ml_post post = (ml_post)onnx_int_in(n, "post_transform", POST_NONE, 0, POST_PROBIT);
  tree_draft d = {0};
  tree_draft_read_indexed(n, targets, &d);
  value *y = ml_transform(n->graph, collect_votes(n, &d, targets, aggregate), post);
  onnx_set_output(n, 0, op_cast(n->graph, y, onnx_input(n, 0)->type));
}

static void import_tree_regressor(onnx_node *n) {
  const int64_t targets = onnx_int_in(n, "n_targets", 0, 1, MAX_TARGETS);
  const int aggregate =
      onnx_choice(n, "aggregate_function", CHOICES("AVERAGE", "SUM", "MIN", "MAX"), AGGREGATE_SUM);
  tree_draft d = {0};
  tree_draft_read_listed(n, "target", targets, &d);
  value *y = add_base(n, collect_votes(n, &d, targets, aggregate), tree_reals(n, "base_values"));
  y = op_cast(n->graph, y, WEFT_FLOAT32);
  onnx_set_output(n, 0, ml_transform(n->graph, y, ml_post_transform(n)));
}

/* Whether each class has a tree in which every leaf votes for it. Says no if the trees' nodes are
 * interleaved. */
static bool all_get_votes(onnx_node *n, const tree_draft *d, dim classes) {
  enum { CERTAIN = -1 };
  /* By class: the leaf after its unbroken run of votes from the start of a tree. */
  int *reach = onnx_alloc(n, classes, sizeof *reach), leaf = 0, trees = 0, certain = 0;
  const draft_vote *votes = d->votes.items;
  for (int start = 0, end = 0; reach && start < d->votes.count; start = end, trees++) {
    for (const int first = leaf; end < d->votes.count && votes[end].tree == votes[start].tree;) {
      const tree_vote v = votes[end++].vote;
      if (v.target != NO_TARGET && reach[v.target] != CERTAIN &&
          (leaf == first || reach[v.target] == leaf)) {
        reach[v.target] = leaf + 1;
      }
      leaf += !v.more;
    }
    for (int i = start; i < end; i++) {
      const int32_t target = votes[i].vote.target;
      if (target == NO_TARGET || reach[target] != leaf) continue;
      reach[target] = CERTAIN;
      certain++;
    }
  }
  return certain == classes && trees == d->roots.count;
}

/* `scores` with minus infinity for each class that got no vote. It takes a second walk of the
 * trees, which counts the votes. */
static value *without_unvoted(onnx_node *n, value *scores, dim classes) {
  graph *g = n->graph;
  tree_draft d = {0};
  tree_draft_read_listed(n, "class", classes, &d);
  for (int i = 0; i < d.votes.count; i++) d.votes.items[i].weight = 1;
  value *counts = collect_votes(n, &d, classes, AGGREGATE_SUM);
  return op_where(g, op_greater(g, counts, scalar_like(g, counts, 0)), scores,
                  scalar_like(g, scores, -INFINITY));
}

/* Moves each leaf's weights into its first vote, the only one that counts once an ensemble of one
 * target is written as ONNX. */
static void merge_votes(tree_draft *d) {
  for (int i = d->votes.count - 1; i > 0; i--) {
    draft_vote *v = &d->votes.items[i];
    if (!v[-1].vote.more) continue;
    v[-1].weight += v->weight;
    v->weight = 0;
  }
}

/* Converters write a classifier of two classes as votes for one, class 0, whose sum is the score of
 * class 1: a probability if no weight is negative, and else a margin. */
static void classify_by_one_sum(onnx_node *n, tree_draft *d, value *labels, bool margin) {
  graph *g = n->graph;
  const ml_post post = ml_post_transform(n);
  value *base = tree_reals(n, "base_values");
  const bool two_bases = base && size_from_end(base, 1) == 2;
  merge_votes(d);
  value *y = collect_votes(n, d, 1, AGGREGATE_SUM);
  y = add_base(n, y, two_bases ? op_slice_axis(g, base, 0, 0, 1) : base);
  value *scores = two_bases ? ml_transform(g, pad_axis(g, y, 1, 0, 1, 0), post)
                            : ml_two_scores(g, y, post, margin);
  ml_set_classes(n, labels, ml_class_above(g, y, margin ? 0 : 0.5), scores);
}

static void import_tree_classifier(onnx_node *n) {
  graph *g = n->graph;
  value *labels = ml_labels(n, "classlabels_int64s");
  const dim classes = size_from_end(labels, 1);
  tree_draft d = {0};
  tree_draft_read_listed(n, "class", classes, &d);
  bool margin = false, all_positive = true, voted[2] = {0};
  for (int i = 0; i < d.votes.count; i++) {
    const draft_vote *v = &d.votes.items[i];
    if (v->vote.target == NO_TARGET) continue;
    margin |= v->weight < 0;
    all_positive &= v->weight > 0;
    voted[v->vote.target > 0] = true;
  }
  if (classes == 2 && !voted[1]) {
    classify_by_one_sum(n, &d, labels, margin);
    return;
  }
  value *base = tree_reals(n, "base_values");
  const dim bases = base ? size_from_end(base, 1) : 0;
  const bool unvoted_may_lead =
      classes > 2 && !base && !all_positive && !graph_failed(g) && !all_get_votes(n, &d, classes);
  if (classes == 2 && bases == 1) base = pad_axis(g, base, 0, 0, 1, 0);
  value *y = add_base(n, collect_votes(n, &d, classes, AGGREGATE_SUM), base);
  value *top = classes == 2 && !voted[0] && bases < 2
                   ? ml_class_above(g, op_slice_axis(g, y, 1, 1, 1), margin ? 0 : 0.5)
                   : ml_top_class(g, unvoted_may_lead ? without_unvoted(n, y, classes) : y);
  ml_set_classes(n, labels, top, ml_transform(g, y, ml_post_transform(n)));
}

const onnx_operator ml_tree_operators[] = {
    {"TreeEnsemble", import_tree_ensemble, 5},
    {"TreeEnsembleClassifier", import_tree_classifier, 1},
    {"TreeEnsembleRegressor", import_tree_regressor, 1},
    {0},
};
