/* What the other parts of the API need of models and executions. */
#ifndef WEFT_API_MODEL_HANDLE_H
#define WEFT_API_MODEL_HANDLE_H

#include "runtime/execution.h"
#include "weftnn/model.h"

#define API_REQUIRE(pointer)                                                                 \
  do {                                                                                       \
    if (!(pointer)) return error_set(WEFT_TYPE_ERROR, "%s: " #pointer " is NULL", __func__); \
  } while (0)

/* Copies a caller's option struct, which begins with its size and may be NULL or from an older
 * header, into a zeroed one of `size` bytes. */
weft_status api_read_options(const void *given, void *out_options, size_t size);

/* Makes a graph with the fold function set, and reads a model into it. `path` or `data` is NULL. */
weft_status api_read_graph(const char *path, const void *data, size_t size,
                           const weft_model_options *options, graph **out_graph);

/* Describes `v` in the graph's arena. False if memory ran out. */
bool api_describe_value(graph *g, const char *name, const value *v, weft_value_info *out_info);

/* The same for each port. NULL if memory ran out. */
weft_value_info *api_describe_ports(graph *g, const port *ports, int count);

/* Compiles `g` and owns it from now on, even on failure. `options` is of full size. */
weft_status model_from_graph(graph *g, const weft_model_options *options, weft_model **out_model);

const plan *model_plan(const weft_model *model);
execution *execution_from_handle(const weft_execution *handle);

#endif
