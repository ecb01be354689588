/* A compiled WebNN graph. */
#ifndef WEFT_API_WEBNN_GRAPH_HANDLE_H
#define WEFT_API_WEBNN_GRAPH_HANDLE_H

#include "api/webnn/context.h"

struct weft_graph {
  resource base;
  weft_model *model;
  weft_execution *execution; /* used only on the context's timeline */
  bool dynamic;              /* an input has a dynamic dimension */
};

/* Compiles `g`, and owns it from now on, even on failure. */
weft_status graph_handle_create(weft_context *context, graph *g, weft_graph **out_graph);

/* Pins a graph that a caller passed. Fails if it is NULL or destroyed. */
weft_status graph_handle_pin(weft_graph *handle);

/* Sets an input's shape in an execution that will not run. */
weft_status graph_handle_probe_input(weft_execution *e, size_t index, weft_data_type type,
                                     weft_ints shape);

#endif
