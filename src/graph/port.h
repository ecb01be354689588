/* A model's inputs and outputs that are not plain tensors. The graph sees each as two tensors. */
#ifndef WEFT_GRAPH_PORT_H
#define WEFT_GRAPH_PORT_H

#include "graph/tensor.h"
#include "weftnn/model.h"

/* A packed sequence is all of its elements end to end, and a table with a row for each item. An
 * optional tensor is a sequence of at most one item. An optional sequence has no rows if it is
 * absent, and otherwise a row of zeros before those of its items. */
enum { PACKED_ELEMENTS, PACKED_TABLE, PACKED_PARTS };

/* The int64 columns of that table. An item has TABLE_COUNT elements from TABLE_START on. */
enum { TABLE_START, TABLE_COUNT, TABLE_RANK, TABLE_SHAPE, TABLE_WIDTH = TABLE_SHAPE + MAX_RANK };

/* A map is its keys [K], distinct and ascending, and their values [K]. A sequence of N maps has one
 * list of keys for all, and values [N, K]. */
enum { MAP_KEYS, MAP_VALUES };

/* The first tensor has the port's own place in the graph's list. The second ones follow all of
 * those, so that a port has the same index in the graph as for the user. */
typedef struct {
  weft_value_info info;
  int second; /* the second tensor's index */
} port_form;

#endif
