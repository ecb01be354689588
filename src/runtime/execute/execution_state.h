/* The inside of an execution, shared by the files that bind and run it. */
#ifndef WEFT_RUNTIME_EXECUTE_EXECUTION_STATE_H
#define WEFT_RUNTIME_EXECUTE_EXECUTION_STATE_H

#include <stdatomic.h>

#include "base/system.h"
#include "runtime/execute/propagation.h"
#include "runtime/ties/tie.h"

typedef struct {
  step_call call;     /* its outputs follow its inputs in one array */
  int64_t *offsets;   /* of each operand in its buffer, in bytes */
  void *options;      /* evaluated, if the node's are symbolic */
  void *arena;        /* for the steps that are bound together, starting with this one */
  void *device_arena; /* likewise */
  size_t device_arena_bytes;
  uint64_t bound_at; /* likewise: by the clock of `sizes`, or 0 if they have to be bound afresh */
  tie *extends;      /* the one whose input it makes longer, or NULL */
  bool idle;
  double seconds; /* these two while profiling */
  job_record longest_job;
} bound_step;

typedef struct {
  char *address;
  device_address place; /* of a device's buffer, or of an input or output that stays there */
  size_t offset;        /* in its arena */
  size_t bytes, room;   /* `room` is what it has in its arena */
  const tie *tie;       /* the one whose state holds it, or NULL */
  void *block;          /* of a BUFFER_LATE */
  tensor *late;         /* likewise: its shape, whose rank the plan may not know */
} bound_buffer;

typedef struct {
  tensor tensor;   /* as the last run left it */
  tensor foreseen; /* its shape for the inputs set now, once that is asked for */
  void *given;     /* the caller's buffer */
  size_t capacity;
  void *block; /* used if there is none */
  tie *tie;
} bound_output;

/* Where a run reads an input that overlaps an output. See overlap.h. */
typedef struct {
  void *block;
  void *original; /* the caller's data, while a run reads the block in its place */
} input_copy;

/* A caller's buffer for an output, in a list that is sorted by address. */
typedef struct {
  uintptr_t start;
  uintptr_t reach; /* the furthest end of this buffer and those before it */
  int output;
} given_buffer;

struct execution {
  const plan *plan;
  execution *parent, *root;
  arena memory;

  tensor *inputs;   /* absent until set */
  tie **input_ties; /* NULL for an input that is not tied */
  bound_output *outputs;
  bound_buffer *buffers;
  bound_step *steps;
  void *scratch;

  int64_t *binding;
  size_history sizes;
  propagation propagation; /* if the plan defines dimensions */
  bool *stale;             /* for each step, whether it has to be bound again */
  int *defined_by;         /* for each symbol from data, the step that defined it plus 1 */
  bool inputs_bound;       /* `binding` agrees with the inputs' shapes */
  int bound_steps;         /* so many steps are bound */
  uint64_t version;        /* counts changes to `binding` */
  uint64_t parent_version; /* the one that `binding` started from */
  int bound_threads;       /* the size of the team that the steps are split for */
  int running_step;
  bool has_ties, has_outputs, profiling;

  team threads; /* these count only in the root */
  device_queue *queue;
  input_copy *input_copies;
  given_buffer *given;
  int given_count;
  atomic_bool cancelled;
  double timeout, deadline;
  double binding_seconds; /* since the last run ended */
  run_profile last_run;
};

static inline double profile_clock(const execution *e) {
  return e->root->profiling ? system_seconds() : 0;
}

/* The two halves of execution_set_input. */
weft_status execution_check_input(const execution *e, int index, const tensor *input);
void execution_take_input(execution *e, int index, const tensor *input);

/* Gives the inputs' symbols their values, unless they have them. */
weft_status bind_inputs(execution *e);

/* Binds the steps from `first` to the next one that defines dimensions. */
weft_status bind_steps(execution *e, int first);

/* Has every step bound afresh by the next run. */
void bind_forget(execution *e);

/* Evaluates and checks what depends on symbols that steps have defined. */
weft_status bind_expressions(execution *e);

/* Sets the sizes and strides of a tensor that has its type. False if one of them is unbound. */
bool bind_view(const execution *e, const view *w, tensor *out_tensor, int64_t *out_offset);

/* The same for an output whose rank the plan knows. */
weft_status bind_output(const execution *e, int index, tensor *out_tensor);

/* A step_call's `size_output`. */
weft_status bind_late_output(step_call *call, int index, int rank, const int64_t *shape);

#endif
