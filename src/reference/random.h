/* What all who draw a random node's numbers must agree on. */
#ifndef WEFT_REFERENCE_RANDOM_H
#define WEFT_REFERENCE_RANDOM_H

#include "graph/ops/numerical.h"

/* Takes enough of the node's series for `count` elements, and gives the state at their start. */
uint64_t random_claim(const random_options *options, int64_t count);

/* How many bits a uniform number has. With more than the type holds, one could round up to 1. */
int random_uniform_bits(data_type type);

#endif
