/* Giving dims names in a file, each in terms of its parts' names. */
#ifndef WEFT_FORMATS_TRANSLATION_DIM_WALK_H
#define WEFT_FORMATS_TRANSLATION_DIM_WALK_H

#include "graph/graph.h"

/* Start as `{g, define, context}`. */
typedef struct {
  graph *graph;
  /* Gives the name of an expression whose parts all have one. */
  const char *(*define)(void *context, dim d);
  void *context;
  VECTOR(const char *) names; /* by dim_index */
  VECTOR(dim) named;          /* in the order of naming */
} dim_names;

/* The name of an expression, or NULL if it has none yet. */
const char *dim_names_find(const dim_names *names, dim d);

/* The name of an expression, defined now if need be. "" after a failure. It does not recurse, as
 * an expression can be as deep as the graph. */
const char *dim_names_get(dim_names *names, dim d);

void dim_names_set(dim_names *names, dim d, const char *name);

/* Forgets all names but the first `count`, on leaving a nested graph. */
void dim_names_forget(dim_names *names, int count);

void dim_names_free(dim_names *names);

static inline bool dim_is_symbol(const dim_table *t, dim d) {
  return !dim_is_static(d) && dim_lookup(t, d)->kind == DIM_SYMBOL;
}

#endif
