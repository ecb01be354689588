/* An optimised graph on a tape, with the graphs that are nested in it.
 *
 * Reading makes each size and node again through the calls that made it first, so a graph from a
 * tape has passed the same checks as one from a model's file. */
#ifndef WEFT_API_CACHE_GRAPH_TAPE_H
#define WEFT_API_CACHE_GRAPH_TAPE_H

#include "base/tape.h"
#include "graph/graph.h"

/* Where a constant's elements go is the caller's to say. A reader gets a constant that has its type
 * and shape, and sets its `data` and `storage`. */
typedef void constant_writer(void *context, const value *constant);
typedef void constant_reader(void *context, value *constant);

/* False for a graph with strings, sequences, maps or anything that an importer prepared. */
bool graph_tape_write(const graph *g, text *out, constant_writer *write_constant, void *context);

/* Fills in the empty graph `g`, whose names then lie in the tape. */
weft_status graph_tape_read(graph *g, tape *t, constant_reader *read_constant, void *context);

/* How a node's operand or a graph's output is written. The graph's other values follow these, in
 * the order in which they are met. */
enum { OPERAND_ABSENT, OPERAND_NEW_CONSTANT, FIRST_KNOWN_OPERAND };

#endif
