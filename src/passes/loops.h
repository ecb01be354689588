/* Taking out of a loop's body what need not be done in each iteration. */
#ifndef WEFT_PASSES_LOOPS_H
#define WEFT_PASSES_LOOPS_H

#include "graph/ops/control.h"

/* For each loop in `g`: a carried value that the body hands on unchanged becomes a plain input or a
 * constant, and one that grows by a fixed step is computed from the iteration. */
void loops_simplify_carried(graph *g);

/* Graphs that do part of a body's work. Either may be NULL. The body gets the outputs of the first,
 * and then a row of each output of the second, as further inputs. */
typedef struct {
  /* Runs once, if the body will. It takes the body's inputs after the carried ones. */
  graph *before;
  /* Runs for several iterations at once. It takes a vector of their numbers, the same inputs and
   * the outputs of `before`. It may fail for an iteration that the loop would never reach. */
  graph *ahead;
  dim row_size; /* the elements of the largest value in `ahead`, for one iteration */
} loop_stages;

/* Changes the body. A failure is kept in it. */
loop_stages loops_split_body(const loop_options *options);

#endif
