/* Computing only the rows that are read: a slice or gather moves up through the nodes that keep
 * rows apart, for as long as all readers of a value want the same ones.
 *
 * This is no rule, since a rule sees one reader, and a residual connection has two. */
#ifndef WEFT_PASSES_NARROW_H
#define WEFT_PASSES_NARROW_H

#include "graph/graph.h"

/* Gives whether it changed the graph, whose new views then have to be simplified. The old nodes'
 * requirements on sizes stay, and so does every check of indices. */
bool narrow_to_read_rows(graph *g);

#endif
