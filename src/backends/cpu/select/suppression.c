/* nonMaxSuppression. Each class of each batch is a row of scores, and one thread's work. */
#include <math.h>
#include <string.h>

#include "backends/cpu/common/families.h"
#include "backends/cpu/parallel/workspaces.h"
#include "backends/cpu/select/ranking.h"
#include "base/stop.h"
#include "graph/ops/selection.h"
#include "reference/access.h"

/* Few kept boxes seldom need all the scores sorted. Each round sorts GROWTH times as many. */
enum { LEAST_SORTED = 32, GROWTH = 8, MOST_LANES = 16 };

typedef struct {
  void *reference_scratch; /* for reference_step_run */
  workspaces work;
} suppression_state;

typedef struct {
  const step_call *call;
  int64_t size, limit; /* the boxes of a class, and the most that it keeps */
  float overlap;
  bool has_least;
  double least;  /* what a score must be above */
  int32_t worst; /* the key of the lowest float that is */
  int32_t *kept; /* for each row: how many boxes it keeps, and `limit` places for their numbers */
} suppression;

static void read_box(const float *given, bool centered, float *out_box) {
  for (int i = 0; i < 2; i++) {
    const float p = given[i], q = given[2 + i];
    const float low = q < p ? q : p, high = q > p ? q : p;
    out_box[BOX_LOW + i] = centered ? p - q / 2 : (isnan(p) ? q : low);
    out_box[BOX_HIGH + i] = centered ? p + q / 2 : (isnan(p) ? q : high);
  }
  out_box[BOX_AREA] =
      (out_box[BOX_HIGH] - out_box[BOX_LOW]) * (out_box[BOX_HIGH + 1] - out_box[BOX_LOW + 1]);
}

static int32_t suppress_class(const suppression *s, int64_t row, void *workspace,
                              int32_t *out_kept) {
  const tensor *all_scores = &s->call->inputs[1];
  const bool centered = ((const suppression_options *)s->call->options)->centered;
  const float *boxes =
      (const float *)s->call->inputs[0].data + row / all_scores->shape[1] * s->size * 4;
  const float *scores = (const float *)all_scores->data + row * s->size;
  const int64_t pitch = round_up(s->limit, MOST_LANES);
  float *rivals = workspace;
  ranked *best = (ranked *)(rivals + BOX_FIELDS * pitch);
  ranking r = ranking_of(s->call, all_scores, true);
  r.data = (const char *)scores;
  int32_t kept = 0;
  for (int64_t seen = 0, wanted = 2 * s->limit + LEAST_SORTED;; wanted *= GROWTH) {
    if (2 * wanted > s->size) wanted = s->size;
    const int64_t found = ranking_best(&r, 0, s->size, wanted, s->worst, best);
    for (; seen < found; seen++) {
      const int64_t place = best[seen].place;
      if (!keeps_going(seen)) return kept;
      if (s->has_least && !(scores[place] > s->least)) continue;
      float box[BOX_FIELDS];
      read_box(boxes + 4 * place, centered, box);
      if (r.kernels->rank->overlaps(box, rivals, pitch, kept, s->overlap)) continue;
      for (int field = 0; field < BOX_FIELDS; field++) {
        float *to = rivals + field * pitch + kept;
        if (kept % MOST_LANES == 0) memset(to, 0, MOST_LANES * sizeof *to);
        *to = box[field];
      }
      out_kept[kept++] = (int32_t)place;
      if (kept == s->limit) return kept;
    }
    if (found < wanted || found == s->size) return kept;
  }
}

static void suppress_rows(void *context, int64_t begin, int64_t end, void *workspace) {
  const suppression *s = context;
  for (int64_t row = begin; row < end; row++) {
    int32_t *kept = s->kept + row * (1 + s->limit);
    *kept = suppress_class(s, row, workspace, kept + 1);
  }
}

static weft_status bind(step_call *call) {
  const int64_t *shape = call->inputs[1].shape;
  const int64_t size = shape[2], rows = size > 0 ? shape[0] * shape[1] : 0;
  if (size > RANKING_MOST_ITEMS) return WEFT_OK;
  call->scratch_bytes = (uint64_t)(rows * (1 + size)) * sizeof(int32_t);
  const uint64_t bytes =
      (uint64_t)round_up(size, MOST_LANES) * BOX_FIELDS * sizeof(float) + ranking_bytes(size, size);
  ((suppression_state *)call->state)->work =
      workspaces_reserve(call, rows, 300 + 2 * (double)size, rows > 0 ? bytes : 0);
  return WEFT_OK;
}

static void read_least_score(suppression *s) {
  const step_call *call = s->call;
  s->has_least = call->step->input_count > SUPPRESSION_SCORE &&
                 tensor_present(&call->inputs[SUPPRESSION_SCORE]);
  if (!s->has_least) return;
  s->least = real_at(&call->inputs[SUPPRESSION_SCORE], 0);
  float lowest = (float)s->least;
  if (lowest <= s->least) lowest = nextafterf(lowest, INFINITY);
  cpu_kernels_of(call->step->device)->rank->keys(&s->worst, &lowest, 1, true, -1);
}

static weft_status run(step_call *call) {
  const workspaces *work = &((const suppression_state *)call->state)->work;
  const int64_t classes = call->inputs[1].shape[1], size = call->inputs[1].shape[2];
  if (size > RANKING_MOST_ITEMS) return reference_step_run(call);
  suppression s = {call,
                   size,
                   clamp_i64(int_at(&call->inputs[SUPPRESSION_LIMIT], 0), 0, size),
                   (float)real_at(&call->inputs[SUPPRESSION_OVERLAP], 0),
                   .worst = INT32_MAX,
                   .kept = call->scratch};
  read_least_score(&s);
  const int64_t rows = s.limit > 0 ? work->items : 0;
  if (rows > 0) TRY(workspaces_run(call, work, suppress_rows, &s));
  int64_t count = 0;
  for (int64_t row = 0; row < rows; row++) count += s.kept[row * (1 + s.limit)];
  TRY(call->size_output(call, 0, 2, (int64_t[]){count, 3}));
  int64_t *out = call->outputs[0].data;
  for (int64_t row = 0; row < rows; row++) {
    const int32_t *kept = s.kept + row * (1 + s.limit);
    const int64_t batch = row / classes, class = row % classes;
    for (int64_t i = 0; i < *kept; i++) {
      *out++ = batch;
      *out++ = class;
      *out++ = kept[1 + i];
    }
  }
  return WEFT_OK;
}

static const step_kind suppression_kind = {.name = "suppress boxes",
                                           .state_size = sizeof(suppression_state),
                                           .bind = bind,
                                           .run = run,
                                           .release_state = reference_step_release};

bool cpu_lower_suppression(lowering *l, const node *n) {
  if (n->op != OP_NON_MAX_SUPPRESSION) return false;
  const value *boxes = n->inputs.items[0], *scores = n->inputs.items[1];
  if (boxes->type != WEFT_FLOAT32 || scores->type != WEFT_FLOAT32) return false;
  lowering_add_dense_step(l, &suppression_kind, n, 0);
  return true;
}
