#include "backends/cpu/schedule/concat_parts.h"

#include <string.h>

#include "base/processor.h"
#include "graph/ops/movement.h"

/* The whole result takes up memory from its first part's step on, so that must not be far ahead. */
enum { MOST_STEPS = 64 };

enum { LINE_FLOATS = CACHE_LINE / sizeof(float) };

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

static bool can_write_part(const step_links *links, int concat_place, int source) {
  const step_joining *can = step_abilities(links, source);
  return can->spaces_pixels && can->spaces_pixels(links->lowering->steps.items[source]) &&
         are_bound_together(links->lowering, concat_place, source);
}

/* Its readers then fetch nothing of the neighbouring parts, which may be being written. */
static bool has_whole_lines(graph *g, const view *w) {
  return view_is_channel_range(g, w) && w->offset % LINE_FLOATS == 0 &&
         w->shape[w->rank - 1] % LINE_FLOATS == 0;
}

/* How many of the concatenation's inputs, from `part` on, are all of its base in order; or 0. */
static int parts_of_base(graph *g, const step *concat, const view *part) {
  const int last = part->rank - 1;
  dim channels = 0;
  for (const view *w = part; w < concat->inputs + concat->input_count; w++) {
    if (w->base != part->base || !has_whole_lines(g, w) || w->offset != channels) return 0;
    channels += w->shape[last];
    if (channels == w->base->shape[last]) return (int)(w - part) + 1;
  }
  return 0;
}

static void move_view(view *w, const view *place) {
  w->base = place->base;
  w->offset += place->offset;
  memcpy(w->strides, place->strides, sizeof w->strides);
}

/* Counts the readings of `v` that could be made from `place`, by the steps between two places. With
 * `moves`, they then are. */
static int move_readers(step_links *links, int later, int earlier, const value *v,
                        const view *place, bool moves) {
  int count = 0;
  for (int at = later + 1; at < earlier; at++) {
    const unsigned spaced = step_abilities(links, at)->spaced_inputs;
    step *s = links->lowering->steps.items[at];
    for (int k = 0; spaced && k < s->input_count; k++) {
      view *w = &s->inputs[k];
      if (w->base != v || !(spaced >> k & 1) || !has_whole_lines(links->lowering->graph, w))
        continue;
      if (moves) move_view(w, place);
      count++;
    }
  }
  return count;
}

/* Places an image that earlier steps read too, or that comes in pieces, as after a split. */
static void place_shared_part(step_links *links, int concat_place, view *part, const view *place) {
  lowering *l = links->lowering;
  const value *v = part->base;
  const int last = place->rank - 1;
  int readings;
  const int source = step_source(links, v, &readings);
  if (!can_write_part(links, concat_place, source) || v->type != WEFT_FLOAT32 ||
      !has_whole_lines(l->graph, place) || place->base->shape[last] % LINE_FLOATS != 0) {
    return;
  }
  view *written = l->steps.items[source]->outputs;
  const int parts = parts_of_base(l->graph, l->steps.items[concat_place], part);
  if (parts == 0 || !has_whole_lines(l->graph, written) ||
      parts + move_readers(links, concat_place, source, v, place, false) != readings) {
    return;
  }
  move_readers(links, concat_place, source, v, place, true);
  move_view(written, place);
  for (int i = 0; i < parts; i++) move_view(&part[i], place);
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
    if (channels > 1 && ints_equal((int_list){last, place.shape}, (int_list){last, part->shape})) {
      if (can_write_part(links, concat_place, source)) {
        l->steps.items[source]->outputs[0] = *part = place;
      } else {
        place_shared_part(links, concat_place, part, &place);
      }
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
