/* The tree ensembles: a treeEnsemble node, and compositions for what follows its votes. */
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

/* Converters write a classifier of two classes as votes for one, class 0, whose sum is the score of
 * class 1: a probability if no weight is negative, and else a margin. */
static void import_tree_classifier(onnx_node *n) {
  graph *g = n->graph;
  value *labels = ml_labels(n, "classlabels_int64s"), *base = tree_reals(n, "base_values");
  const dim classes = size_from_end(labels, 1), bases = base ? size_from_end(base, 1) : 0;
  const ml_post post = ml_post_transform(n);
  tree_draft d = {0};
  tree_draft_read_listed(n, "class", classes, &d);
  bool margin = false, voted[2] = {0};
  for (int i = 0; i < d.votes.count; i++) {
    const draft_vote *v = &d.votes.items[i];
    margin |= v->weight < 0;
    if (v->vote.target != NO_TARGET) voted[v->vote.target > 0] = true;
  }
  const bool one_sided = classes == 2 && !(voted[0] && voted[1]) && bases < 2;
  const double cut = margin ? 0 : 0.5;
  if (one_sided && !voted[1]) {
    value *y = add_base(n, collect_votes(n, &d, 1, AGGREGATE_SUM), base);
    ml_set_classes(n, labels, ml_class_above(g, y, cut), ml_two_scores(g, y, post, margin));
    return;
  }
  if (classes == 2 && bases == 1) base = pad_axis(g, base, 0, 0, 1, 0);
  value *y = add_base(n, collect_votes(n, &d, classes, AGGREGATE_SUM), base);
  value *top =
      one_sided ? ml_class_above(g, op_slice_axis(g, y, 1, 1, 1), cut) : ml_top_class(g, y);
  ml_set_classes(n, labels, top, ml_transform(g, y, post));
}

const onnx_operator ml_tree_operators[] = {
    {"TreeEnsemble", import_tree_ensemble, 5},
    {"TreeEnsembleClassifier", import_tree_classifier, 1},
    {"TreeEnsembleRegressor", import_tree_regressor, 1},
    {0},
};
