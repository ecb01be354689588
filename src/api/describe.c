#include "api/describe.h"

#include <string.h>

bool api_describe_value(graph *g, const char *name, const value *v, weft_value_info *out_info) {
  int rank = v->rank < 0 ? 0 : v->rank;
  int64_t *shape = ARENA_NEW(g->memory, int64_t, rank);
  const char **names = ARENA_NEW(g->memory, const char *, rank);
  for (int axis = 0; shape && names && axis < rank; axis++) {
    bool fixed = dim_is_static(v->shape[axis]);
    shape[axis] = fixed ? v->shape[axis] : -1;
    names[axis] = fixed ? NULL : graph_dim_text(g, v->shape[axis]);
  }
  *out_info = (weft_value_info){name, v->type, v->rank, shape, names};
  return !graph_failed(g);
}

weft_value_info *api_describe_ports(graph *g, const port *ports, int count) {
  weft_value_info *infos = ARENA_NEW(g->memory, weft_value_info, count);
  for (int i = 0; infos && i < count; i++) {
    if (!api_describe_value(g, ports[i].name, ports[i].value, &infos[i])) return NULL;
    if (ports[i].form) infos[i] = ports[i].form->info;
  }
  return infos;
}

bool api_metadata(const graph *g, size_t index, const char **out_key, const char **out_value) {
  if (index >= (size_t)g->metadata.count) return false;
  if (out_key) *out_key = g->metadata.items[index].key;
  if (out_value) *out_value = g->metadata.items[index].text;
  return true;
}

weft_status api_find_port(const weft_value_info *ports, size_t count, const char *kind,
                          const char *name, size_t *out_index) {
  for (*out_index = 0; *out_index < count; ++*out_index) {
    if (strcmp(ports[*out_index].name, name) == 0) return WEFT_OK;
  }
  text names = {0};
  for (size_t i = 0; i < count; i++) text_format(&names, "%s'%s'", i ? ", " : "", ports[i].name);
  error_format("the model has no %s '%s'; it has %s", kind, name,
               count ? text_string(&names) : "none");
  text_free(&names);
  return WEFT_TYPE_ERROR;
}
