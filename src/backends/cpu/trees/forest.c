#include "backends/cpu/trees/forest.h"

#include <math.h>
#include <stdlib.h>

#include "base/integer.h"
#include "base/memory.h"

/* The bits of a float, as a signed magnitude. Both zeros are 0. */
static inline int32_t float_key(float x, int32_t nan_key) {
  int32_t bits;
  memcpy(&bits, &x, sizeof bits);
  const int32_t magnitude = bits & INT32_MAX, sign = -(bits < 0);
  return magnitude > 0x7F800000 ? nan_key : (magnitude ^ sign) - sign;
}

/* A double has too many bits, so its key is its place among the thresholds: odd if it equals one,
 * and even if it lies between two. The ladder ends with a NaN. */
static int32_t double_key(const forest *f, double x, int32_t nan_key) {
  int32_t below = 0;
  for (int32_t span = f->rungs; span > 0; span /= 2) {
    below += f->ladder[below + span / 2] < x ? span - span / 2 : 0;
  }
  return isnan(x) ? nan_key : 2 * below + (f->ladder[below] == x);
}

void forest_make_keys(const forest *f, const tensor *input, int64_t first, int64_t count,
                      int32_t *keys, int64_t stride) {
  const int64_t width = input->shape[1];
  for (int32_t c = 0, columns = f->column_count; c < columns; c++, keys += stride) {
    const key_column column = f->columns[c];
    const int64_t start = first * width + column.feature;
    if (f->ladder) {
      const double *x = (const double *)input->data + start;
      for (int64_t r = 0; r < count; r++) keys[r] = double_key(f, x[r * width], column.nan_key);
    } else {
      const float *x = (const float *)input->data + start;
      for (int64_t r = 0; r < count; r++) keys[r] = float_key(x[r * width], column.nan_key);
    }
  }
}

static int compare_doubles(const void *a, const void *b) {
  const double x = *(const double *)a, y = *(const double *)b;
  return (x > y) - (x < y);
}

static weft_status make_ladder(forest *f, const value *thresholds) {
  TRY_ALLOC(f->ladder = memory_alloc_zeroed((size_t)thresholds->shape[0] + 1, sizeof(double)));
  for (int64_t i = 0; i < thresholds->shape[0]; i++) {
    f->ladder[f->rungs] = element_real(WEFT_FLOAT64, thresholds->data, i);
    f->rungs += !isnan(f->ladder[f->rungs]);
  }
  qsort(f->ladder, (size_t)f->rungs, sizeof(double), compare_doubles);
  f->ladder[f->rungs] = NAN;
  return WEFT_OK;
}

typedef struct {
  forest *forest;
  int32_t *first_fork; /* by branch */
  map columns;         /* from a key_column to its place in the forest's */
  bool exhausted;
} packer;

static int32_t column_of(packer *p, int32_t feature, bool nan_is_above) {
  forest *f = p->forest;
  key_column *fresh = f->columns + f->column_count;
  *fresh = (key_column){feature, nan_is_above ? INT32_MAX : INT32_MIN};
  const key_column *known = map_get(&p->columns, fresh, sizeof *fresh);
  if (known) return (int32_t)(known - f->columns);
  p->exhausted |= !map_put(&p->columns, fresh, sizeof *fresh, fresh);
  return f->column_count++;
}

static int32_t packed_child(const packer *p, int32_t child) {
  return child < 0 ? child : p->first_fork[child];
}

/* A test for equality takes two forks: not below the threshold, and not above it. */
static void pack_branch(packer *p, int32_t at, tree_branch b, double threshold) {
  const forest *f = p->forest;
  const bool passes_below = b.test == TEST_LEQ || b.test == TEST_LT;
  /* No number passes a comparison with NaN, or with a key that is beyond them all. */
  const int32_t beyond = passes_below ? INT32_MIN + 1 : INT32_MAX - 1;
  const int32_t key =
      f->ladder ? double_key(f, threshold, beyond) : float_key((float)threshold, beyond);
  const int32_t fail = packed_child(p, b.child[0]), pass = packed_child(p, b.child[1]);
  if (b.test < TEST_EQ) {
    f->forks[at] = (tree_fork){key - (b.test == TEST_LT || b.test == TEST_GTE),
                               column_of(p, b.feature, passes_below == !b.nan_passes),
                               {passes_below ? pass : fail, passes_below ? fail : pass}};
    return;
  }
  const int32_t same = b.test == TEST_EQ ? pass : fail, other = b.test == TEST_EQ ? fail : pass;
  const bool nan_is_same = b.test == TEST_EQ && b.nan_passes;
  f->forks[at] = (tree_fork){key - 1, column_of(p, b.feature, true), {other, at + 1}};
  f->forks[at + 1] = (tree_fork){key, column_of(p, b.feature, !nan_is_same), {same, other}};
}

static weft_status measure_trees(forest *f, int32_t fork_count) {
  tree_extent *below = memory_alloc_zeroed((size_t)fork_count, sizeof *below);
  TRY_ALLOC(below);
  for (int32_t i = fork_count - 1; i >= 0; i--) {
    below[i] = (tree_extent){i + 1, 1};
    for (int side = 0; side < 2; side++) {
      const int32_t child = f->forks[i].next[side];
      if (child < 0) continue;
      below[i].end = (int32_t)max_i64(below[i].end, below[child].end);
      below[i].depth += below[child].depth / 2;
    }
  }
  for (int32_t t = 0; t < f->tree_count; t++) {
    f->extents[t] = f->roots[t] < 0 ? (tree_extent){f->roots[t], 0} : below[f->roots[t]];
  }
  memory_free(below);
  return WEFT_OK;
}

static weft_status pack_forks(packer *p, value *const *in) {
  forest *f = p->forest;
  const value *thresholds = in[TREE_THRESHOLDS];
  const int64_t branches = thresholds->shape[0];
  int32_t forks = 0;
  int64_t features = 0;
  TRY_ALLOC(p->first_fork = memory_alloc_zeroed((size_t)branches, sizeof(int32_t)));
  for (int64_t i = 0; i < branches; i++) {
    const tree_branch b = tree_branch_at(in[TREE_BRANCHES]->data, i);
    p->first_fork[i] = forks;
    forks += b.test < TEST_EQ ? 1 : 2;
    features = max_i64(features, b.feature + 1);
  }
  const size_t columns = (size_t)min_i64(forks, 2 * features) + 1;
  TRY_ALLOC(f->columns = memory_alloc_zeroed(columns, sizeof *f->columns));
  TRY_ALLOC(f->forks = memory_alloc_zeroed((size_t)forks, sizeof *f->forks));
  for (int64_t i = 0; i < branches && !p->exhausted; i++) {
    pack_branch(p, p->first_fork[i], tree_branch_at(in[TREE_BRANCHES]->data, i),
                element_real(thresholds->type, thresholds->data, i));
  }
  TRY_ALLOC(!p->exhausted);
  for (int32_t t = 0; t < f->tree_count; t++) {
    f->roots[t] = packed_child(p, (int32_t)element_int(WEFT_INT32, in[TREE_ROOTS]->data, t));
  }
  return measure_trees(f, forks);
}

/* A vote for no target becomes one that changes nothing. */
static weft_status pack_votes(forest *f, const value *votes, const value *weights, vote_rule rule) {
  const size_t count = (size_t)votes->shape[0];
  TRY_ALLOC(f->votes = memory_alloc_zeroed(count, sizeof *f->votes));
  if (f->ladder) TRY_ALLOC(f->wide_weights = memory_alloc_zeroed(count, sizeof(double)));
  for (int64_t i = 0; i < votes->shape[0]; i++) {
    const tree_vote vote = tree_vote_at(votes->data, i);
    double weight = element_real(weights->type, weights->data, i);
    if (vote.target == NO_TARGET) weight = rule == VOTES_SUM ? 0 : NAN;
    f->votes[i] =
        (packed_vote){(float)weight, (uint32_t)max_i64(vote.target, 0) & INT32_MAX, vote.more != 0};
    if (f->ladder) f->wide_weights[i] = weight;
  }
  return WEFT_OK;
}

weft_status forest_pack(forest *f, const node *n) {
  value *const *in = n->inputs.items;
  f->tree_count = (int32_t)in[TREE_ROOTS]->shape[0];
  TRY_ALLOC(f->roots = memory_alloc_zeroed((size_t)f->tree_count, sizeof *f->roots));
  TRY_ALLOC(f->extents = memory_alloc_zeroed((size_t)f->tree_count, sizeof *f->extents));
  if (in[TREE_INPUT]->type == WEFT_FLOAT64) TRY(make_ladder(f, in[TREE_THRESHOLDS]));
  TRY(pack_votes(f, in[TREE_VOTES], in[TREE_WEIGHTS],
                 ((const tree_options *)n->options)->aggregate));
  packer p = {f};
  weft_status status = pack_forks(&p, in);
  memory_free(p.first_fork);
  map_free(&p.columns);
  return status;
}

void forest_free(forest *f) {
  void *blocks[] = {f->forks, f->roots,        f->extents, f->columns,
                    f->votes, f->wide_weights, f->ladder};
  for (int i = 0; i < COUNT_OF(blocks); i++) memory_free(blocks[i]);
}
