/* A step is one entry of a compiled model's flat list: a kernel with all that was fused into it. */
#ifndef WEFT_BACKENDS_STEP_H
#define WEFT_BACKENDS_STEP_H

#include "backends/view.h"
#include "base/thread_pool.h"
#include "graph/strings.h"

typedef struct step step;
typedef struct step_call step_call;
typedef struct device device;
typedef struct device_queue device_queue;

typedef struct {
  void *block;
  size_t offset; /* in bytes */
} device_address;

/* How a step makes its output from input 0 and some new rows. The strides of both may be wider than
 * their views', and where the two have one address, the step writes only what is new. That lets a
 * cache grow in place: see runtime/ties/tie.h. */
typedef struct {
  int (*axis)(const node *n); /* the one that grows */
  /* The first row that a run will write. It may read the data of all inputs but the first.
   * Optional, if the step never writes over a row of input 0. */
  int64_t (*first_row_written)(const step_call *call);
} step_extension;

typedef struct {
  const char *name;
  /* Compile time, after all nodes are lowered: work that may fail. Optional. */
  weft_status (*prepare)(step *s, const team *threads);
  /* Frees what lowering and `prepare` took, even if that failed or never ran. Optional. */
  void (*release)(step *s);
  /* Each execution keeps this many zeroed bytes for the step, as `state`. */
  size_t state_size;
  /* When a shape has changed: picks kernel, tiles and split, and asks for scratch memory. It sees
   * shapes, strides and options but no data, and must be cheap. Optional. */
  weft_status (*bind)(step_call *call);
  /* Allocates nothing. Work that can take long looks for a stop (base/stop.h). Neither this nor
   * `bind` is called if every output is empty. */
  weft_status (*run)(step_call *call);
  /* Frees what `state` holds. Optional. */
  void (*release_state)(step_call *call);
  /* Between runs: calls memory_trim on what `state` holds. Optional. */
  void (*trim_state)(step_call *call);
  /* For the device's `schedule`: how such a step can be joined with its neighbours. Optional. */
  const struct step_joining *joining;
  /* A bit for each input whose strides may, at bind, be wider than its view's. */
  unsigned strided_inputs;
  /* Whether it reads those inputs to a small result. If not, a profile counts them as copied. */
  bool reduces_strided_inputs;
  /* Set if the output is input 0 made longer. */
  const step_extension *extends_input;
  /* Set if an output is an input with some parts changed, and the step heeds `updates_in_place`. */
  bool updates_input;
  int updated_input, updated_output;
  /* For a step that runs a nested plan once, whose outputs become its own: the plan's input that
   * gets this one of the step's, or -1 if the step itself reads the data. Optional. */
  int (*nested_input)(const step *s, int input);
  /* For a step that loops: the input that this output is carried on from, or -1. Optional. */
  int (*initial_input)(const step *s, int output);
  /* The symbols in the options of an OP_DEFINES_DIMS node are mostly those that it defines, so
   * `options` is left as the node has it. This has it evaluated all the same. */
  bool evaluates_options;
} step_kind;

/* Immutable once prepared. */
struct step {
  const step_kind *kind;
  const node *node; /* its main node, whose options and label it takes */
  device *device;   /* the one that claimed it */
  void *compiled;   /* the kind's own */
  int input_count, output_count;
  view *inputs, *outputs;
  /* A bit for each input that output 0 may be written over, element for element. */
  unsigned overwritable;
};

/* A step inside one execution. */
struct step_call {
  const step *step;
  tensor *inputs, *outputs; /* the step's views, bound; see `overwritable` for overlaps */
  const void *options;      /* the node's, with expressions evaluated */
  void *state;
  int max_threads; /* the size of the run's team; the step is bound again if that changes */
  bool in_loop;    /* it runs over and over, so its data is probably in this core's cache */
  /* For `run`: the updated input and output are one buffer of the caller's, and have one shape. */
  bool updates_in_place;
  /* A bit for each input that stays the same throughout the loop that the step is in. `bind` may
   * ask for `kept_bytes` to hold what the step derives from those. Unless `kept_is_valid`, the next
   * `run` has to fill `kept`. */
  unsigned steady_inputs;
  bool kept_is_valid;
  uint64_t kept_bytes;
  void *kept;
  const team *threads; /* set for `run` */
  /* `bind` may set these. Scratch is aligned, uninitialised, and lasts for one `run`. */
  uint64_t scratch_bytes, thread_scratch_bytes;
  double flops;
  void *scratch, *thread_scratch;
  struct execution *execution;
  /* As in reference_call, for a node that is OP_DEFINES_DIMS. */
  weft_status (*size_output)(step_call *call, int index, int rank, const int64_t *shape);
  const int64_t *binding; /* for dim_value */
  /* For a device with its own memory: where each input and then each output is, set for `run`. */
  device_address *places;
  device_queue *queue;
  string_pool *strings; /* emptied before each run of the model */
};

static inline void *step_thread_scratch(const step_call *call, int thread) {
  return (char *)call->thread_scratch + (size_t)thread * call->thread_scratch_bytes;
}

#endif
