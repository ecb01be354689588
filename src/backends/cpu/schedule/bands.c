#include "backends/cpu/schedule/bands.h"
#include "backends/cpu/schedule/bands_step.h"

enum {
  /* A smaller image stays in the cache as it is, and a larger band would not. */
  LEAST_IMAGE_ELEMENTS = 224 * 1024,
  /* Each band reads all of the weights again. */
  MOST_WEIGHT_BYTES = 128 * 1024,
  /* Threads share out the last step's lines. */
  LEAST_LINES = 16,
  MOST_STRIDE = 4,
};

static bool as_stage(const step_links *links, int place, stage *out_stage) {
  if (!step_abilities(links, place)->reach) return false;
  const step *s = out_stage->step = links->lowering->steps.items[place];
  const view *out = s->outputs;
  return s->input_count < MOST_OPERANDS && out->rank == 4 &&
         (out->base->type == WEFT_FLOAT32 || type_is_byte(out->base->type)) &&
         dims_are_static((int_list){3, out->shape + 1}) &&
         options_are_static(op_get(s->node->op)->options, s->node->options) &&
         s->kind->joining->reach(s, &out_stage->reach);
}

static bool joining_pays(const bands_step *b, const stage *earlier) {
  size_t weights = earlier->reach.weight_bytes;
  int windows = 0;
  for (int i = 0; i < b->count; i++) {
    weights += b->stages[i].reach.weight_bytes;
    windows += b->stages[i].reach.span > 1;
  }
  /* With a second window, the lines that neighbouring threads both make would add up. */
  if (windows > 1 || weights > MOST_WEIGHT_BYTES) return false;
  const band_reach *r = &b->stages[b->count - 1].reach;
  const value *between = earlier->step->outputs[0].base;
  const int64_t height = between->shape[1];
  const int64_t line = between->shape[2] * between->shape[3];
  const int64_t band =
      max_i64(lines_read(r, max_i64(r->least_lines, 1)), earlier->reach.least_lines);
  return height * line >= LEAST_IMAGE_ELEMENTS &&
         b->stages[0].step->outputs[0].shape[1] >= LEAST_LINES && r->stride <= MOST_STRIDE &&
         r->span <= height / 4 && band * line <= LEAST_IMAGE_ELEMENTS;
}

/* Gives the step that runs `earlier` and then `later`, which is the stages so far; or NULL. */
static step *add_stage(step_links *links, bands_step *b, stage earlier, const step *later) {
  b->stages[b->count++] = earlier;
  step_kind kind = bands_kind;
  for (stage *s = b->stages; s < b->stages + b->count; s++) {
    s->state_at = round_up((int64_t)kind.state_size, _Alignof(max_align_t));
    kind.state_size = s->state_at + s->step->kind->state_size;
  }
  const int band_input = later->input_count - b->stages[b->count - 2].step->input_count;
  step *s = step_joined(links, earlier.step, later, &kind, sizeof kind,
                        later->input_count + earlier.step->input_count, sizeof *b);
  if (!s) return NULL;
  *(bands_step *)s->compiled = *b;
  for (int k = 0; k < later->input_count; k++) {
    if (k != band_input) s->inputs[k] = later->inputs[k];
  }
  for (int k = 0; k < earlier.step->input_count; k++) {
    s->inputs[later->input_count + k] = earlier.step->inputs[k];
  }
  return s;
}

/* Joins the steps just before the one at `place` to it, for as long as that pays. */
static void join_earlier(step_links *links, int place) {
  step **steps = links->lowering->steps.items;
  bands_step b = {.count = 1};
  if (!as_stage(links, place, &b.stages[0])) return;
  for (int next = place + 1; b.count < MOST_STAGES && next < links->lowering->steps.count; next++) {
    if (!steps[next]) continue;
    const stage *first = &b.stages[b.count - 1];
    stage earlier;
    if (first->reach.reads_whole_input || step_private_source(links, first->step->inputs) != next ||
        !as_stage(links, next, &earlier) || !joining_pays(&b, &earlier)) {
      return;
    }
    step *joined = add_stage(links, &b, earlier, steps[place]);
    if (!joined) return;
    steps[place] = joined;
    steps[next] = NULL;
  }
}

void bands_join(step_links *links) {
  for (int place = 0; place < links->lowering->steps.count; place++) join_earlier(links, place);
}
