/* What compiling a plan notes about each value. Ids are shared with nested graphs, so arrays
 * indexed by them would make a model with many nested graphs take quadratic time. */
#ifndef WEFT_RUNTIME_COMPILE_VALUE_NOTES_H
#define WEFT_RUNTIME_COMPILE_VALUE_NOTES_H

#include "graph/graph.h"

typedef struct {
  bool wanted;
  int last_reader; /* a step, or the number of steps for a graph's output */
  int buffers[2];  /* its buffer's index plus 1, on the host and on the device */
} value_note;

/* Start as `{g}`. */
typedef struct {
  graph *graph;
  map by_id;
  arena memory;
  value_note spare;
} value_notes;

/* It starts zeroed. If memory runs out, the graph records that, and the note is not kept. */
value_note *note_of(value_notes *notes, const value *v);

void value_notes_free(value_notes *notes);

#endif
