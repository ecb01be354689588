#include "backends/cpu/schedule/bands_step.h"
#include "backends/cpu/parallel/tasks.h"

#include <string.h>

#include "base/integer.h"
#include "base/stop.h"

/* About so much is held between all the stages at a time. */
enum { BAND_BYTES = 128 * 1024 };

enum { LEAST_TASK_LINES = 7, TASKS_PER_THREAD = 4 };

typedef struct {
  size_t scratch_at;
  size_t band_at; /* where its output is, in a thread's scratch */
} stage_state;

typedef struct {
  stage_state stages[MOST_STAGES];
  int64_t band_lines; /* of the last stage's output */
  int64_t tasks;
  size_t held_at; /* in a thread's scratch */
} bands_state;

/* What a thread's bands hold after its last task. A task that goes on from there makes no line
 * twice, so only one that is taken over from another thread costs anything. */
typedef struct {
  int64_t next_line; /* of the last stage */
  int64_t first[MOST_STAGES], end[MOST_STAGES];
} held_lines;

/* A stage as its kind sees it. */
typedef struct {
  step_call call;
  tensor operands[MOST_OPERANDS];
  int64_t first, end; /* the lines of its output that the band holds */
} stage_call;

/* An image between two stages. Only its batch can be symbolic. */
static tensor inner_image(const step_call *call, const view *w) {
  int64_t shape[] = {call->outputs[0].shape[0], w->shape[1], w->shape[2], w->shape[3]};
  return tensor_dense(w->base->type, 4, shape, NULL);
}

static void open_stages(const step_call *call, stage_call *calls) {
  const bands_step *b = call->step->compiled;
  const tensor *inputs = call->inputs;
  for (int i = 0; i < b->count; i++) {
    const step *s = b->stages[i].step;
    stage_state *state = &((bands_state *)call->state)->stages[i];
    stage_call *c = &calls[i];
    c->call = *call;
    c->call.step = s;
    c->call.options = s->node->options;
    c->call.state = (char *)call->state + b->stages[i].state_at;
    if (call->scratch) c->call.scratch = (char *)call->scratch + state->scratch_at;
    c->call.inputs = memcpy(c->operands, inputs, (size_t)s->input_count * sizeof *inputs);
    c->call.outputs = c->operands + s->input_count;
    c->call.outputs[0] = i == 0 ? call->outputs[0] : inner_image(call, &s->outputs[0]);
    if (i + 1 < b->count) c->call.inputs[0] = inner_image(call, &s->inputs[0]);
    inputs += s->input_count;
  }
}

static int64_t line_bytes(const tensor *image) {
  return (int64_t)type_bytes(image->type, image->strides[1]);
}

static int64_t choose_band_lines(const step_call *call, const stage_call *calls) {
  const bands_step *b = call->step->compiled;
  int64_t bytes = 0, scale = 1, least = 1;
  for (int i = 0; i < b->count; i++) {
    if (i > 0) bytes += scale * line_bytes(calls[i].call.outputs);
    least = max_i64(least, ceil_div(b->stages[i].reach.least_lines, scale));
    if (i + 1 < b->count) scale *= b->stages[i].reach.stride;
  }
  int64_t share = ceil_div(tensor_span(&call->outputs[0], 0, 2), call->max_threads);
  return min_i64(max_i64(BAND_BYTES / bytes, least), min_i64(share, call->outputs[0].shape[1]));
}

static weft_status bind(step_call *call) {
  const bands_step *b = call->step->compiled;
  bands_state *s = call->state;
  stage_call calls[MOST_STAGES];
  call->scratch = NULL;
  call->flops = 0;
  open_stages(call, calls);
  for (int i = 0; i < b->count; i++) {
    step_call *inner = &calls[i].call;
    const step_kind *kind = inner->step->kind;
    TRY((kind->joining->bind_lines ? kind->joining->bind_lines : kind->bind)(inner));
    s->stages[i].scratch_at = call->scratch_bytes;
    call->scratch_bytes += round_up((int64_t)inner->scratch_bytes, MEMORY_ALIGNMENT);
    call->thread_scratch_bytes =
        max_i64((int64_t)call->thread_scratch_bytes, (int64_t)inner->thread_scratch_bytes);
    call->flops += inner->flops;
  }
  int64_t lines = s->band_lines = choose_band_lines(call, calls);
  for (int i = 1; i < b->count; i++) {
    const tensor *image = calls[i].call.outputs;
    lines = min_i64(lines_read(&b->stages[i - 1].reach, lines), image->shape[1]);
    s->stages[i].band_at = round_up((int64_t)call->thread_scratch_bytes, MEMORY_ALIGNMENT);
    /* A step may read up to a vector into the image's next line. */
    call->thread_scratch_bytes =
        s->stages[i].band_at + lines * line_bytes(image) + MEMORY_ALIGNMENT;
  }
  s->held_at = round_up((int64_t)call->thread_scratch_bytes, MEMORY_ALIGNMENT);
  call->thread_scratch_bytes = s->held_at + sizeof(held_lines);
  const int64_t all = tensor_span(&call->outputs[0], 0, 2), threads = call->max_threads;
  const int64_t each =
      threads > 1 ? clamp_i64(all / threads / LEAST_TASK_LINES, 1, TASKS_PER_THREAD) : 1;
  s->tasks = min_i64(threads * each, all);
  return WEFT_OK;
}

/* Moves a stage's band down to lines `first` to `end` - 1, keeping those that it already holds, and
 * gives the first that is still to be made. Its image's data is then where line 0 would be. */
static int64_t slide(stage_call *c, char *band, int64_t first, int64_t end) {
  const int64_t line = line_bytes(c->call.outputs), kept = max_i64(c->end - first, 0);
  if (kept > 0) memmove(band, band + (first - c->first) * line, (size_t)(kept * line));
  c->first = first;
  c->end = end;
  c->call.outputs[0].data = (void *)((uintptr_t)band - (uintptr_t)(first * line));
  return first + kept;
}

/* Makes lines `first` to `end` - 1 of one image of the last stage. */
static void run_band(const step_call *call, stage_call *calls, int64_t image, int64_t first,
                     int64_t end, int thread) {
  const bands_step *b = call->step->compiled;
  const bands_state *s = call->state;
  int64_t missing[MOST_STAGES] = {image * call->outputs[0].shape[1] + first};
  calls[0].end = missing[0] + end - first;
  int stages = 1;
  for (int i = 1; i < b->count && first < end; i++, stages++) {
    const band_reach *r = &b->stages[i - 1].reach;
    const int64_t height = calls[i].call.outputs[0].shape[1], top = first * r->stride - r->top;
    end = clamp_i64(top + lines_read(r, end - first), 0, height);
    first = clamp_i64(top, 0, end);
    char *band = (char *)step_thread_scratch(call, thread) + s->stages[i].band_at;
    missing[i] = slide(&calls[i], band, image * height + first, image * height + end);
    calls[i - 1].call.inputs[0].data = calls[i].call.outputs[0].data;
    first = missing[i] - image * height;
  }
  for (int i = stages - 1; i >= 0; i--) {
    if (missing[i] >= calls[i].end) continue;
    calls[i].call.step->kind->joining->run_lines(&calls[i].call, missing[i], calls[i].end, thread);
  }
}

static held_lines *held_by(const step_call *call, int thread) {
  return (held_lines *)((char *)step_thread_scratch(call, thread) +
                        ((const bands_state *)call->state)->held_at);
}

static void run_task(void *context, int64_t task, int thread) {
  const step_call *call = context;
  const int64_t height = call->outputs[0].shape[1], lines = tensor_span(&call->outputs[0], 0, 2);
  const int64_t tasks = ((const bands_state *)call->state)->tasks;
  const int64_t begin = cpu_task_start(lines, tasks, task),
                end = cpu_task_start(lines, tasks, task + 1);
  held_lines *held = held_by(call, thread);
  if (held->next_line != begin) *held = (held_lines){0};
  stage_call calls[MOST_STAGES];
  open_stages(call, calls);
  for (int i = 0; i < MOST_STAGES; i++) {
    calls[i].first = held->first[i];
    calls[i].end = held->end[i];
  }
  for (int64_t line = begin, count; line < end; line += count) {
    if (stop_requested()) return;
    int64_t y = line % height, left = min_i64(end - line, height - y);
    count = ceil_div(left, ceil_div(left, ((const bands_state *)call->state)->band_lines));
    run_band(call, calls, line / height, y, y + count, thread);
  }
  held->next_line = end;
  for (int i = 0; i < MOST_STAGES; i++) {
    held->first[i] = calls[i].first;
    held->end[i] = calls[i].end;
  }
}

static weft_status run(step_call *call) {
  stage_call calls[MOST_STAGES];
  open_stages(call, calls);
  for (int i = 0; i < ((const bands_step *)call->step->compiled)->count; i++) {
    const step_joining *can = calls[i].call.step->kind->joining;
    if (can->start) can->start(&calls[i].call);
  }
  for (int thread = 0; thread < call->max_threads; thread++)
    *held_by(call, thread) = (held_lines){0};
  team_run(call->threads, ((const bands_state *)call->state)->tasks, run_task, call);
  return WEFT_OK;
}

const step_kind bands_kind = {.state_size = sizeof(bands_state), .bind = bind, .run = run};
