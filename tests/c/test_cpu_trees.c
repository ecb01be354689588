/* The tree kernels against the reference evaluator, whose sums they must match exactly. */
#include <math.h>

#include "graph/ops/classical.h"
#include "support/draws.h"
#include "support/instruction_sets.h"

enum { FEATURES = 5, MOST_BRANCHES = 4000, MOST_VOTES = 40, MOST_TREES = 300, MOST_ROWS = 1100 };

/* Features and thresholds come from one short list, so that they are often equal. */
static double draw_level(trial *t) {
  static const double levels[] = {-INFINITY,   -2, -1e-42, -0.0,  0,        1e-42, 0.1,
                                  0.1 + 1e-12, 1,  3,      1e300, INFINITY, NAN};
  return levels[between(t, 0, COUNT_OF(levels) - 1)];
}

static void *draw_levels(trial *t, data_type type, int64_t count) {
  static double levels[MOST_ROWS * FEATURES];
  for (int64_t i = 0; i < count; i++) element_set_real(type, levels, i, draw_level(t));
  return levels;
}

/* A child is a later branch of the same tree, so many are shared, or else a leaf. */
static int32_t draw_child(trial *t, int32_t parent, int32_t end) {
  if (parent + 1 == end || between(t, 0, 4) == 0) return ~(int32_t)between(t, 0, MOST_VOTES - 1);
  return (int32_t)between(t, parent + 1, end - 1);
}

static void build(trial *t) {
  static tree_branch branches[MOST_BRANCHES];
  tree_vote votes[MOST_VOTES];
  int32_t roots[MOST_TREES], count = 0;
  graph *g = t->graph;
  const data_type type = between(t, 0, 2) ? WEFT_FLOAT32 : WEFT_FLOAT64;
  const tree_options options = {between(t, 1, 4),
                                TRIAL_PICK(t, VOTES_SUM, VOTES_SUM, VOTES_MIN, VOTES_MAX)};
  const dim rows = TRIAL_PICK(t, 1, 2, 15, 16, 17, 63, 65, 200, MOST_ROWS);
  const dim trees = TRIAL_PICK(t, 1, 7, 20, rows < 20 ? MOST_TREES : 3);
  for (int tree = 0; tree < trees; tree++) {
    const int32_t end = count + TRIAL_PICK(t, 0, 1, 3, 7, trees > 20 ? 12 : 200);
    for (roots[tree] = end > count ? count : -1; count < end; count++) {
      tree_branch *b = &branches[count];
      b->feature = (int32_t)between(t, 0, FEATURES - 1);
      b->test = (int32_t)between(t, 0, TEST_COUNT - 1);
      b->nan_passes = (int32_t)between(t, 0, 1);
      for (int side = 0; side < 2; side++) b->child[side] = draw_child(t, count, end);
    }
  }
  for (int i = 0; i < MOST_VOTES; i++) {
    votes[i].target = (int32_t)between(t, NO_TARGET, options.targets - 1);
    votes[i].more = i + 1 < MOST_VOTES && between(t, 0, 2) == 0;
  }
  value *x = trial_input_data(t, type, INTS(rows, FEATURES), draw_levels(t, type, rows * FEATURES));
  value *thresholds = graph_constant(g, type, 1, (dim[]){count}, draw_levels(t, type, count));
  trial_output(t, graph_op(g, OP_TREE_ENSEMBLE,
                           VALUES(x, thresholds, trial_constant(t, type, INTS(MOST_VOTES)),
                                  graph_constant(g, WEFT_INT32, 2, (dim[]){count, 5}, branches),
                                  graph_constant(g, WEFT_INT32, 2, (dim[]){MOST_VOTES, 2}, votes),
                                  graph_constant(g, WEFT_INT32, 1, &trees, roots)),
                           &options));
}

static void random_ensembles(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build, .uses = "trees"}, 80);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(random_ensembles)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
