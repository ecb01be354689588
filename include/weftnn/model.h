/* Loading a model and running it.
 *
 * A model is compiled once and never changes, so any number of threads may share it. An execution
 * holds the shapes, memory and results of one run at a time; give each thread its own. */
#ifndef WEFTNN_MODEL_H
#define WEFTNN_MODEL_H

#include "weftnn/core.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct weft_model weft_model;
typedef struct weft_execution weft_execution;

/* Fixes a named dynamic dimension at load. */
typedef struct weft_dim_override {
  const char *name;
  int64_t size;
} weft_dim_override;

/* Start from WEFT_MODEL_OPTIONS_INIT, which has the defaults. */
typedef struct weft_model_options {
  size_t size;        /* sizeof(weft_model_options), which lets the struct grow */
  const char *device; /* such as "cpu" (the default) or "cuda:1" */
  int threads;        /* default: the physical cores that this process may use */
  bool reference;     /* run on the reference evaluator, with no rewrites */
  bool copy_weights;  /* default: true. False leaves weights mapped; see weft_model_load. */
  bool allow_tf32;    /* let a GPU round float32 operands of products to 10 mantissa bits */
  /* Each has a dimension's name, or ONNX's denotation for it, such as "DATA_BATCH". One that the
   * model lacks is an error. */
  const weft_dim_override *dims;
  size_t dim_count;
  /* Inputs that have a stored default are constants, unless they are named here. */
  const char *const *free_inputs;
  size_t free_input_count;
  /* Compute float products on the CPU term by term, never by a faster method that rounds
   * differently, such as Winograd's. */
  bool plain_sums;
  /* A folder in which the compiled model is kept, so that later loads map it. NULL takes
   * WEFT_MODEL_CACHE from the environment, and "" turns the cache off. See docs/model-cache.md. */
  const char *cache;
} weft_model_options;

#define WEFT_MODEL_OPTIONS_INIT \
  { sizeof(weft_model_options), NULL, 0, false, true, false, NULL, 0, NULL, 0, false, NULL }

/* What an input or output is. weftnn/value.h passes those that are not plain tensors. */
typedef enum weft_value_kind {
  WEFT_VALUE_TENSOR = 0,
  WEFT_VALUE_SEQUENCE = 1, /* of tensors */
  WEFT_VALUE_MAP = 2,
  WEFT_VALUE_MAP_SEQUENCE = 3,
  WEFT_VALUE_NONE = 4, /* the value of an optional that has none; no input's or output's kind */
} weft_value_kind;

/* An input or output. It lives as long as the object that returned it. The type and shape of a
 * sequence are those of its items, and those of a map are its values'. */
typedef struct weft_value_info {
  const char *name;
  weft_data_type type;
  int rank;                     /* -1 if only a run can tell */
  const int64_t *shape;         /* -1 where a size is dynamic */
  const char *const *dim_names; /* there, a name or an expression ("past + 1"); else NULL */
  weft_value_kind kind;
  bool optional;
  weft_data_type key_type; /* of maps */
} weft_value_info;

/* Loads and compiles a model, whose format is recognised by content. `options` may be NULL. Once
 * this returns, the model's files may change. With `copy_weights` off, tables such as embeddings
 * stay mapped, which loads faster and lets processes share them; the files must then not be
 * overwritten while the model lives.
 *
 * Inputs of an ONNX model may differ in sizes that share a name. The first run in which they do
 * reads the model again, for which a large one's files must not have been overwritten in place;
 * see "Dynamic dimensions" in docs/onnx.md. To cancel a load, see weft_stop_watch. */
WEFT_API weft_status weft_model_load(const char *path, const weft_model_options *options,
                                     weft_model **out_model);

/* The same from memory, which the caller may free when the call returns. A model that keeps its
 * weights in other files cannot be loaded this way. */
WEFT_API weft_status weft_model_load_memory(const void *data, size_t size,
                                            const weft_model_options *options,
                                            weft_model **out_model);

/* A model is freed with its last reference; each execution holds one. Releasing NULL is fine. */
WEFT_API void weft_model_retain(weft_model *model);
WEFT_API void weft_model_release(weft_model *model);

/* Inputs and outputs in graph order. An index past the count gives NULL. */
WEFT_API size_t weft_model_input_count(const weft_model *model);
WEFT_API size_t weft_model_output_count(const weft_model *model);
WEFT_API const weft_value_info *weft_model_input(const weft_model *model, size_t index);
WEFT_API const weft_value_info *weft_model_output(const weft_model *model, size_t index);

/* The index of a name. The error for an unknown name lists the model's names. */
WEFT_API weft_status weft_model_find_input(const weft_model *model, const char *name,
                                           size_t *out_index);
WEFT_API weft_status weft_model_find_output(const weft_model *model, const char *name,
                                            size_t *out_index);

/* An entry of the file's metadata, whose key is "producer_name", "description" or one of the
 * author's own. Either result pointer may be NULL. Returns false past the last entry. */
WEFT_API bool weft_model_metadata(const weft_model *model, size_t index, const char **out_key,
                                  const char **out_value);

/* One step of the compiled model: a kernel, with whatever was fused into it. */
typedef struct weft_step_info {
  const char *kernel; /* such as "conv" */
  const char *label;  /* the name of its main node, or "" */
  const char *device; /* such as "cpu" */
  bool reference;     /* whether it runs on the reference evaluator */
} weft_step_info;

WEFT_API size_t weft_model_step_count(const weft_model *model);
WEFT_API const weft_step_info *weft_model_step(const weft_model *model, size_t index);

WEFT_API weft_status weft_execution_create(weft_model *model, weft_execution **out_execution);
WEFT_API void weft_execution_retain(weft_execution *handle);
WEFT_API void weft_execution_release(weft_execution *handle);

/* Sets an input for this and later runs. The shape is copied; the data is read in place by each
 * run, so it must stay valid. It may overlap an output buffer, and it may be an output of this
 * execution's last run; either costs a copy, except for a cache that is updated in its own buffer.
 * Strings are checked and copied, with their text. */
WEFT_API weft_status weft_execution_set_input(weft_execution *handle, size_t index,
                                              const weft_array *array);

/* Makes runs write an output into the caller's buffer; a run whose output needs more than
 * `capacity` bytes fails, and so does one in which two outputs overlap. NULL returns to the
 * engine's own buffer, which is the default. */
WEFT_API weft_status weft_execution_set_output(weft_execution *handle, size_t index, void *buffer,
                                               size_t capacity);

/* Gives `bytes` of memory for an output, or NULL to leave it in the engine's own. The memory stays
 * the caller's, whether or not the run succeeds. It must overlap no input and no other output, and
 * is passed over unless it is aligned to an element. */
typedef void *weft_output_allocator(void *context, size_t index, size_t bytes);

/* Has runs ask for an output's buffer once they know its size, which may depend on data. A run asks
 * on its own thread, at most once for each output, and only for tensors, sequences and optionals of
 * numbers that are not empty and have no buffer or tie. A sequence's items lie end to end. An
 * output's `data` tells whether it went there. The allocator must not call the execution, and NULL
 * removes it. */
WEFT_API void weft_execution_set_output_allocator(weft_execution *handle,
                                                  weft_output_allocator *allocator, void *context);

/* The shape that an output will have for the inputs set now, without running. `data` is NULL.
 * Gives WEFT_INVALID_STATE_ERROR if the shape depends on the inputs' values. */
WEFT_API weft_status weft_execution_output_shape(weft_execution *handle, size_t index,
                                                 weft_array *out_array);

/* Runs the model. Once a set of shapes has been seen, running it again allocates nothing. Memory
 * that a stretch of runs has left unused goes back to the system. */
WEFT_API weft_status weft_execution_run(weft_execution *handle);

/* An output of the last run, valid until the execution is next changed, run or released. */
WEFT_API weft_status weft_execution_output(const weft_execution *handle, size_t index,
                                           weft_array *out_array);

/* Ties an output to an input, such as a decoder's present to its past: what a run gives for the
 * one, the next run reads as the other. They must have one type and rank. A cache that the model
 * appends to grows in place, with spare capacity. A run that fails or is cancelled changes no
 * state.
 *
 * The state starts as zeros. Its dynamic sizes are those that the other inputs imply, or else 0.
 * weft_execution_set_input on a tied input copies the array in as the state, and
 * weft_execution_output on a tied output is weft_execution_state. */
WEFT_API weft_status weft_execution_tie(weft_execution *handle, size_t output, size_t input);

/* Copies out what the next run will read as a tied input. The copy is valid until the execution is
 * next changed, run or released. A state that is still at its start gives
 * WEFT_INVALID_STATE_ERROR. */
WEFT_API weft_status weft_execution_state(const weft_execution *handle, size_t input,
                                          weft_array *out_array);

/* Takes every tied input back to its start. The ties stay. */
WEFT_API void weft_execution_reset_state(weft_execution *handle);

/* Makes the run in progress, or else the next one, stop with WEFT_ABORT_ERROR. Safe
 * from any thread and from a signal handler. The execution stays usable. */
WEFT_API void weft_execution_cancel(weft_execution *handle);

/* Makes each run stop with WEFT_ABORT_ERROR after this long; 0 means no limit. */
WEFT_API void weft_execution_set_timeout(weft_execution *handle, double seconds);

/* What a step cost in the last run. */
typedef struct weft_step_profile {
  double seconds;
  double flops;      /* a multiply-add counts as two; 0 for a step that is no product */
  weft_array output; /* its first output's type and shape; `data` is NULL */
} weft_step_profile;

/* While profiling is on, each run times its steps. `index` is as in weft_model_step. */
WEFT_API void weft_execution_set_profiling(weft_execution *handle, bool enabled);
WEFT_API weft_status weft_execution_step_profile(const weft_execution *handle, size_t index,
                                                 weft_step_profile *out_profile);

/* How many tasks a step split its work into for the threads, in the last run while profiling was
 * on: 1 if it did not split it, and 0 before any such run. A step that works in several phases
 * gives the count of the phase that took longest. */
WEFT_API weft_status weft_execution_step_tasks(const weft_execution *handle, size_t index,
                                               size_t *out_count);

/* A step that ran, with its cost summed over the times that it did. */
typedef struct weft_profile_entry {
  weft_step_info step;
  weft_step_profile cost; /* `seconds` includes the steps inside it; `flops` does not */
  double own_seconds;     /* without the steps inside it, so that all entries add up to the run */
  size_t depth;           /* how many "if", "loop" and "deferred" steps it lies inside */
  size_t runs;
  size_t tasks; /* see weft_execution_step_tasks */
} weft_profile_entry;

/* The steps that ran in the last run while profiling was on, each followed by those inside it. They
 * are those of the size variant that ran, which need not be the model's own list. The entries last
 * until the next call of this function, or the next run. */
WEFT_API weft_status weft_execution_profile(weft_execution *handle,
                                            const weft_profile_entry **out_entries,
                                            size_t *out_count);

/* The time that the last run spent on fitting its steps to new shapes, while profiling was on. */
WEFT_API double weft_execution_binding_seconds(const weft_execution *handle);

/* How much of the tied state the last run copied or rewrote: 0 if all of it grew in place. Inputs
 * that were copied because they overlap an output's buffer count too. */
WEFT_API size_t weft_execution_state_bytes_copied(const weft_execution *handle);

#ifdef __cplusplus
}
#endif
#endif
