/* The inside of an execution, shared by the files of this folder alone. */
#ifndef WEFT_RUNTIME_EXECUTE_EXECUTION_STATE_H
#define WEFT_RUNTIME_EXECUTE_EXECUTION_STATE_H

#include "base/stop.h"
#include "base/system.h"
#include "runtime/execute/carried_store.h"
#include "runtime/execute/output_allocator.h"
#include "runtime/execute/symbols.h"
#include "runtime/ties/tie_set.h"

typedef struct execution execution;

/* Sums over the times that a step ran in one profiled run of the root. */
typedef struct {
  uint64_t run; /* which one, by `profiled_runs` */
  int64_t count;
  double start, seconds, flops;
  job_record longest_job;
} step_timing;

typedef struct {
  step_call call;   /* its outputs follow its inputs in one array */
  int64_t *offsets; /* of each operand in its buffer, in bytes */
  void *options;    /* evaluated, if the node's are symbolic */
  /* The first step of a stretch, which is the steps that are bound together, keeps these four. */
  void *arena, *device_arena;
  size_t device_arena_bytes;
  uint64_t bound_at;   /* the size_history's clock when it was last bound; 0 to bind it afresh */
  tie *extends;        /* the tie whose input the step makes longer, or NULL */
  bool may_update;     /* it is an input_copy's `updater` */
  bool carries;        /* it is in a carried value's chain */
  bool idle;           /* all its outputs are empty */
  bool is_skipped;     /* see demand.h */
  execution *children; /* those that it runs, oldest first, linked by `sibling` */
  step_timing timing;
} bound_step;

typedef struct {
  char *address;
  device_address place; /* of a device's buffer, or of an input or output that stays there */
  size_t offset;        /* in its arena */
  size_t bytes, room;   /* `room` is what it has in its arena */
  const tie *tie;       /* the one whose state holds it, or NULL */
  void *block;          /* of a BUFFER_LATE */
  tensor *late;         /* of a BUFFER_LATE too: its shape, whose rank the plan may not know */
  int output;           /* the first that it holds, plus 1; or 0 */
  carried_store *store; /* set if it is in a carried value's chain */
  int carried_operand;  /* if it is late too: its step's operand that has the old value */
  bool is_needed;       /* while the steps to skip are worked out */
} bound_buffer;

typedef struct {
  tensor tensor;   /* as the last run left it */
  tensor foreseen; /* its shape for the inputs set now, once that is asked for */
  void *offered;   /* the caller's buffer */
  void *given;     /* the same, or NULL while the output is skipped */
  size_t capacity;
  void *allocated;      /* or else the allocator's for this run, or NULL */
  size_t asked_bytes;   /* of the allocator in this run; 0 until it is asked */
  void *block;          /* used if there is neither */
  carried_store *store; /* these three if it is carried */
  int carried_input;
  bool is_chained;
  bool is_unasked, is_skipped; /* one that is tied is never skipped */
} bound_output;

/* Where a run reads an input that overlaps an output. See overlap.h. */
typedef struct {
  void *block;
  void *original; /* the caller's data, while a run reads the block in its place */
  int updater;    /* the step that can make an output of it where it lies, plus 1; or 0 */
  bool is_shared; /* during a run: that output's buffer is the input's */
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
  execution *sibling;
  int parent_step;
  const symbol_values *outer_symbols; /* those that its own start from, or NULL */
  arena memory;

  tensor *inputs; /* absent until set */
  bound_output *outputs;
  bound_buffer *buffers;
  bound_step *steps;
  void *scratch;
  output_allocator allocator;

  symbol_values symbols;
  tie_set ties;
  bool *stale;       /* for each step, whether it has to be bound again */
  bool inputs_bound; /* `symbols` agree with the inputs' shapes */
  int bound_steps;   /* so many steps are bound */
  int bound_threads; /* the size of the team that the steps are split for */
  int running_step;
  int skipped_at_end;           /* so many of the last steps are not even bound */
  int first_steady, end_steady; /* the inputs that stay the same throughout a loop */
  bool has_outputs, in_loop;
  bool has_run;        /* since it was last trimmed */
  bool lends_outputs;  /* an output may lie in an input, a constant or another output */
  bool shares_buffers; /* in this run, a child may get one buffer as an input and an output */
  input_copy *input_copies;
  given_buffer *given;
  int given_count;

  team threads;      /* these count only in the root */
  int split_threads; /* what steps are to be split for: the size of the last team that was leased */
  bool needs_team;   /* the last run had a job of several tasks */
  device_queue *queue;
  string_pool strings;
  bool profiling;
  uint64_t profiled_runs;
  size_t overlap_bytes; /* of inputs that the run has copied */
  stop_switch cancellation, timer;
  stop_switch *stop; /* may be NULL */
  double timeout;
  stop_scope scope;
  double binding_seconds;      /* since the last run ended */
  double last_binding_seconds; /* these two of the last run */
  size_t last_state_bytes_copied;
};

/* The buffer of one of the running step's outputs. */
static inline bound_buffer *running_output(const step_call *call, int index) {
  const execution *e = call->execution;
  return &e->buffers[e->plan->steps.items[e->running_step]
                         .buffers[call->step->input_count + index]];
}

static inline uint64_t scratch_bytes_of(const step_call *call) {
  return call->scratch_bytes + call->thread_scratch_bytes * (size_t)call->max_threads;
}

static inline double profile_clock(const execution *e) {
  return e->root->profiling ? system_seconds() : 0;
}

#endif
