#include "formats/translation/dim_walk.h"

const char *dim_names_find(const dim_names *names, dim d) {
  return dim_index(d) < names->names.count ? names->names.items[dim_index(d)] : NULL;
}

void dim_names_set(dim_names *names, dim d, const char *name) {
  bool room = name != NULL;
  while (room && names->names.count <= dim_index(d)) room = VECTOR_PUSH(&names->names, NULL);
  if (room && VECTOR_PUSH(&names->named, d)) {
    names->names.items[dim_index(d)] = name;
  } else {
    graph_try(names->graph, WEFT_OUT_OF_MEMORY_ERROR);
  }
}

/* One of `dims` that is an expression with no name, or 0. */
static dim first_nameless(const dim_names *names, const dim *dims, int count) {
  for (int i = 0; i < count; i++) {
    if (!dim_is_static(dims[i]) && !dim_names_find(names, dims[i])) return dims[i];
  }
  return 0;
}

static dim nameless_part(const dim_names *names, dim d) {
  const dim_expression *e = dim_lookup(names->graph->dims, d);
  dim part = first_nameless(names, e->operands, COUNT_OF(e->operands));
  for (int i = 0; !part && i < e->term_count; i++) {
    part = first_nameless(names, e->terms[i].factors, DIM_MAX_FACTORS);
  }
  return part;
}

const char *dim_names_get(dim_names *names, dim d) {
  VECTOR(dim) waiting = {0};
  for (dim next = d; !dim_names_find(names, d) && !graph_failed(names->graph);) {
    dim part = nameless_part(names, next);
    if (!part) {
      dim_names_set(names, next, names->define(names->context, next));
      if (waiting.count > 0) next = waiting.items[--waiting.count];
    } else if (VECTOR_PUSH(&waiting, next)) {
      next = part;
    } else {
      graph_try(names->graph, WEFT_OUT_OF_MEMORY_ERROR);
    }
  }
  VECTOR_FREE(&waiting);
  return dim_names_find(names, d) ? dim_names_find(names, d) : "";
}

void dim_names_forget(dim_names *names, int count) {
  while (names->named.count > count) {
    names->names.items[dim_index(names->named.items[--names->named.count])] = NULL;
  }
}

void dim_names_free(dim_names *names) {
  VECTOR_FREE(&names->names);
  VECTOR_FREE(&names->named);
}
