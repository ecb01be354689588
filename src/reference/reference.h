/* The reference evaluator: every operator on every type, written to be plainly right. It folds
 * constants, runs what no kernel does, and judges the kernels. Floats are computed in double and
 * rounded once. */
#ifndef WEFT_REFERENCE_REFERENCE_H
#define WEFT_REFERENCE_REFERENCE_H

#include "graph/op.h"
#include "graph/strings.h"
#include "graph/tensor.h"

typedef struct reference_call reference_call;

/* Tensors are dense and do not overlap; inputs may be unaligned. Options hold no expressions. */
struct reference_call {
  op_id op;
  const void *options;
  int input_count, output_count;
  const tensor *inputs;
  tensor *outputs;
  /* The outputs of an OP_DEFINES_DIMS operator have only their type at first. Its evaluator calls
   * this once for each, which fills in the rest. */
  weft_status (*size_output)(reference_call *call, int index, int rank, const int64_t *shape);
  void *context;        /* for size_output */
  void **scratch;       /* a block for memory_reserve, which the caller keeps or frees */
  string_pool *strings; /* for the text of an OP_MAKES_TEXT operator's results */
};

/* False only for the operators that the runtime runs itself: readDims and control flow. */
bool reference_supports(op_id op);

/* After a stop (base/stop.h) it fails, with the outputs half written. */
weft_status reference_run(reference_call *call);

#endif
