#include "backends/cpu/schedule/concat_parts.h"

#include "backends/cpu/product/float/step.h"
#include "backends/cpu/schedule/bands.h"
#include "graph/ops/movement.h"

/* The search for a result's reader stops after so many steps, and skips a longer list of parts. */
enum { MOST_STEPS = 64, MOST_PARTS = 16, CHANNEL_AXIS = 3 };

/* Whether the step takes the distance between its output's pixels from the view. */
static bool writes_spaced_pixels(const step *s) {
  return s->kind == &conv_kind.base || s->kind == &elementwise_kind.base ||
         s->kind == &winograd_kind;
}

/* The view of `part` in the result of `concat`. False unless its place is known before any run. */
static bool find_place(graph *g, const node *concat, int part, view *out_place) {
  const value *whole = concat->outputs.items[0], *own = concat->inputs.items[part];
  *out_place = view_whole(g, whole);
  out_place->shape[CHANNEL_AXIS] = own->shape[CHANNEL_AXIS];
  if (!dim_is_static(whole->shape[CHANNEL_AXIS]) ||
      !ints_equal((int_list){CHANNEL_AXIS, whole->shape}, (int_list){CHANNEL_AXIS, own->shape})) {
    return false;
  }
  for (int i = 0; i < part; i++) {
    dim channels = concat->inputs.items[i]->shape[CHANNEL_AXIS];
    if (!dim_is_static(channels)) return false;
    out_place->offset += channels;
  }
  return true;
}

/* One that extends a graph's input may be a tied state, whose strides change. */
static bool joins_channels(const step *s) {
  const node *n = s->node;
  return s->kind->extends_input && n->op == OP_CONCAT && s->input_count <= MOST_PARTS &&
         ((const axis_options *)n->options)->axis == CHANNEL_AXIS && s->inputs[0].base->producer;
}

void concat_parts_place_last_step(lowering *l) {
  /* Values move to and from another device whole. */
  if (device_memory(l->first) || graph_failed(l->graph) || l->steps.count < 2) return;
  step *s = l->steps.items[l->steps.count - 1];
  const value *result = writes_spaced_pixels(s) ? s->outputs[0].base : NULL;
  if (!result || result->rank != CHANNEL_AXIS + 1 || result->uses != 1 ||
      result->shape[CHANNEL_AXIS] <= 1) {
    return;
  }
  for (int i = l->steps.count - 2; i >= 0 && i >= l->steps.count - MOST_STEPS; i--) {
    step *reader = l->steps.items[i];
    /* Binding stops after such a step, and a buffer is placed only once. */
    if (op_get(reader->node->op)->flags & OP_DEFINES_DIMS) return;
    for (int part = 0; joins_channels(reader) && part < reader->input_count; part++) {
      view place;
      if (reader->node->inputs.items[part] != result) continue;
      if (find_place(l->graph, reader->node, part, &place))
        s->outputs[0] = reader->inputs[part] = place;
      return;
    }
  }
}
