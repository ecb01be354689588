/* Tree ensembles, and the coupling of pairwise probabilities. */
#include "graph/ops/classical.h"

#include "reference/family.h"

static bool passes(tree_branch branch, double x, double threshold) {
  const bool results[TEST_COUNT] = {
      [TEST_LEQ] = x <= threshold, [TEST_LT] = (x < threshold), [TEST_GTE] = x >= threshold,
      [TEST_GT] = (x > threshold), [TEST_EQ] = x == threshold,  [TEST_NEQ] = x != threshold};
  return results[branch.test] || (branch.nan_passes && isnan(x));
}

/* The first vote of the leaf that a row reaches. */
static int64_t find_leaf(const tensor *in, int64_t row, int64_t tree) {
  int64_t at = int_at(&in[TREE_ROOTS], tree);
  while (at >= 0) {
    tree_branch branch = tree_branch_at(in[TREE_BRANCHES].data, at);
    double x = real_at(&in[TREE_INPUT], row * in[TREE_INPUT].shape[1] + branch.feature);
    at = branch.child[passes(branch, x, real_at(&in[TREE_THRESHOLDS], at))];
  }
  return ~at;
}

static weft_status evaluate_trees(reference_call *call) {
  const tensor *in = call->inputs, *out = call->outputs;
  const vote_rule rule = ((const tree_options *)call->options)->aggregate;
  const int64_t count = tensor_count(out);
  /* fmin and fmax pass over a NaN, which thus stands for no vote yet. */
  for (int64_t i = 0; i < count; i++) set_real(out, i, rule == VOTES_SUM ? 0 : NAN);
  for (int64_t row = 0; row < out->shape[0] && !stop_requested(); row++) {
    for (int64_t tree = 0; tree < in[TREE_ROOTS].shape[0]; tree++) {
      tree_vote vote = {.more = true};
      for (int64_t i = find_leaf(in, row, tree); vote.more; i++) {
        vote = tree_vote_at(in[TREE_VOTES].data, i);
        if (vote.target == NO_TARGET) continue;
        const int64_t at = row * out->shape[1] + vote.target;
        const double a = real_at(out, at), b = real_at(&in[TREE_WEIGHTS], i);
        set_real(out, at, rule == VOTES_SUM ? a + b : rule == VOTES_MIN ? fmin(a, b) : fmax(a, b));
      }
    }
  }
  for (int64_t i = 0; rule != VOTES_SUM && i < count; i++) {
    if (isnan(real_at(out, i))) set_real(out, i, 0);
  }
  return WEFT_OK;
}

/* Sets `qp` to the product of `q` and `p`, and gives its product with `p`. */
static double quadratic_form(const double *q, const double *p, double *qp, int64_t size) {
  double form = 0;
  for (int64_t i = 0; i < size; i++) {
    qp[i] = 0;
    for (int64_t j = 0; j < size; j++) qp[i] += q[i * size + j] * p[j];
    form += p[i] * qp[i];
  }
  return form;
}

/* Lowers the quadratic form of `q` one coordinate at a time, keeping the sum of `p` at 1. It stops
 * as early as LIBSVM does, since a model's author saw those results and not the exact ones. */
static void minimise(const double *q, double *p, double *qp, int64_t size) {
  for (int64_t i = 0; i < size; i++) p[i] = 1 / (double)size;
  for (int round = 0; round < 100 && !stop_requested(); round++) {
    double form = quadratic_form(q, p, qp, size), worst = 0;
    for (int64_t i = 0; i < size; i++) worst = real_max(worst, fabs(qp[i] - form));
    if (worst < 0.005 / (double)size) return;
    for (int64_t i = 0; i < size; i++) {
      const double *row = q + i * size;
      const double move = (form - qp[i]) / row[i], shrink = 1 / (1 + move);
      form = (form + move * (move * row[i] + 2 * qp[i])) * shrink * shrink;
      p[i] += move;
      for (int64_t j = 0; j < size; j++) {
        qp[j] = (qp[j] + move * row[j]) * shrink;
        p[j] *= shrink;
      }
    }
  }
}

static weft_status evaluate_coupling(reference_call *call) {
  const tensor *out = call->outputs;
  const int64_t size = out->shape[1];
  double *q = reference_scratch(call, size * (size + 2), sizeof *q);
  TRY_ALLOC(q);
  double *p = q + size * size;
  for (int64_t row = 0, pair = 0; row < out->shape[0] && !stop_requested(); row++) {
    for (int64_t i = 0; i < size; i++) q[i * size + i] = 0;
    for (int64_t i = 0; i < size; i++) {
      for (int64_t j = i + 1; j < size; j++) {
        double wins = 1 / (1 + exp(real_at(call->inputs, pair++)));
        wins = real_min(real_max(wins, 1e-7), 1 - 1e-7);
        q[i * size + i] += (1 - wins) * (1 - wins);
        q[j * size + j] += wins * wins;
        q[i * size + j] = q[j * size + i] = -wins * (1 - wins);
      }
    }
    minimise(q, p, p + size, size);
    for (int64_t i = 0; i < size; i++) set_real(out, row * size + i, p[i]);
  }
  return WEFT_OK;
}

evaluator *classical_evaluator(op_id op) {
  if (op == OP_TREE_ENSEMBLE) return evaluate_trees;
  return op == OP_PAIRWISE_COUPLING ? evaluate_coupling : NULL;
}
