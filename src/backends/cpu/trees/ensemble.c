/* treeEnsemble. A block of rows meets one tree after another; a few rows each meet all the trees at
 * once. Either way a row's votes are combined by one thread, in the trees' order. */
#include <math.h>

#include "backends/cpu/common/families.h"
#include "backends/cpu/parallel/tasks.h"
#include "backends/cpu/trees/forest.h"

/* Costs in cycles: a vector of rows at one fork, a row going down one level, and a leaf's vote. */
enum { SWEEP_CYCLES = 3, LEVEL_CYCLES = 6, VOTE_CYCLES = 3 };

/* A block needs enough rows to overlap their loads and to repay fetching a tree, and few enough
 * that its keys stay in the cache. */
enum { LEAST_BLOCK_ROWS = 16, MOST_BLOCK_ROWS = 512, BLOCK_KEY_BYTES = 1 << 18 };

/* How many trees one row walks at once. */
enum { TREE_GROUP = 256 };

typedef struct {
  double row_cycles;
  int64_t blocks; /* 0 if the rows are too few */
  int64_t stride; /* of a block's keys */
} tree_split;

static weft_status prepare_trees(step *s, const team *threads) {
  (void)threads;
  return forest_pack(s->compiled, s->node);
}

static void release_trees(step *s) {
  forest_free(s->compiled);
}

/* What a tree costs each of `rows` rows, by either method. */
static float walk_cycles(const forest *f, int32_t tree) {
  return f->extents[tree].depth * LEVEL_CYCLES;
}

static float sweep_cycles(const step_call *call, int32_t tree, int64_t rows) {
  const forest *f = call->step->compiled;
  const int64_t lanes = cpu_kernels_of(call->step->device)->lanes;
  const int64_t vectors = (rows + 4 * lanes - 1) / (4 * lanes) * 4;
  return (float)((f->extents[tree].end - f->roots[tree]) * vectors * SWEEP_CYCLES) / (float)rows;
}

static weft_status bind_trees(step_call *call) {
  const forest *f = call->step->compiled;
  const int64_t rows = call->inputs->shape[0], columns = f->column_count;
  tree_split *split = call->state;
  *split = (tree_split){(double)columns + (double)f->tree_count * VOTE_CYCLES};
  for (int32_t t = 0; t < f->tree_count; t++) {
    split->row_cycles += rows < LEAST_BLOCK_ROWS
                             ? walk_cycles(f, t)
                             : fminf(walk_cycles(f, t), sweep_cycles(call, t, rows));
  }
  if (rows < LEAST_BLOCK_ROWS) {
    call->scratch_bytes = (uint64_t)(rows * (columns + f->tree_count)) * sizeof(int32_t);
    call->thread_scratch_bytes = sizeof(int32_t) * 2 * TREE_GROUP;
    return WEFT_OK;
  }
  const int64_t most = clamp_i64(BLOCK_KEY_BYTES / 4 / (columns + 1) / SWEEP_ROWS * SWEEP_ROWS,
                                 SWEEP_ROWS, MOST_BLOCK_ROWS);
  const int64_t threads =
      min_i64(call->max_threads,
              cpu_task_count(call, rows / LEAST_BLOCK_ROWS, split->row_cycles * LEAST_BLOCK_ROWS));
  split->blocks = (rows + most * threads - 1) / (most * threads) * threads;
  /* The extra cache line keeps the columns out of each other's sets. */
  split->stride = ((rows - 1) / split->blocks / SWEEP_ROWS + 1) * SWEEP_ROWS + 16;
  call->thread_scratch_bytes = (uint64_t)((columns + 3) * split->stride) * sizeof(int32_t);
  return WEFT_OK;
}

static void sum_votes(const packed_vote *votes, const int32_t *leaves, int64_t count, float *row,
                      int64_t stride) {
  for (int64_t i = 0; i < count; i++, row += stride) {
    const packed_vote *vote = votes + ~leaves[i];
    do row[vote->target] += vote->weight;
    while (vote++->more);
  }
}

/* For one row and one target, whose sum can stay in a register. */
static float total_votes(const packed_vote *votes, const int32_t *leaves, int64_t count) {
  float sum = 0;
  for (int64_t i = 0; i < count; i++) {
    const packed_vote *vote = votes + ~leaves[i];
    do sum += vote->weight;
    while (vote++->more);
  }
  return sum;
}

/* Combines the votes of `count` leaves with the results: leaf i with the row at `start + i *
 * stride` elements. A stride of 0 is for all of a row's leaves. For the least or the greatest, NaN
 * stands for no vote yet. */
static void count_votes(const step_call *call, const int32_t *leaves, int64_t count, int64_t start,
                        int64_t stride) {
  const forest *f = call->step->compiled;
  const vote_rule rule = ((const tree_options *)call->options)->aggregate;
  const packed_vote *votes = f->votes;
  float *narrow = call->outputs->data;
  double *wide = call->outputs->data;
  if (rule == VOTES_SUM && !f->wide_weights) {
    if (stride == 0 && call->outputs->shape[1] == 1) {
      narrow[start] = total_votes(votes, leaves, count);
    } else {
      sum_votes(votes, leaves, count, narrow + start, stride);
    }
    return;
  }
  for (int64_t i = 0; i < count; i++, start += stride) {
    int32_t v = ~leaves[i];
    do {
      const int64_t at = start + votes[v].target;
      const double a = f->wide_weights ? wide[at] : narrow[at];
      const double b = f->wide_weights ? f->wide_weights[v] : votes[v].weight;
      const double both = rule == VOTES_SUM ? a + b : rule == VOTES_MIN ? fmin(a, b) : fmax(a, b);
      if (f->wide_weights) {
        wide[at] = both;
      } else {
        narrow[at] = (float)both;
      }
    } while (votes[v++].more);
  }
}

/* These two come before and after the votes of some rows. */
static void open_rows(const step_call *call, int64_t first, int64_t count) {
  const tensor *out = call->outputs;
  char *data = (char *)out->data + type_bytes(out->type, first * out->shape[1]);
  /* All ones are a NaN. */
  memset(data, ((const tree_options *)call->options)->aggregate == VOTES_SUM ? 0 : 0xFF,
         type_bytes(out->type, count * out->shape[1]));
}

static void close_rows(const step_call *call, int64_t first, int64_t count) {
  const tensor *out = call->outputs;
  if (((const tree_options *)call->options)->aggregate == VOTES_SUM) return;
  for (int64_t i = first * out->shape[1]; i < (first + count) * out->shape[1]; i++) {
    if (isnan(element_real(out->type, out->data, i))) element_set_real(out->type, out->data, i, 0);
  }
}

static void run_block(void *context, int64_t block, int thread) {
  if (stop_requested()) return;
  const step_call *call = context;
  const forest *f = call->step->compiled;
  const tree_split *split = call->state;
  const struct trees_kernels *kernels = cpu_kernels_of(call->step->device)->trees;
  const int64_t all = call->outputs->shape[0], targets = call->outputs->shape[1];
  const int64_t first = cpu_task_start(all, split->blocks, block);
  const int64_t count = cpu_task_start(all, split->blocks, block + 1) - first;
  int32_t *leaves = step_thread_scratch(call, thread), *keys = leaves + 3 * split->stride;
  const tree_rows rows = {f->forks, keys, split->stride};
  forest_make_keys(f, call->inputs, first, count, keys, split->stride);
  open_rows(call, first, count);
  for (int32_t t = 0; t < f->tree_count && keeps_going(t); t++) {
    const int32_t root = f->roots[t];
    if (sweep_cycles(call, t, count) <= walk_cycles(f, t)) {
      kernels->sweep(&rows, root, f->extents[t].end, count, leaves);
    } else {
      for (int64_t r = 0; r < count; r++) leaves[r] = root;
      kernels->walk_rows(&rows, leaves, count, leaves + split->stride);
    }
    count_votes(call, leaves, count, first * targets, targets);
  }
  close_rows(call, first, count);
}

/* For a few rows, the scratch memory has each row's keys and then its leaves. */
static int32_t *keys_of_row(const step_call *call, int64_t row) {
  const forest *f = call->step->compiled;
  return (int32_t *)call->scratch + row * ((int64_t)f->column_count + f->tree_count);
}

static void walk_some_trees(void *context, int64_t begin, int64_t end, int thread) {
  const step_call *call = context;
  const forest *f = call->step->compiled;
  for (; begin < end; begin += TREE_GROUP) {
    const int64_t count = min_i64(end - begin, TREE_GROUP);
    for (int64_t row = 0; row < call->outputs->shape[0]; row++) {
      int32_t *keys = keys_of_row(call, row), *places = keys + f->column_count + begin;
      memcpy(places, f->roots + begin, (size_t)count * sizeof *places);
      cpu_kernels_of(call->step->device)
          ->trees->walk_trees(&(tree_rows){f->forks, keys, 1}, places, count,
                              step_thread_scratch(call, thread));
    }
  }
}

static weft_status run_trees(step_call *call) {
  const forest *f = call->step->compiled;
  const tree_split *split = call->state;
  const int64_t rows = call->outputs->shape[0];
  if (split->blocks > 0) {
    team_run(call->threads, split->blocks, run_block, call);
    return WEFT_OK;
  }
  for (int64_t row = 0; row < rows; row++) {
    forest_make_keys(f, call->inputs, row, 1, keys_of_row(call, row), 1);
  }
  const double tree_cycles = split->row_cycles * (double)rows / (f->tree_count + 1);
  cpu_for_ranges(call, f->tree_count, tree_cycles, walk_some_trees, call);
  TRY(stop_check());
  open_rows(call, 0, rows);
  for (int64_t row = 0; row < rows; row++) {
    count_votes(call, keys_of_row(call, row) + f->column_count, f->tree_count,
                row * call->outputs->shape[1], 0);
  }
  close_rows(call, 0, rows);
  return WEFT_OK;
}

static const step_kind trees_kind = {.name = "trees",
                                     .prepare = prepare_trees,
                                     .release = release_trees,
                                     .state_size = sizeof(tree_split),
                                     .bind = bind_trees,
                                     .run = run_trees};

bool cpu_lower_trees(lowering *l, const node *n) {
  if (n->op != OP_TREE_ENSEMBLE || type_is_half(n->inputs.items[TREE_INPUT]->type)) return false;
  step *s = lowering_add_step(l, &trees_kind, n, 1, 1, sizeof(forest));
  if (!s) return true;
  s->inputs[0] = view_dense(l->graph, n->inputs.items[TREE_INPUT]);
  s->outputs[0] = view_whole(l->graph, n->outputs.items[0]);
  return true;
}
