/* What the other parts of the API need of models and executions. */
#ifndef WEFT_API_MODEL_HANDLE_H
#define WEFT_API_MODEL_HANDLE_H

#include "api/arguments.h"
#include "runtime/execution.h"

/* Makes a graph with the fold function set, and reads a model into it. `path` or `data` is NULL. */
weft_status api_read_graph(const char *path, const void *data, size_t size,
                           const weft_model_options *options, graph **out_graph);

/* Describes `v` in the graph's arena. False if memory ran out. */
bool api_describe_value(graph *g, const char *name, const value *v, weft_value_info *out_info);

/* The same for each port. NULL if memory ran out. */
weft_value_info *api_describe_ports(graph *g, const port *ports, int count);

/* As weft_model_metadata. */
bool api_metadata(const graph *g, size_t index, const char **out_key, const char **out_value);

/* Compiles `g` and owns it from now on, even on failure. `options` is of full size. */
weft_status model_from_graph(graph *g, const weft_model_options *options, weft_model **out_model);

const plan *model_plan(const weft_model *model);
execution *execution_from_handle(const weft_execution *handle);

#endif
