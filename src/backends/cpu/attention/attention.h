/* What the two ways of running attention share. Both meet the keys a block at a time, so the scores
 * never leave the cache and memory grows only linearly with length.
 */
#ifndef WEFT_BACKENDS_CPU_ATTENTION_ATTENTION_H
#define WEFT_BACKENDS_CPU_ATTENTION_ATTENTION_H

#include "backends/cpu/parallel/tasks.h"
#include "graph/ops/product.h"

enum { BATCH, HEAD, POSITION, FEATURE };

typedef struct {
  tensor operands[ATTENTION_KEEP + 1]; /* broadcast; their data is the call's */
  int64_t keys, depth, features;       /* of one head */
  /* The way that was chosen sets these. */
  range_function *run_items; /* its context is the step_call */
  int64_t items;
  bool looks_for_stop; /* `run_items` does */
  double item_cycles;
  void (*finish)(step_call *call); /* after the items; may be NULL */
} attention_state;

/* A query at a time, with keys and values read where they lie. Keys must be dense rows. */
void attention_bind_rows(step_call *call);

/* Several vectors of queries at a time, through the GEMM kernels. */
void attention_bind_tiles(step_call *call);

/* Where a row of `t` starts, in elements. */
static inline int64_t attention_offset(const tensor *t, int64_t batch, int64_t head,
                                       int64_t position) {
  return batch * t->strides[BATCH] + head * t->strides[HEAD] + position * t->strides[POSITION];
}

/* A row of an operand. `head` is the query's, also for keys and values. */
const void *attention_row(const step_call *call, int operand, int64_t batch, int64_t head,
                          int64_t position);

/* A head's sink, or NULL if the step has none. */
static inline const float *attention_sink(const step_call *call, int64_t head) {
  const tensor *t = &call->inputs[ATTENTION_SINK];
  return tensor_present(t) ? (const float *)t->data + head : NULL;
}

/* Where a query's keys end in a causal step. It may be outside the keys that there are. */
int64_t attention_causal_end(const step_call *call, int64_t query);

/* How many keys the causal option leaves to a query. */
int64_t attention_visible_keys(const step_call *call, int64_t query);

/* The result for a query whose weights do not have a positive sum: one of 0, since every key is
 * `masked`, or else NaN. */
float attention_undefined_result(const step_call *call, bool masked);

#endif
