/* The descriptions of a model's inputs and outputs, on a tape. They are those of the graph as it
 * was read, which optimising may change. */
#ifndef WEFT_API_CACHE_PORTS_H
#define WEFT_API_CACHE_PORTS_H

#include "base/tape.h"
#include "graph/graph.h"

/* All of them are plain tensors. */
void ports_write(text *out, const weft_value_info *infos, size_t count);

/* The list starts with one for each of `ports`, and has `extra` more. It lies in the graph's arena
 * and the tape, and is of no use if either has failed. */
weft_value_info *ports_read(tape *t, graph *g, const port *ports, int count, size_t extra);

/* Whether the list promises no rank or size that the ports do not have. A session's may, as it
 * repeats what the model's file declares. */
bool ports_agree(const weft_value_info *infos, const port *ports, int count);

#endif
