/* Loading a session, and what it says about its model. */
#include "session.h"

#include <stdio.h>

#include "exchange.h"
#include "options.h"
#include "type_info.h"

/* A model's path, or else its bytes. */
typedef struct model_source {
  const char *path;
  const void *data;
  size_t size;
} model_source;

static OrtStatus *list_stored_data(const OrtSessionOptions *given, scratch *memory,
                                   weft_session_options *options) {
  const named_values *tensors = &given->initializers, *files = &given->files;
  weft_initializer *initializers = scratch_take(memory, tensors->count, sizeof *initializers);
  weft_memory_file *contents = scratch_take(memory, files->count, sizeof *contents);
  if (!initializers || !contents) return no_memory();
  for (size_t i = 0; i < tensors->count; i++) {
    initializers[i].name = tensors->names[i];
    TRY(tensor_to_engine(tensors->values[i], memory, &initializers[i].value));
  }
  for (size_t i = 0; i < files->count; i++) {
    const OrtValue *file = files->values[i];
    contents[i] = (weft_memory_file){files->names[i], file->data, file->bytes};
  }
  options->initializers = initializers;
  options->initializer_count = tensors->count;
  options->files = contents;
  options->file_count = files->count;
  return NULL;
}

static OrtStatus *load(const OrtEnv *env, model_source source, const OrtSessionOptions *given,
                       const weft_provider *provider, scratch *memory, weft_session **out) {
  weft_dim_override *dims = scratch_take(memory, given->dims.count, sizeof *dims);
  if (!dims) return no_memory();
  for (size_t i = 0; i < given->dims.count; i++)
    dims[i] = (weft_dim_override){given->dims.keys[i], strtoll(given->dims.values[i], NULL, 10)};
  const int threads = given->global_threads ? environment_threads(env) : given->threads;
  weft_model_options model = WEFT_MODEL_OPTIONS_INIT;
  model.device = provider->device;
  model.allow_tf32 = provider->allow_tf32;
  model.threads = threads > 0 ? threads : 0;
  model.dims = dims;
  model.dim_count = given->dims.count;

  weft_session_options options = WEFT_SESSION_OPTIONS_INIT;
  options.model = &model;
  options.trace_prefix = given->trace_prefix;
  options.optimized_path = given->optimized_path;
  TRY(list_stored_data(given, memory, &options));
  weft_setting *settings = pairs_as_settings(&given->settings);
  if (!settings) return no_memory();
  options.settings = settings;
  options.setting_count = given->settings.count;
  weft_status status = weft_stop_watch(given->load_stop);
  if (!status) {
    status = source.path ? weft_session_load(source.path, &options, out)
                         : weft_session_load_memory(source.data, source.size, &options, out);
    weft_stop_unwatch(given->load_stop);
  }
  free(settings);
  if (status == WEFT_ABORT_ERROR) return fail(ORT_MODEL_LOAD_CANCELED, "%s", weft_error_message());
  return engine_status(status);
}

static OrtStatus *create_session(const OrtEnv *env, model_source source,
                                 const OrtSessionOptions *options, OrtSession **out) {
  static const OrtSessionOptions defaults = SESSION_OPTIONS_INIT;
  if (!options) options = &defaults;
  *out = NULL;
  OrtSession *session = calloc(1, sizeof *session);
  if (!session) return no_memory();
  const char *shared = ort_GetKeyValue(&options->settings, "session.use_env_allocators");
  session->allocator =
      shared && !strcmp(shared, "1") ? environment_allocator(env) : &host_allocator;

  const weft_provider provider = provider_of(options);
  scratch memory;
  scratch_open(&memory);
  OrtStatus *status = load(env, source, options, &provider, &memory, &session->engine);
  scratch_close(&memory);
  if (status) {
    ort_ReleaseSession(session);
    return status;
  }
  char message[128];
  snprintf(message, sizeof message, "weftnn %s compiled the model to %zu steps for %s",
           weft_version(), weft_model_step_count(weft_session_model(session->engine)),
           provider.device);
  environment_log(env, &options->log, ORT_LOGGING_LEVEL_INFO, message);
  *out = session;
  return NULL;
}

OrtStatus *ort_CreateSession(const OrtEnv *env, const char *path, const OrtSessionOptions *options,
                             OrtSession **out) {
  REQUIRE(env, path, out);
  return create_session(env, (model_source){path}, options, out);
}

OrtStatus *ort_CreateSessionFromArray(const OrtEnv *env, const void *data, size_t size,
                                      const OrtSessionOptions *options, OrtSession **out) {
  REQUIRE(env, data, out);
  if (!size) return fail(ORT_INVALID_ARGUMENT, "the model has no bytes");
  return create_session(env, (model_source){NULL, data, size}, options, out);
}

OrtStatus *ort_CreateSessionWithPrepackedWeightsContainer(const OrtEnv *env, const char *path,
                                                          const OrtSessionOptions *options,
                                                          OrtPrepackedWeightsContainer *container,
                                                          OrtSession **out) {
  (void)container;
  return ort_CreateSession(env, path, options, out);
}

OrtStatus *ort_CreateSessionFromArrayWithPrepackedWeightsContainer(
    const OrtEnv *env, const void *data, size_t size, const OrtSessionOptions *options,
    OrtPrepackedWeightsContainer *container, OrtSession **out) {
  (void)container;
  return ort_CreateSessionFromArray(env, data, size, options, out);
}

void ort_ReleaseSession(OrtSession *session) {
  if (session) weft_session_release(session->engine);
  free(session);
}

/* ---- Inputs, outputs, and inputs that have a default ---- */

static OrtStatus *check_index(size_t index, size_t count, const char *what) {
  if (index < count) return NULL;
  return fail(ORT_FAIL, "the index is %zu, but the model has %zu %s", index, count, what);
}

/* Defines the three entries for a list. `port` is the engine's description of item `index`. */
#define PORT_ENTRIES(list, what, count, port)                                     \
  GETTER(SessionGet##list##Count, OrtSession, size_t, count(self->engine))        \
  OrtStatus *ort_SessionGet##list##Name(const OrtSession *self, size_t index,     \
                                        OrtAllocator *allocator, char **out) {    \
    REQUIRE(self, allocator, out);                                                \
    TRY(check_index(index, count(self->engine), what));                           \
    return allocator_copy_text(allocator, port(self->engine, index)->name, out);  \
  }                                                                               \
  OrtStatus *ort_SessionGet##list##TypeInfo(const OrtSession *self, size_t index, \
                                            OrtTypeInfo **out) {                  \
    REQUIRE(self, out);                                                           \
    TRY(check_index(index, count(self->engine), what));                           \
    return type_info_of_port(port(self->engine, index), out);                     \
  }

static const weft_value_info *input_with_default(const weft_session *engine, size_t index) {
  return weft_session_input(engine, weft_session_input_count(engine) + index);
}

PORT_ENTRIES(Input, "inputs", weft_session_input_count, weft_session_input)
PORT_ENTRIES(Output, "outputs", weft_session_output_count, weft_session_output)
PORT_ENTRIES(OverridableInitializer, "inputs with a default", weft_session_default_count,
             input_with_default)

static OrtStatus *list_host_memory(const OrtMemoryInfo **memories, size_t room, size_t count) {
  if (room != count || (count && !memories))
    return fail(ORT_INVALID_ARGUMENT, "the list has room for %zu items, expected %zu", room, count);
  for (size_t i = 0; i < count; i++) memories[i] = &host_memory;
  return NULL;
}

OrtStatus *ort_SessionGetMemoryInfoForInputs(const OrtSession *session,
                                             const OrtMemoryInfo **memories, size_t count) {
  REQUIRE(session);
  return list_host_memory(memories, count, weft_session_input_count(session->engine));
}

OrtStatus *ort_SessionGetMemoryInfoForOutputs(const OrtSession *session,
                                              const OrtMemoryInfo **memories, size_t count) {
  REQUIRE(session);
  return list_host_memory(memories, count, weft_session_output_count(session->engine));
}

/* The allocator is not the caller's to free, so ReleaseAllocator does nothing. */
OrtStatus *ort_CreateAllocator(const OrtSession *session, const OrtMemoryInfo *memory,
                               OrtAllocator **out) {
  REQUIRE(session, memory, out);
  if (!memory_is_on_host(memory))
    return fail(ORT_INVALID_ARGUMENT, "there is no allocator for '%s' memory", memory->name);
  *out = session->allocator;
  return NULL;
}

/* ---- Profiling ---- */

OrtStatus *ort_SessionEndProfiling(OrtSession *session, OrtAllocator *allocator, char **out) {
  REQUIRE(session, allocator, out);
  const char *path;
  TRY(engine_status(weft_session_end_trace(session->engine, &path)));
  return allocator_copy_text(allocator, path, out);
}

GETTER(SessionGetProfilingStartTimeNs, OrtSession, uint64_t, weft_session_trace_start(self->engine))
