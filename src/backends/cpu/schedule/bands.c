/* Deciding which steps run together in bands. */
#include "backends/cpu/schedule/bands.h"

#include <stdio.h>
#include <string.h>

#include "backends/cpu/schedule/bands_step.h"
#include "base/integer.h"

enum {
  /* A smaller image stays in the cache as it is, and a larger band would not. */
  LEAST_IMAGE_FLOATS = 224 * 1024,
  /* Each band reads all of the weights again. */
  MOST_WEIGHT_BYTES = 128 * 1024,
  /* Threads share out the last step's rows. */
  LEAST_ROWS = 16,
  MOST_STRIDE = 4,
};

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
  if (windows > 1 || weights > MOST_WEIGHT_BYTES) return false;
  const band_reach *r = &reader->reach;
  const int64_t height = between->shape[1], row = between->shape[2] * between->shape[3];
  return height * row >= LEAST_IMAGE_FLOATS &&
         b->stages[0].step.outputs[0].shape[1] >= LEAST_ROWS && r->stride <= MOST_STRIDE &&
         r->span <= height / 4 &&
         max_i64(rows_read(r, max_i64(r->least_rows, 1)), earlier->reach.least_rows) * row <=
             LEAST_IMAGE_FLOATS;
}

static void add_step(lowering *l, const bands_step *b) {
  int input_count = 0;
  for (int i = 0; i < b->count; i++) input_count += b->stages[i].step.input_count;
  step *s = lowering_add_step(l, NULL, b->stages[0].step.node, input_count, 1, sizeof *b);
  if (!s) return;
  bands_step *own = s->compiled;
  *own = *b;
  own->kind = bands_kind;
  own->kind.name = own->name;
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
  if (later->kind->run == bands_kind.run) {
    b = *(const bands_step *)later->compiled;
  } else if (!as_stage(later, &b.stages[0])) {
    return;
  }
  if (!joining_pays(&b, &earlier)) return;
  b.stages[b.count++] = earlier;
  l->steps.count -= 2;
  add_step(l, &b);
}
