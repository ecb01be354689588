/* A compiled graph: its steps in order, and the buffers that they read and write. Immutable. */
#ifndef WEFT_RUNTIME_COMPILE_PLAN_TYPES_H
#define WEFT_RUNTIME_COMPILE_PLAN_TYPES_H

#include "backends/device.h"
#include "runtime/compile/dependence.h"

typedef struct plan_options plan_options;

/* As device_ops' `lower`, for the steps that the runtime provides whatever the device. */
typedef bool control_lowering(lowering *l, const node *n, const plan_options *options);

struct plan_options {
  device *device; /* offered each node first; may be NULL */
  device *cpu; /* offered the rest; if NULL, the graph runs unchanged on the reference evaluator */
  int threads;
  bool copy_weights;     /* leave no constant in a mapped file */
  bool plain_sums;       /* as in weft_model_options */
  weight_store *weights; /* the model's; NULL for its main plan, which then has its own */
  bool trims_graph;      /* graph_trim follows, so constants may go as soon as they are packed */
  control_lowering *lower_control; /* plan_compile sets it */
  /* These two serve a model's main plan while it is compiled, and are then cleared. */
  weight_log *log;   /* may be NULL */
  bool is_optimized; /* the graph and those in it have been compiled before, and need no passes */
};

typedef enum {
  BUFFER_INPUT,
  BUFFER_CONSTANT,
  BUFFER_ARENA,  /* placed at bind; shares memory with those that are dead while it lives */
  BUFFER_OUTPUT, /* the caller's memory, or a block of its own */
  BUFFER_LATE,   /* a block of its own, sized by its step during the run */
  /* A value that both the host and a device use has a buffer on each. */
  BUFFER_DEVICE_CONSTANT,
  BUFFER_DEVICE_ARENA,
} buffer_kind;

typedef struct {
  buffer_kind kind;
  const value *value; /* the first, if steps that work in place hand it on */
  int port;           /* of an input or output */
  const void *data;   /* of a constant */
  size_t offset;      /* of a BUFFER_DEVICE_CONSTANT, in the plan's block of them */
  int first_step, last_step;
  bool used_by_host;    /* otherwise than for a transfer to or from the device */
  bool needs_alignment; /* of a constant: some step reads it as an array of its type */
  bool has_rank;
  size_set sizes;
} plan_buffer;

typedef struct {
  step *step;
  int *buffers; /* for each input, then each output; -1 if absent */
  size_set sizes;
  size_set added_sizes; /* if it extends its first input, those of the others */
  bool defines_dims;    /* binding has to resume after it */
} plan_step;

/* An output is a dense view. If its buffer is not that output's own, a run ends by copying it. */
typedef struct {
  view view;
  int buffer;
} plan_output;

typedef struct {
  graph *graph;
  plan_options options;
  VECTOR(plan_step) steps;
  VECTOR(plan_buffer) buffers; /* in order of `first_step` */
  view *inputs;                /* each of the graph's, whole */
  plan_output *outputs;        /* for each of the graph's */
  size_list sizes;
  bool defines_dims; /* whether any of its steps does */
  weight_set weights;
  weight_store own_store;
  void *device_constants;
} plan;

#endif
