/* Element-wise nodes between two tensors of bytes, as a table of all 256 results. */
#ifndef WEFT_BACKENDS_CPU_ELEMENTWISE_TABLE_H
#define WEFT_BACKENDS_CPU_ELEMENTWISE_TABLE_H

#include "backends/cpu/kernels/bytes.h"
#include "graph/graph.h"

enum { TABLE_MOST_NODES = 24 };

typedef struct {
  const value *source;
  bool owns_source; /* nothing else uses it, or anything between it and the result */
  int count;
  const node *nodes[TABLE_MOST_NODES]; /* each before the ones that feed it */
} byte_function;

/* Whether `n` is a quantizeLinear that depends on one tensor of bytes and on scalar constants. */
bool match_byte_function(const node *n, byte_function *out_function);

/* Runs the nodes on the reference evaluator. A failure is left in the graph. */
void byte_function_tabulate(graph *g, const byte_function *f, uint8_t out_table[BYTE_VALUES]);

#endif
