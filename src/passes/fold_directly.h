/* Folding the arithmetic that is common on weights, many times faster than the reference evaluator.
 */
#ifndef WEFT_PASSES_FOLD_DIRECTLY_H
#define WEFT_PASSES_FOLD_DIRECTLY_H

#include "graph/graph.h"

/* The result of a node whose inputs are constants, or NULL if it is not of such a kind. A stop
 * (base/stop.h) leaves it half written. */
value *fold_directly(graph *g, const node *n);

#endif
