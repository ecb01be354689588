/* Turning nodes into steps.
 *
 * The runtime walks the graph backwards and offers a device each node that has a wanted output. A
 * value is wanted when it is the base of a view that a later step reads. So fusing a producer, or
 * reading through a transpose, takes nothing more than not asking for its output. */
#ifndef WEFT_BACKENDS_LOWERING_H
#define WEFT_BACKENDS_LOWERING_H

#include "backends/step.h"
#include "backends/weight_store.h"

typedef struct {
  graph *graph;          /* its arena lives as long as the steps, and it records failures */
  device *device;        /* the one being offered the node */
  VECTOR(step *) steps;  /* last to run first */
  map derived_constants; /* for the device, so that steps share what it has rearranged */
  const device *first;   /* the one that is offered each node before the CPU, or NULL */
  weight_set *weights;   /* where steps ask for packed weights */
  bool copies_weights;   /* a mapped constant that a step reads will be copied into memory */
  bool plain_sums;       /* no float product may use a method that saves multiplications */
  weight_log *log;       /* for what is found by reading all of a constant; may be NULL */
} lowering;

/* Adds a step with absent operands for the caller to set, and zeroed `compiled` data. Gives NULL
 * after a failure. A node may become several steps, which are added last first.
 *
 * Together they write each wanted output of the node whole, and no value that was there before. A
 * constant among the inputs is aligned when the step runs, unless it is larger than
 * ALIGNED_CONSTANT_LIMIT and the node is a gather, which leaves embedding tables mapped. A constant
 * that is not among them can be read only by a request to the weight store, and by `prepare`. */
step *lowering_add_step(lowering *l, const step_kind *kind, const node *n, int input_count,
                        int output_count, size_t compiled_bytes);

enum { ALIGNED_CONSTANT_LIMIT = 1 << 16 };

/* The same, but the step is not put in the list. */
step *lowering_new_step(lowering *l, const step_kind *kind, const node *n, int input_count,
                        int output_count, size_t compiled_bytes);

/* A step that reads all of the node's inputs and writes all of its outputs, each dense. */
step *lowering_add_dense_step(lowering *l, const step_kind *kind, const node *n,
                              size_t compiled_bytes);

/* Runs `n` on the reference evaluator. */
void lowering_add_reference_step(lowering *l, const node *n);
extern const step_kind reference_step_kind;

/* These two are that kind's. A dense step whose state starts with a pointer for the evaluator's
 * scratch can use them for sizes that its kernels do not take. */
weft_status reference_step_run(step_call *call);
void reference_step_release(step_call *call);

#endif
