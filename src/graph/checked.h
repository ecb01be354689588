/* Making `check` nodes (ops/indexing.h), and proving that none is needed. */
#ifndef WEFT_GRAPH_CHECKED_H
#define WEFT_GRAPH_CHECKED_H

#include "graph/compose.h"

/* Whether every element of `v` surely passes. False is no proof that one fails. */
bool check_is_proved(graph *g, const value *v, const element_check *options);

/* `v`, behind a check unless it surely passes. A value that is no integer is left as it is, for the
 * node that takes it to refuse. */
value *op_checked(graph *g, value *v, element_need need, int_list sizes);

#endif
