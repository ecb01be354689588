#include "backends/cpu/bands.h"

#include <stdio.h>
#include <string.h>

#include "base/integer.h"

enum {
  MAX_STAGES = 4,
  MAX_OPERANDS = 12,
  STATE_BYTES = 2560,
  /* A smaller image stays in the cache as it is. */
  LEAST_IMAGE_FLOATS = 224 * 1024,
  /* Each band reads all of the weights again. */
  MOST_WEIGHT_BYTES = 128 * 1024,
  BAND_FLOATS = 32 * 1024,
};

typedef struct {
  step step;
  band_reach reach;
} stage;

typedef struct {
  int count;
  stage stages[MAX_STAGES]; /* the last to run first */
  char name[64];
  step_kind kind;
} bands_step;

typedef struct {
  _Alignas(16) char state[STATE_BYTES];
  size_t scratch_at;
  size_t band_at; /* where its output is, in a thread's scratch */
} stage_state;

typedef struct {
  stage_state stages[MAX_STAGES];
  int64_t band_rows; /* of the last stage's output */
} bands_state;

/* A stage as its kind sees it. */
typedef struct {
  step_call call;
  tensor operands[MAX_OPERANDS];
  int64_t first, end; /* the rows of its output that the band holds */
} stage_call;

static const band_kind *kind_of(const step *s) {
  return (const band_kind *)s->kind;
}

/* An image between two stages. Only its batch can be symbolic. */
static tensor inner_image(const step_call *call, const view *w) {
  int64_t shape[] = {call->outputs[0].shape[0], w->shape[1], w->shape[2], w->shape[3]};
  return tensor_dense(WEFT_FLOAT32, 4, shape, NULL);
}

static void open_stages(const step_call *call, stage_call *calls) {
  const bands_step *b = call->step->compiled;
  const tensor *inputs = call->inputs;
  for (int i = 0; i < b->count; i++) {
    const step *s = &b->stages[i].step;
    stage_state *state = &((bands_state *)call->state)->stages[i];
    stage_call *c = &calls[i];
    c->call = *call;
    c->call.step = s;
    c->call.options = s->node->options;
    c->call.state = state->state;
    if (call->scratch) c->call.scratch = (char *)call->scratch + state->scratch_at;
    c->call.inputs = memcpy(c->operands, inputs, (size_t)s->input_count * sizeof *inputs);
    c->call.outputs = c->operands + s->input_count;
    c->call.outputs[0] = i == 0 ? call->outputs[0] : inner_image(call, &s->outputs[0]);
    if (i + 1 < b->count) c->call.inputs[0] = inner_image(call, &s->inputs[0]);
    inputs += s->input_count;
  }
}

static int64_t rows_read(const band_reach *r, int64_t rows) {
  return (rows - 1) * r->stride + r->span;
}

static int64_t choose_band_rows(const bands_step *b, const stage_call *calls) {
  int64_t floats = 0, scale = 1, least = 1;
  for (int i = 0; i < b->count; i++) {
    if (i > 0) floats += scale * calls[i].call.outputs[0].strides[1];
    least = max_i64(least, ceil_div(b->stages[i].reach.least_rows, scale));
    scale *= b->stages[i].reach.stride;
  }
  return min_i64(max_i64(BAND_FLOATS / floats, least), calls[0].call.outputs[0].shape[1]);
}

static weft_status bind(step_call *call) {
  const bands_step *b = call->step->compiled;
  bands_state *s = call->state;
  stage_call calls[MAX_STAGES];
  call->scratch = NULL;
  call->flops = 0;
  open_stages(call, calls);
  for (int i = 0; i < b->count; i++) {
    step_call *inner = &calls[i].call;
    TRY(inner->step->kind->bind(inner));
    s->stages[i].scratch_at = call->scratch_bytes;
    call->scratch_bytes += round_up((int64_t)inner->scratch_bytes, MEMORY_ALIGNMENT);
    call->thread_scratch_bytes =
        max_i64((int64_t)call->thread_scratch_bytes, (int64_t)inner->thread_scratch_bytes);
    call->flops += inner->flops;
  }
  int64_t rows = s->band_rows = choose_band_rows(b, calls);
  for (int i = 1; i < b->count; i++) {
    const tensor *image = calls[i].call.outputs;
    rows = min_i64(rows_read(&b->stages[i - 1].reach, rows), image->shape[1]);
    s->stages[i].band_at = round_up((int64_t)call->thread_scratch_bytes, MEMORY_ALIGNMENT);
    /* A step may read up to a vector into the image's next row. */
    call->thread_scratch_bytes =
        s->stages[i].band_at + rows * image->strides[1] * sizeof(float) + MEMORY_ALIGNMENT;
  }
  return WEFT_OK;
}

/* Moves a stage's band down to rows `first` to `end` - 1, keeping those that it already holds, and
 * gives the first that is still to be made. Its image's data is then where row 0 would be. */
static int64_t slide(stage_call *c, float *band, int64_t first, int64_t end) {
  const int64_t row = c->call.outputs[0].strides[1], kept = max_i64(c->end - first, 0);
  if (kept > 0) memmove(band, band + (first - c->first) * row, (size_t)(kept * row) * sizeof *band);
  c->first = first;
  c->end = end;
  c->call.outputs[0].data = band - first * row;
  return first + kept;
}

/* Makes rows `first` to `end` - 1 of one image of the last stage. */
static void run_band(const step_call *call, stage_call *calls, int64_t image, int64_t first,
                     int64_t end, int thread) {
  const bands_step *b = call->step->compiled;
  const bands_state *s = call->state;
  int64_t missing[MAX_STAGES] = {image * call->outputs[0].shape[1] + first};
  calls[0].end = missing[0] + end - first;
  int stages = 1;
  for (int i = 1; i < b->count && first < end; i++, stages++) {
    const band_reach *r = &b->stages[i - 1].reach;
    const int64_t height = calls[i].call.outputs[0].shape[1], top = first * r->stride - r->top;
    end = clamp_i64(top + rows_read(r, end - first), 0, height);
    first = clamp_i64(top, 0, end);
    float *band = (float *)((char *)step_thread_scratch(call, thread) + s->stages[i].band_at);
    missing[i] = slide(&calls[i], band, image * height + first, image * height + end);
    calls[i - 1].call.inputs[0].data = calls[i].call.outputs[0].data;
    first = missing[i] - image * height;
  }
  for (int i = stages - 1; i >= 0; i--) {
    if (missing[i] >= calls[i].end) continue;
    kind_of(calls[i].call.step)->run_rows(&calls[i].call, missing[i], calls[i].end, thread);
  }
}

static int64_t task_count(const step_call *call) {
  return min_i64(call->max_threads, tensor_span(&call->outputs[0], 0, 2));
}

/* A thread has one long stretch, since the rows on each stretch's edge are made twice. */
static void run_task(void *context, int64_t task, int thread) {
  const step_call *call = context;
  const int64_t height = call->outputs[0].shape[1], rows = tensor_span(&call->outputs[0], 0, 2);
  const int64_t end = cpu_task_start(rows, task_count(call), task + 1);
  stage_call calls[MAX_STAGES];
  open_stages(call, calls);
  for (int i = 0; i < MAX_STAGES; i++) calls[i].first = calls[i].end = 0;
  for (int64_t row = cpu_task_start(rows, task_count(call), task), count; row < end; row += count) {
    int64_t y = row % height, left = min_i64(end - row, height - y);
    count = ceil_div(left, ceil_div(left, ((const bands_state *)call->state)->band_rows));
    run_band(call, calls, row / height, y, y + count, thread);
  }
}

static weft_status run(step_call *call) {
  stage_call calls[MAX_STAGES];
  open_stages(call, calls);
  for (int i = 0; i < ((const bands_step *)call->step->compiled)->count; i++) {
    const band_kind *kind = kind_of(calls[i].call.step);
    if (kind->start) kind->start(&calls[i].call);
  }
  team_run(call->threads, task_count(call), run_task, call);
  return WEFT_OK;
}

/* The stages' weights lie in running order, so that each prefetches the next one's. */
static step packed_stage(const step *s, int index) {
  const bands_step *b = s->compiled;
  step inner = b->stages[index].step;
  inner.packed = s->packed;
  for (int i = b->count - 1; i > index; i--) {
    inner.packed =
        (char *)inner.packed + round_up((int64_t)b->stages[i].step.packed_bytes, MEMORY_ALIGNMENT);
  }
  return inner;
}

static void pack(const step *s, int part) {
  const stage *stages = ((const bands_step *)s->compiled)->stages;
  int index = 0;
  while (part >= stages[index].step.pack_parts) part -= stages[index++].step.pack_parts;
  step inner = packed_stage(s, index);
  inner.kind->pack(&inner, part);
}

static weft_status prepare(step *s, const team *threads) {
  (void)threads;
  bands_step *b = s->compiled;
  for (int i = 0; i < b->count; i++) b->stages[i].step = packed_stage(s, i);
  return WEFT_OK;
}

static bool as_stage(const step *s, stage *out_stage) {
  static const band_kind *const kinds[] = {&conv_kind, &depthwise_kind, &elementwise_kind,
                                           &expansion_kind, &pooling_kind};
  bool known = false;
  for (int i = 0; i < COUNT_OF(kinds); i++) known |= s->kind == &kinds[i]->base;
  const view *out = s->outputs;
  out_stage->step = *s;
  return known && s->kind->state_size <= STATE_BYTES && s->input_count < MAX_OPERANDS &&
         out->base->type == WEFT_FLOAT32 && out->rank == 4 &&
         dims_are_static((int_list){3, out->shape + 1}) &&
         options_are_static(op_get(s->node->op)->options, s->node->options) &&
         kind_of(s)->reach(s, &out_stage->reach);
}

static bool joining_pays(const bands_step *b, const stage *earlier) {
  const value *between = earlier->step.outputs[0].base;
  const stage *reader = &b->stages[b->count - 1];
  if (b->count == MAX_STAGES || reader->reach.input != between || between->uses != 1) return false;
  size_t weights = earlier->step.packed_bytes;
  int windows = 0;
  for (int i = 0; i < b->count; i++) {
    weights += b->stages[i].step.packed_bytes;
    windows += b->stages[i].reach.span > 1;
  }
  /* With a second window, the rows that neighbouring threads both make would add up. */
  return windows <= 1 && weights <= MOST_WEIGHT_BYTES &&
         between->shape[1] * between->shape[2] * between->shape[3] >= LEAST_IMAGE_FLOATS &&
         between->shape[1] >= 4 * reader->reach.span;
}

static void add_step(lowering *l, const bands_step *b) {
  int input_count = 0;
  for (int i = 0; i < b->count; i++) input_count += b->stages[i].step.input_count;
  step *s = lowering_add_step(l, NULL, b->stages[0].step.node, input_count, 1, sizeof *b);
  if (!s) return;
  bands_step *own = s->compiled;
  *own = *b;
  own->kind = (step_kind){own->name,    .prepare = prepare, .state_size = sizeof(bands_state),
                          .bind = bind, .run = run,         .pack = pack};
  own->name[0] = 0;
  s->kind = &own->kind;
  s->outputs[0] = b->stages[0].step.outputs[0];
  for (int i = b->count - 1; i >= 0; i--) {
    const step *inner = &b->stages[i].step;
    input_count -= inner->input_count;
    for (int k = i + 1 < b->count; k < inner->input_count; k++) {
      s->inputs[input_count + k] = inner->inputs[k];
    }
    s->packed_bytes += round_up((int64_t)inner->packed_bytes, MEMORY_ALIGNMENT);
    s->pack_parts += inner->pack_parts;
    size_t used = strlen(own->name);
    snprintf(own->name + used, sizeof own->name - used, "%s%s", used ? "+" : "", inner->kind->name);
  }
}

void bands_join_last_steps(lowering *l) {
  if (l->steps.count < 2 || graph_failed(l->graph)) return;
  const step *later = l->steps.items[l->steps.count - 2];
  stage earlier;
  bands_step b = {.count = 1};
  if (!as_stage(l->steps.items[l->steps.count - 1], &earlier)) return;
  if (later->kind->run == run) {
    b = *(const bands_step *)later->compiled;
  } else if (!as_stage(later, &b.stages[0])) {
    return;
  }
  if (!joining_pays(&b, &earlier)) return;
  b.stages[b.count++] = earlier;
  l->steps.count -= 2;
  add_step(l, &b);
}
