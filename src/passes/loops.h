/* Taking out of a loop's body what need not be done in each iteration. */
#ifndef WEFT_PASSES_LOOPS_H
#define WEFT_PASSES_LOOPS_H

#include "graph/ops/control.h"

/* For each loop in `g`: a carried value that the body hands on unchanged becomes a plain input or a
 * constant, and one that grows by a fixed step is computed from the iteration. */
void loops_simplify_carried(graph *g);

/* Changes the body. A failure is kept in it. */
loop_stages loops_split_body(const loop_options *options);

#endif
