/* softmax, layerNormalization and rmsNormalization */
#include "graph/ops/normalization.h"

#include "backends/cpu/common/families.h"
#include "backends/cpu/kernels/copy.h"
#include "backends/cpu/kernels/normalize.h"
#include "backends/cpu/parallel/copy.h"
#include "backends/cpu/parallel/tasks.h"
#include "backends/cpu/reduce/combine.h"
#include "graph/ops/movement.h"
#include "reference/access.h"

/* Cycles for one element. */
#define SOFTMAX_COST 2.0
#define NORMALIZATION_COST 1.0

typedef struct {
  const cpu_kernels *kernels;
  axis_split shape;
  const float *x;
  float *out;
  row_normalization how;
  const float *means, *factors; /* [outer, inner] */
} job;

static job job_of(const step_call *call) {
  return (job){cpu_kernels_of(call->step->device), .x = call->inputs[0].data,
               .out = call->outputs[0].data};
}

static void softmax_rows(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const job *j = context;
  int64_t count = j->shape.count;
  if (count > SHORT_ROW / 2) {
    j->kernels->normalize->softmax_rows(j->x + begin * count, j->out + begin * count, end - begin,
                                        count);
    return;
  }
  float columns[SHORT_ROW_BYTES / sizeof(float)];
  for (int64_t row = begin, rows; row < end; row += rows) {
    rows = short_rows_to_columns(j->kernels, j->x + row * count, min_i64(SOFTMAX_STRIP, end - row),
                                 count, sizeof(float), columns);
    j->kernels->normalize->softmax_columns(columns, columns, count, rows, rows);
    j->kernels->copy->block(&(raw_plane){(char *)(j->out + row * count), count, 1},
                            &(raw_plane){(char *)columns, 1, rows}, rows, count, sizeof(float));
  }
}

static void softmax_strips(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const job *j = context;
  axis_split s = j->shape;
  int64_t strips = ceil_div(s.inner, SOFTMAX_STRIP);
  for (int64_t i = begin; i < end; i++) {
    int64_t column = i % strips * SOFTMAX_STRIP, at = i / strips * s.count * s.inner + column;
    j->kernels->normalize->softmax_columns(j->x + at, j->out + at, s.count, s.inner,
                                           min_i64(SOFTMAX_STRIP, s.inner - column));
  }
}

static weft_status run_softmax(step_call *call) {
  int axis = (int)((const axis_options *)call->options)->axis;
  job j = job_of(call);
  axis_split s = j.shape = split_at(&call->inputs[0], axis, axis + 1);
  cpu_for_ranges(call, s.outer * ceil_div(s.inner, SOFTMAX_STRIP),
                 40 + SOFTMAX_COST * (double)(s.count * min_i64(s.inner, SOFTMAX_STRIP)),
                 s.inner == 1 ? softmax_rows : softmax_strips, &j);
  return WEFT_OK;
}

typedef struct {
  enum {
    ALONG_ROWS,   /* the axes are the last */
    DOWN_COLUMNS, /* they are `shape.count`, and runs of `group` neighbouring columns */
    REARRANGED,   /* anything else, copied to rows and back */
  } method;
  axis_split shape;
  int64_t group;
  int64_t folds; /* so many short rows lie side by side in each row of `shape` */
} normalization_state;

static bool ascending(int_list axes) {
  for (int i = 1; i < axes.count; i++) {
    if (axes.items[i] < axes.items[i - 1]) return false;
  }
  return true;
}

/* A row of few channels would leave most of a vector empty. */
static void fold_rows(normalization_state *state, bool may_fold) {
  enum { LONG_ROW = 256, LEAST_ROWS = 16 };
  axis_split *s = &state->shape;
  int64_t folds = may_fold ? max_i64(min_i64(LONG_ROW / s->inner, s->count / LEAST_ROWS), 1) : 1;
  while (s->count % folds != 0) folds--;
  state->folds = folds;
  s->count /= folds;
  s->inner *= folds;
}

static weft_status bind_normalization(step_call *call) {
  normalization_state *state = call->state;
  int_list axes = ((const layer_norm_options *)call->options)->axes;
  tensor rest = call->inputs[0];
  bool plain = !tensor_present(&call->inputs[1]) && !tensor_present(&call->inputs[2]);
  axis_split last = split_take_last(&rest, axes), before = split_take_last(&rest, axes);
  bool in_order = plain || ascending(axes), two_runs = split_take_last(&rest, axes).count == 1;
  if (in_order && before.count == 1) {
    *state = (normalization_state){last.inner == 1 ? ALONG_ROWS : DOWN_COLUMNS, last, 1};
  } else if (plain && two_runs && last.inner == 1) {
    before.inner *= last.count;
    *state = (normalization_state){DOWN_COLUMNS, before, last.count};
  } else {
    tensor kept = without_axes(&call->inputs[0], axes), group = with_axes(&call->inputs[0], axes);
    *state = (normalization_state){REARRANGED, {tensor_count(&kept), tensor_count(&group), 1}};
    call->scratch_bytes = tensor_bytes(&call->inputs[0]);
  }
  if (state->method == DOWN_COLUMNS) {
    fold_rows(state, plain);
    axis_split s = state->shape;
    call->scratch_bytes =
        (uint64_t)(2 * s.outer * s.inner + combine_partial_count(s)) * sizeof(float);
  }
  return WEFT_OK;
}

static void normalize_rows(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const job *j = context;
  int64_t count = j->shape.count;
  j->kernels->normalize->normalize_rows(j->x + begin * count, j->out + begin * count, end - begin,
                                        count, &j->how);
}

static void standardize_rows(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const job *j = context;
  axis_split s = j->shape;
  int64_t statistics = begin / s.count * s.inner, row = begin % s.count;
  for (int64_t i = begin; i < end; i++) {
    j->kernels->normalize->standardize(j->x + i * s.inner, j->out + i * s.inner, s.inner,
                                       j->means + statistics, j->factors + statistics,
                                       j->how.scale ? j->how.scale[row] : 1,
                                       j->how.bias ? j->how.bias[row] : 0);
    if (++row < s.count) continue;
    row = 0;
    statistics += s.inner;
  }
}

/* Turns columns' sums into the means of their groups. */
static void average_groups(float *sums, const normalization_state *state) {
  axis_split s = state->shape;
  const int64_t row = s.inner / state->folds;
  const double share = 1 / (double)(s.count * state->folds * state->group);
  for (float *end = sums + s.outer * s.inner; sums < end; sums += s.inner) {
    for (int64_t first = 0; first < row; first += state->group) {
      double total = 0;
      for (int64_t at = first; at < s.inner; at += row) {
        for (int64_t i = 0; i < state->group; i++) total += sums[at + i];
      }
      for (int64_t at = first; at < s.inner; at += row) {
        for (int64_t i = 0; i < state->group; i++) sums[at + i] = (float)(total * share);
      }
    }
  }
}

static void normalize_columns(const step_call *call, job *j) {
  axis_split s = j->shape;
  int64_t count = s.outer * s.inner;
  float *means = call->scratch, *factors = means + count, *partials = factors + count;
  if (j->how.centres) {
    cpu_combine(call, &(axis_combination){COMBINE_SUM, s, j->x, NULL, means, partials});
    average_groups(means, call->state);
  } else {
    memset(means, 0, (size_t)count * sizeof *means);
  }
  cpu_combine(call, &(axis_combination){COMBINE_SQUARE, s, j->x, means, factors, partials});
  average_groups(factors, call->state);
  for (int64_t i = 0; i < count; i++) factors[i] = 1 / sqrtf(factors[i] + j->how.epsilon);
  j->means = means;
  j->factors = factors;
  cpu_for_ranges(call, s.outer * s.count, 10 + (double)s.inner / 2, standardize_rows, j);
}

static weft_status run_normalization(step_call *call) {
  const normalization_state *state = call->state;
  const layer_norm_options *options = call->options;
  const tensor *in = call->inputs;
  job j = job_of(call);
  j.shape = state->shape;
  j.how = (row_normalization){tensor_present(&in[1]) ? in[1].data : NULL,
                              tensor_present(&in[2]) ? in[2].data : NULL, (float)options->epsilon,
                              call->step->node->op == OP_LAYER_NORMALIZATION};
  double row_cycles = 60 + NORMALIZATION_COST * (double)j.shape.count;
  if (state->method == ALONG_ROWS) {
    cpu_for_ranges(call, j.shape.outer, row_cycles, normalize_rows, &j);
  } else if (state->method == DOWN_COLUMNS) {
    normalize_columns(call, &j);
  } else {
    tensor moved = axes_last(in, options->axes);
    tensor rows = tensor_dense(WEFT_FLOAT32, moved.rank, moved.shape, call->scratch);
    cpu_copy(call, &rows, &moved);
    j.x = j.out = call->scratch;
    cpu_for_ranges(call, j.shape.outer, row_cycles, normalize_rows, &j);
    moved.data = call->outputs[0].data;
    cpu_copy(call, &moved, &rows);
  }
  return WEFT_OK;
}

static const step_kind softmax_kind = {.name = "softmax", .run = run_softmax};
static const step_kind normalization_kind = {.name = "normalize",
                                             .state_size = sizeof(normalization_state),
                                             .bind = bind_normalization,
                                             .run = run_normalization};

bool cpu_lower_normalization(lowering *l, const node *n) {
  bool claimed =
      n->op == OP_SOFTMAX || n->op == OP_LAYER_NORMALIZATION || n->op == OP_RMS_NORMALIZATION;
  if (!claimed || n->inputs.items[0]->type != WEFT_FLOAT32) return false;
  lowering_add_dense_step(l, n->op == OP_SOFTMAX ? &softmax_kind : &normalization_kind, n, 0);
  return true;
}
