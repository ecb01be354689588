#include "api/cache/ports.h"

void ports_write(text *out, const weft_value_info *infos, size_t count) {
  for (const weft_value_info *info = infos; info < infos + count; info++) {
    tape_put_string(out, info->name);
    tape_put(out, info->type);
    tape_put(out, info->rank);
    for (int axis = 0; axis < info->rank; axis++) {
      tape_put(out, info->shape[axis]);
      if (info->shape[axis] < 0) tape_put_string(out, info->dim_names[axis]);
    }
  }
}

static void read_info(tape *t, arena *memory, weft_value_info *out_info) {
  out_info->name = tape_get_string(t);
  out_info->type = (data_type)tape_get_in(t, 0, DATA_TYPE_COUNT - 1);
  out_info->rank = (int)tape_get_in(t, RANK_UNKNOWN, MAX_RANK);
  int64_t *shape = ARENA_NEW(memory, int64_t, MAX_RANK);
  const char **names = ARENA_NEW(memory, const char *, MAX_RANK);
  for (int axis = 0; shape && names && axis < out_info->rank; axis++) {
    shape[axis] = tape_get_in(t, -1, INT64_MAX);
    tape_require(t, dim_is_static(shape[axis]));
    if (shape[axis] < 0) names[axis] = tape_get_string(t);
  }
  out_info->shape = shape;
  out_info->dim_names = names;
}

weft_value_info *ports_read(tape *t, graph *g, const port *ports, int count, size_t extra) {
  weft_value_info *infos = ARENA_NEW(g->memory, weft_value_info, (size_t)count + extra);
  for (size_t i = 0; infos && i < (size_t)count + extra && !t->failed; i++) {
    read_info(t, g->memory, &infos[i]);
    if (i < (size_t)count) tape_require(t, infos[i].type == ports[i].value->type);
  }
  return infos;
}

bool ports_agree(const weft_value_info *infos, const port *ports, int count) {
  for (int i = 0; i < count; i++) {
    const value *v = ports[i].value;
    if (infos[i].rank != RANK_UNKNOWN && infos[i].rank != v->rank) return false;
    for (int axis = 0; axis < infos[i].rank; axis++) {
      if (infos[i].shape[axis] >= 0 && infos[i].shape[axis] != v->shape[axis]) return false;
    }
  }
  return true;
}
