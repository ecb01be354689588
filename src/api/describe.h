/* A graph's values and metadata, as the public API shows them. */
#ifndef WEFT_API_DESCRIBE_H
#define WEFT_API_DESCRIBE_H

#include "graph/graph.h"
#include "weftnn/model.h"

/* Describes `v` in the graph's arena. False if memory ran out. */
bool api_describe_value(graph *g, const char *name, const value *v, weft_value_info *out_info);

/* The same for each port. NULL if memory ran out. */
weft_value_info *api_describe_ports(graph *g, const port *ports, int count);

/* As weft_model_metadata. */
bool api_metadata(const graph *g, size_t index, const char **out_key, const char **out_value);

/* As weft_model_find_input. `kind` is "input" or "output". */
weft_status api_find_port(const weft_value_info *ports, size_t count, const char *kind,
                          const char *name, size_t *out_index);

#endif
