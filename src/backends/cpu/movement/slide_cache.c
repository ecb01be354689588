/* The step for slideCache. In a tied cache, a token that drops no row writes only its own. */
#include <string.h>

#include "backends/cpu/common/families.h"
#include "backends/cpu/parallel/tasks.h"
#include "graph/ops/decoder.h"

typedef struct {
  int64_t start, drop;
} slide;

static slide slide_of(const step_call *call, int64_t batch) {
  const int64_t past = call->inputs[CACHE_PAST].shape[CACHE_AXIS];
  const int64_t *starts = call->inputs[CACHE_STARTS].data, *drops = call->inputs[CACHE_DROPS].data;
  return (slide){clamp_i64(starts[batch], 0, past),
                 clamp_i64(drops[batch], 0, past + call->inputs[CACHE_ROWS].shape[CACHE_AXIS])};
}

/* `head` counts batches too. */
static char *row_at(const tensor *t, int64_t head, int64_t row) {
  return (char *)t->data +
         type_bytes(t->type, tensor_offset(t, 0, CACHE_AXIS, head) + row * t->strides[CACHE_AXIS]);
}

/* The rows of the past and of `out` follow each other, and the two may be the same memory. */
static void write_head(const step_call *call, const tensor *out, int64_t head, slide s) {
  if (tensor_count(out) == 0) return;
  const tensor *past = &call->inputs[CACHE_PAST], *rows = &call->inputs[CACHE_ROWS];
  const size_t bytes = type_bytes(out->type, out->shape[3]);
  const int64_t length = out->shape[CACHE_AXIS], kept = clamp_i64(s.start - s.drop, 0, length);
  const int64_t end = clamp_i64(s.start + rows->shape[CACHE_AXIS] - s.drop, 0, length);
  char *to = row_at(out, head, 0);
  /* A tied past lies in the new cache's block, and so has its strides. */
  if (past->data == call->outputs[0].data) past = &call->outputs[0];
  if (kept > 0 && to != row_at(past, head, s.drop)) {
    memmove(to, row_at(past, head, s.drop), (size_t)kept * bytes);
  }
  for (int64_t row = kept; row < end; row++) {
    memcpy(to + row * bytes, row_at(rows, head, row + s.drop - s.start), bytes);
  }
  memset(to + end * bytes, 0, (size_t)(length - end) * bytes);
}

/* The staged rows go first, while the past still has those that are dropped. */
static void write_heads(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const step_call *call = context;
  for (int64_t head = begin; head < end; head++) {
    const slide s = slide_of(call, head / call->outputs[0].shape[1]);
    write_head(call, &call->outputs[1], head, (slide){s.start, 0});
    write_head(call, &call->outputs[0], head, s);
  }
}

static int64_t first_row_written(const step_call *call) {
  int64_t first = call->outputs[0].shape[CACHE_AXIS];
  for (int64_t batch = 0; batch < call->outputs[0].shape[0]; batch++) {
    const slide s = slide_of(call, batch);
    first = min_i64(first, s.drop > 0 ? 0 : s.start);
  }
  return first;
}

static weft_status run(step_call *call) {
  const tensor *out = &call->outputs[0];
  int64_t rows = out->shape[CACHE_AXIS] + call->outputs[1].shape[CACHE_AXIS];
  if (out->data == call->inputs[CACHE_PAST].data) rows -= first_row_written(call);
  cpu_for_ranges(call, tensor_span(out, 0, CACHE_AXIS), (double)rows * (double)out->shape[3] / 4,
                 write_heads, call);
  return WEFT_OK;
}

static int cache_axis(const node *n) {
  (void)n;
  return CACHE_AXIS;
}

static const step_extension extension = {cache_axis, first_row_written};
static const step_kind slide_kind = {
    .name = "slide cache", .run = run, .extends_input = &extension, .updates_input = true};

bool cpu_lower_slide_cache(lowering *l, const node *n) {
  if (n->op != OP_SLIDE_CACHE) return false;
  step *s = lowering_add_dense_step(l, &slide_kind, n, 0);
  if (s) s->inputs[CACHE_ROWS] = view_of_rows(l->graph, n->inputs.items[CACHE_ROWS]);
  return true;
}
