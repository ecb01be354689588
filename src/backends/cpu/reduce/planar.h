/* Pools and small convolutions on channels-first images, with vectors along a line. */
#ifndef WEFT_BACKENDS_CPU_REDUCE_PLANAR_H
#define WEFT_BACKENDS_CPU_REDUCE_PLANAR_H

#include "graph/graph.h"

/* For graph_target's `keeps_channels_first`. */
bool planar_is_faster(const node *n, bool input_lies_last);

#endif
