/* A model that any number of threads run with one handle, as ONNX Runtime's sessions are.
 *
 * A session lends out executions from a pool, and lets a run feed an input that has a stored
 * default. A run is: weft_session_take, the calls of weftnn/model.h that place, compute and read
 * the outputs, and weft_session_give_back. */
#ifndef WEFTNN_SESSION_H
#define WEFTNN_SESSION_H

#include "weftnn/value.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct weft_session weft_session;

/* One of ONNX Runtime's configuration entries or provider options. */
typedef struct weft_setting {
  const char *key, *value;
} weft_setting;

/* Replaces the stored tensor of this name, which must have the same type and shape. As one set of
 * options may serve several models, a name that the model lacks is ignored. */
typedef struct weft_initializer {
  const char *name;
  weft_array value;
} weft_initializer;

/* The content of a file of external data, under the name that the model has for it. */
typedef struct weft_memory_file {
  const char *name;
  const void *data;
  size_t size;
} weft_memory_file;

/* Start from WEFT_SESSION_OPTIONS_INIT. Nothing here has to outlive the load. */
typedef struct weft_session_options {
  size_t size;                     /* sizeof(weft_session_options), which lets the struct grow */
  const weft_model_options *model; /* may be NULL; unknown and negative `dims` are ignored */
  /* One that would change results, and that weftnn does not honour, fails the load with
   * WEFT_NOT_SUPPORTED_ERROR. */
  const weft_setting *settings;
  size_t setting_count;
  const weft_initializer *initializers;
  size_t initializer_count;
  const weft_memory_file *files;
  size_t file_count;
  const char *trace_prefix;   /* unless NULL, runs are timed; see weft_session_end_trace */
  const char *optimized_path; /* unless NULL, the load writes the optimised model there, as ONNX */
  /* Promises that a model in memory stays there, unchanged, while the session and any recompiled
   * from it live. The session then needs no copy of it. */
  bool borrow_memory;
} weft_session_options;

#define WEFT_SESSION_OPTIONS_INIT \
  { sizeof(weft_session_options), NULL, NULL, 0, NULL, 0, NULL, 0, NULL, NULL, false }

/* As weft_model_load and weft_model_load_memory. `options` may be NULL. */
WEFT_API weft_status weft_session_load(const char *path, const weft_session_options *options,
                                       weft_session **out_session);
WEFT_API weft_status weft_session_load_memory(const void *data, size_t size,
                                              const weft_session_options *options,
                                              weft_session **out_session);

/* The same model, with the content that it had at its load, for another device or thread count.
 * A model of more than 8 MB from memory needs `borrow_memory` for this. The trace is shared. */
WEFT_API weft_status weft_session_recompile(weft_session *session,
                                            const weft_model_options *options,
                                            weft_session **out_session);

/* Only the pool, for a model that is already compiled. It has no defaults to feed. */
WEFT_API weft_status weft_session_create(weft_model *model, weft_session **out_session);

/* A session is freed with its last reference; an execution that is lent out holds one. */
WEFT_API void weft_session_retain(weft_session *session);
WEFT_API void weft_session_release(weft_session *session);

/* What runs when no default is fed. It lives as long as the session. */
WEFT_API weft_model *weft_session_model(const weft_session *session);

/* Inputs and outputs as ONNX Runtime describes them: a dynamic size has the name that the file
 * gives it, or "". The inputs that have a stored default follow the others, so their indices start
 * at the input count. An index past the last gives NULL. */
WEFT_API size_t weft_session_input_count(const weft_session *session);
WEFT_API size_t weft_session_default_count(const weft_session *session);
WEFT_API size_t weft_session_output_count(const weft_session *session);
WEFT_API const weft_value_info *weft_session_input(const weft_session *session, size_t index);
WEFT_API const weft_value_info *weft_session_output(const weft_session *session, size_t index);

/* The index of a name. The error for an unknown name lists the model's names. */
WEFT_API weft_status weft_session_find_input(const weft_session *session, const char *name,
                                             size_t *out_index);
WEFT_API weft_status weft_session_find_output(const weft_session *session, const char *name,
                                              size_t *out_index);

/* Text that the file lacks is "". */
typedef struct weft_session_metadata {
  const char *producer_name, *domain, *description, *graph_name, *graph_description;
  int64_t version;
  const weft_setting *custom; /* the author's own entries */
  size_t custom_count;
} weft_session_metadata;

/* It lives as long as the session. */
WEFT_API const weft_session_metadata *weft_session_describe(const weft_session *session);

/* Makes an execution's runs compute only the outputs with these indices, and tied ones. NULL
 * selects all, which is the default. Steps that only the others need are skipped, with any error
 * that they would report. Reading such an output gives WEFT_INVALID_STATE_ERROR, and its buffer is
 * left alone. All inputs must still be set. This compiles nothing and allocates nothing. */
WEFT_API weft_status weft_execution_select_outputs(weft_execution *handle, const size_t *outputs,
                                                   size_t count);

typedef struct weft_feed {
  size_t input;
  weft_value value; /* as for weft_execution_set_input_value; tensors are read in place */
} weft_feed;

/* Lends an idle execution, with these inputs set and nothing left of an earlier run: no output
 * buffer, allocator, cancellation, stop or timeout. A missing input is an error, unless it is
 * optional, has a default, or is a tensor that an ONNX model never reads. A scalar may have any
 * shape of one element. The first run to feed some set of defaults compiles the model again.
 *
 * `outputs` lists the indices that the caller will read, or is NULL for all; only those are
 * computed, as after weft_execution_select_outputs.
 *
 * The execution's outputs have the session's indices. Do not set its inputs, tie it or release it.
 * An output whose buffer is an input's own, as with a cache of fixed size, is updated in place
 * where the model allows that. Taking and giving back allocate nothing once the pool is warm. */
WEFT_API weft_status weft_session_take(weft_session *session, const weft_feed *feeds,
                                       size_t feed_count, const size_t *outputs,
                                       size_t output_count, weft_execution **out_execution);

/* Ends the loan, whether or not the run succeeded. It keeps the thread's error message. Any thread
 * may call it, and NULL is fine. */
WEFT_API void weft_session_give_back(weft_session *session, weft_execution *handle);

/* Stops timing, and writes the load, the runs and their steps as a Chrome trace, in a file named
 * after `trace_prefix` and the time. The path lives as long as the session, and is "" if there is
 * no trace. A trace that is never ended is written when the session is freed. */
WEFT_API weft_status weft_session_end_trace(weft_session *session, const char **out_path);

/* When the trace began, in nanoseconds since 1970, or 0. */
WEFT_API uint64_t weft_session_trace_start(const weft_session *session);

/* A switch that stops any number of loads and runs. Every call on it is safe from any thread. */
typedef struct weft_stop weft_stop;

WEFT_API weft_status weft_stop_create(weft_stop **out_stop);
WEFT_API void weft_stop_release(weft_stop *stop);

/* While it is on, the calls that watch it stop, or do not start, with WEFT_ABORT_ERROR. This one is
 * safe from a signal handler too. */
WEFT_API void weft_stop_set(weft_stop *stop, bool on);

/* Turns it off, and has it come on after this long. 0, or weft_stop_set, takes the time back. */
WEFT_API void weft_stop_set_timeout(weft_stop *stop, double seconds);

/* Between these two calls, every load, compilation and run that the calling thread makes watches
 * `stop`, which must live that long. A thread may watch four at once. NULL is fine. */
WEFT_API weft_status weft_stop_watch(weft_stop *stop);
WEFT_API void weft_stop_unwatch(weft_stop *stop);

/* Has this execution's runs watch `stop`, to which it holds a reference. NULL ends that. */
WEFT_API void weft_execution_set_stop(weft_execution *handle, weft_stop *stop);

/* ONNX Runtime's names for the devices that this machine has, such as "CUDAExecutionProvider", with
 * the CPU's last. oneDNN's can be chosen, but is not listed. An index past the last gives NULL. */
WEFT_API const char *weft_provider_name(size_t index);

/* What a provider and its options mean in weft_model_options. */
typedef struct weft_provider {
  char device[32];
  bool allow_tf32;
} weft_provider;

/* `name` is in full or short, as in "CUDA", in any case. Gives WEFT_NOT_FOUND_ERROR if weftnn or
 * this machine lacks the provider, WEFT_TYPE_ERROR for a bad option, and WEFT_NOT_SUPPORTED_ERROR
 * for one that would change results and is not honoured. */
WEFT_API weft_status weft_provider_choose(const char *name, const weft_setting *options,
                                          size_t option_count, weft_provider *out_provider);

/* Seeds the random operators that have no seed of their own, in models loaded from now on. */
WEFT_API void weft_set_seed(int64_t seed);

#ifdef __cplusplus
}
#endif
#endif
