#include "backends/cpu/schedule/concat_parts.h"
#include "graph/ops/movement.h"

/* The whole result takes up memory from its first part's step on, so that must not be far ahead. */
enum { MOST_STEPS = 64 };

/* One that extends a graph's input may be a tied state, whose strides change. */
static bool joins_channels(const step *s) {
  const value *whole = s->outputs[0].base;
  const int last = whole->rank - 1;
  return (whole->rank == 4 || whole->rank == 5) &&
         ((const axis_options *)s->node->options)->axis == last &&
         dim_is_static(whole->shape[last]) && s->inputs[0].base->producer;
}

/* Binding stops after a step that defines sizes, and a buffer is placed only once. */
static bool are_bound_together(const lowering *l, int later, int earlier) {
  if (earlier - later >= MOST_STEPS) return false;
  for (int place = later; place < earlier; place++) {
    const step *s = l->steps.items[place];
    if (s && op_get(s->node->op)->flags & OP_DEFINES_DIMS) return false;
  }
  return true;
}

static void place_parts(step_links *links, int concat_place) {
  lowering *l = links->lowering;
  step *concat = l->steps.items[concat_place];
  view place = concat->outputs[0];
  const int last = place.rank - 1;
  for (view *part = concat->inputs; part < concat->inputs + concat->input_count; part++) {
    const dim channels = place.shape[last] = part->shape[last];
    if (!dim_is_static(channels)) return;
    const int source = step_private_source(links, part);
    const step_joining *can = step_abilities(links, source);
    if (channels > 1 && can->spaces_pixels && can->spaces_pixels(l->steps.items[source]) &&
        ints_equal((int_list){last, place.shape}, (int_list){last, part->shape}) &&
        are_bound_together(l, concat_place, source)) {
      l->steps.items[source]->outputs[0] = *part = place;
    }
    place.offset += channels;
  }
}

void concat_parts_place(step_links *links) {
  const lowering *l = links->lowering;
  /* Values move to and from another device whole. */
  if (device_memory(l->first)) return;
  for (int place = 0; place < l->steps.count; place++) {
    if (step_abilities(links, place)->skips_placed_parts && joins_channels(l->steps.items[place])) {
      place_parts(links, place);
    }
  }
}
