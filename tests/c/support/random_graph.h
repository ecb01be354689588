/* Random graphs of many operators, drawn from a trial's generator. */
#ifndef WEFT_TESTS_SUPPORT_RANDOM_GRAPH_H
#define WEFT_TESTS_SUPPORT_RANDOM_GRAPH_H

#include "support/trial.h"

/* Builds up to `steps` nodes or small patterns on inputs of `type`. Values stay moderate, and no
 * operator jumps, so rounding errors stay small. The graph uses symbols 0 and 1, of which the
 * second must be at least 1. */
void random_graph(trial *t, data_type type, int steps);

/* The same in float32, with mostly products and nodes that keep rows apart, and then a slice or
 * gather of a few rows. */
void random_graph_with_few_rows_read(trial *t, int steps);

#endif
