#include "backends/cpu/schedule/links.h"

typedef struct {
  int writer; /* its place */
  int readings;
} value_link;

static value_link *link_of(const step_links *links, const value *v) {
  return v ? map_get(&links->by_id, &v->id, sizeof v->id) : NULL;
}

static bool add_link(step_links *links, const value *v, int writer) {
  value_link *link = arena_copy(&links->memory, &(value_link){writer}, 1, sizeof *link);
  return link && map_put(&links->by_id, &v->id, sizeof v->id, link);
}

static void note_reading(const step_links *links, const value *v) {
  value_link *link = link_of(links, v);
  if (link) link->readings++;
}

bool step_links_find(step_links *links) {
  graph *g = links->lowering->graph;
  for (int place = links->lowering->steps.count - 1; place >= 0; place--) {
    const step *s = links->lowering->steps.items[place];
    for (int k = 0; k < s->input_count; k++) note_reading(links, s->inputs[k].base);
    if (!s->kind->joining || s->output_count != 1) continue;
    if (!add_link(links, s->outputs[0].base, place)) return graph_try(g, WEFT_OUT_OF_MEMORY_ERROR);
  }
  for (int i = 0; i < g->outputs.count; i++) {
    const value *v = g->outputs.items[i].value;
    note_reading(links, v);
    if (v->rank != RANK_UNKNOWN) note_reading(links, view_dense(g, v).base);
  }
  return !graph_failed(g);
}

void step_links_finish(step_links *links) {
  lowering *l = links->lowering;
  int kept = 0;
  for (int place = 0; place < l->steps.count; place++) {
    if (l->steps.items[place]) l->steps.items[kept++] = l->steps.items[place];
  }
  l->steps.count = kept;
  map_free(&links->by_id);
  arena_free(&links->memory);
}

const step_joining *step_abilities(const step_links *links, int place) {
  static const step_joining none = {0};
  const step *s = place < 0 ? NULL : links->lowering->steps.items[place];
  return s && s->kind->joining ? s->kind->joining : &none;
}

int step_source(const step_links *links, const value *v, int *out_readings) {
  const value_link *link = link_of(links, v);
  const step *writer = link ? links->lowering->steps.items[link->writer] : NULL;
  *out_readings = link ? link->readings : 0;
  return writer && writer->outputs[0].base == v ? link->writer : -1;
}

int step_private_source(const step_links *links, const view *input) {
  int readings;
  const int source = step_source(links, input->base, &readings);
  if (source < 0 || readings != 1) return -1;
  return view_same_layout(input, links->lowering->steps.items[source]->outputs) ? source : -1;
}

step *step_joined(step_links *links, const step *earlier, const step *model, const void *kind,
                  size_t kind_bytes, int input_count, size_t compiled_bytes) {
  lowering *l = links->lowering;
  step_kind *own = arena_copy(l->graph->memory, kind, 1, kind_bytes);
  const char *name =
      arena_format(l->graph->memory, "%s+%s", earlier->kind->name, model->kind->name);
  step *s = lowering_new_step(l, own, model->node, input_count, 1, compiled_bytes);
  if (!s) return NULL;
  own->name = name;
  s->device = model->device;
  s->outputs[0] = model->outputs[0];
  return s;
}
