/* Making the document of a graph. Reading a document and describing the graph gives it again, so
 * nothing here may depend on the numbering of values or expressions. */
#ifndef WEFT_FORMATS_WEBNN_DESCRIBE_H
#define WEFT_FORMATS_WEBNN_DESCRIBE_H

#include "formats/names.h"
#include "formats/translation/dim_walk.h"
#include "formats/webnn/weights.h"

/* The maximum that is written for a dynamic dimension that has none of its own. */
enum { DEFAULT_MAX_SIZE = 4096 };

/* A larger constant goes in the weights file. */
enum { MAX_INLINE_BYTES = 32 };

typedef struct {
  int depth; /* above that of each of its parts */
  item *item;
} dim_definition;

typedef struct {
  graph *graph;
  arena *memory;
  const char **ids; /* by value id */
  name_pool id_pool, dim_pool;
  map constants; /* see constant_first_seen */
  item *consts;  /* the declarations, for nested graphs too */
  item *const_notes;
  weight_list declared; /* every constant, in its written type */
  weight_list weights;  /* those that go in the weights file */
  bool quantized;
  dim_names dims;
  int *depths;                        /* by dim_index */
  int64_t *largest;                   /* a binding in which each symbol has its maximum */
  VECTOR(dim_definition) definitions; /* of the expressions that the current node is first to use */
} describer;

/* The document lies in the graph's arena. Call describer_free even after a failure. */
weft_status describe_graph(graph *g, describer *out_describer, item **out_document);
void describer_free(describer *d);

/* ---- Dims ---- */

/* Names the symbols in the inputs' shapes. Gives the bounds of those whose maximum is not written
 * as it is. */
item *describe_input_symbols(describer *d);

/* Names the symbol, if `size` is one with no name yet, and gives that name; else NULL. */
const char *name_new_symbol(describer *d, dim size);

/* A number, or an object with `name` and `maxSize`. */
item *describe_dim(describer *d, dim size);
item *describe_dims(describer *d, int_list sizes);

/* The definitions that have been made since the last call, each after its parts. */
item *take_definitions(describer *d);

const char *define_dim_in_notes(void *context, dim size);

/* ---- Options ---- */

/* An option that holds no graph, exactly; and in `*out_plain`, where the grammar cannot say that,
 * the nearest that it can. */
item *describe_option(describer *d, const option_def *def, const void *options, item **out_plain);

#endif
