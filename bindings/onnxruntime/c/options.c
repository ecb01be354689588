/* The options of a session and of a run. Those that are only hints are in entries.def. */
#include "options.h"

/* These define entries that store one thing in an object. */
#define SETTER(name, object_type, value_type, member)          \
  OrtStatus *ort_##name(object_type *self, value_type value) { \
    REQUIRE(self);                                             \
    self->member = value;                                      \
    return NULL;                                               \
  }
#define TEXT_SETTER(name, object_type, member)                 \
  OrtStatus *ort_##name(object_type *self, const char *text) { \
    REQUIRE(self, text);                                       \
    return replace_text(&self->member, text);                  \
  }
#define SWITCH(name, member, value)                \
  OrtStatus *ort_##name(OrtSessionOptions *self) { \
    REQUIRE(self);                                 \
    self->member = value;                          \
    return NULL;                                   \
  }

static OrtStatus *add_setting(OrtKeyValuePairs *settings, const char *key, const char *value) {
  if (!*key) return fail(ORT_INVALID_ARGUMENT, "a configuration entry's key is empty");
  return pairs_set(settings, key, value);
}

/* ---- Sessions ---- */

OrtStatus *ort_CreateSessionOptions(OrtSessionOptions **out) {
  REQUIRE(out);
  *out = malloc(sizeof **out);
  if (!*out) return no_memory();
  **out = (OrtSessionOptions)SESSION_OPTIONS_INIT;
  OrtStatus *status = engine_status(weft_stop_create(&(*out)->load_stop));
  if (!status) return NULL;
  free(*out);
  *out = NULL;
  return status;
}

void ort_ReleaseSessionOptions(OrtSessionOptions *options) {
  if (!options) return;
  pairs_clear(&options->settings);
  pairs_clear(&options->dims);
  named_values_clear(&options->initializers);
  named_values_clear(&options->files);
  free(options->trace_prefix);
  free(options->optimized_path);
  free(options->log.id);
  weft_stop_release(options->load_stop);
  free(options);
}

static OrtStatus *share_values(named_values *to, const named_values *from) {
  for (size_t i = 0; i < from->count; i++)
    TRY(named_values_set(to, from->names[i], from->values[i]));
  return NULL;
}

static OrtStatus *copy_options(OrtSessionOptions *to, const OrtSessionOptions *from) {
  to->threads = from->threads;
  to->global_threads = from->global_threads;
  to->provider = from->provider;
  to->policy = from->policy;
  to->log = (log_target){from->log.function, from->log.context, from->log.level};
  TRY(ort_SessionOptionsSetLoadCancellationFlag(to, from->load_cancelled));
  to->mode = from->mode;
  to->no_memory_pattern = from->no_memory_pattern;
  TRY(pairs_merge(&to->settings, &from->settings));
  TRY(pairs_merge(&to->dims, &from->dims));
  TRY(share_values(&to->initializers, &from->initializers));
  TRY(share_values(&to->files, &from->files));
  TRY(replace_text(&to->trace_prefix, from->trace_prefix));
  TRY(replace_text(&to->optimized_path, from->optimized_path));
  return replace_text(&to->log.id, from->log.id);
}

OrtStatus *ort_CloneSessionOptions(const OrtSessionOptions *options, OrtSessionOptions **out) {
  REQUIRE(options, out);
  OrtSessionOptions *copy;
  TRY(ort_CreateSessionOptions(&copy));
  OrtStatus *status = copy_options(copy, options);
  if (status) ort_ReleaseSessionOptions(copy);
  *out = status ? NULL : copy;
  return status;
}

OrtStatus *ort_SessionOptionsSetLoadCancellationFlag(OrtSessionOptions *options, bool cancel) {
  REQUIRE(options);
  options->load_cancelled = cancel;
  weft_stop_set(options->load_stop, cancel);
  return NULL;
}

SETTER(SetIntraOpNumThreads, OrtSessionOptions, int, threads)
SETTER(SetSessionLogSeverityLevel, OrtSessionOptions, int, log.level)
SETTER(SessionOptionsSetEpSelectionPolicy, OrtSessionOptions, OrtExecutionProviderDevicePolicy,
       policy)
TEXT_SETTER(SetOptimizedModelFilePath, OrtSessionOptions, optimized_path)
TEXT_SETTER(EnableProfiling, OrtSessionOptions, trace_prefix)
TEXT_SETTER(SetSessionLogId, OrtSessionOptions, log.id)
SWITCH(DisablePerSessionThreads, global_threads, true)
SWITCH(EnableMemPattern, no_memory_pattern, false)
SWITCH(DisableMemPattern, no_memory_pattern, true)
GETTER(GetMemPatternEnabled, OrtSessionOptions, int, !self->no_memory_pattern)
GETTER(GetSessionExecutionMode, OrtSessionOptions, ExecutionMode, self->mode)

OrtStatus *ort_DisableProfiling(OrtSessionOptions *options) {
  REQUIRE(options);
  return replace_text(&options->trace_prefix, NULL);
}

OrtStatus *ort_SetSessionExecutionMode(OrtSessionOptions *options, ExecutionMode mode) {
  REQUIRE(options);
  if (mode != ORT_SEQUENTIAL && mode != ORT_PARALLEL)
    return fail(ORT_INVALID_ARGUMENT, "the execution mode is %d, expected 0 or 1", (int)mode);
  options->mode = mode;
  return NULL;
}

/* weftnn always optimises, which changes only rounding. */
OrtStatus *ort_SetSessionGraphOptimizationLevel(OrtSessionOptions *options,
                                                GraphOptimizationLevel level) {
  REQUIRE(options);
  if (level <= ORT_ENABLE_LAYOUT || level == ORT_ENABLE_ALL) return NULL;
  return fail(ORT_INVALID_ARGUMENT, "the optimisation level is %d, expected 0 to 3, or 99",
              (int)level);
}

OrtStatus *ort_SetUserLoggingFunction(OrtSessionOptions *options, OrtLoggingFunction function,
                                      void *context) {
  REQUIRE(options);
  options->log.function = function;
  options->log.context = context;
  return NULL;
}

OrtStatus *ort_AddFreeDimensionOverrideByName(OrtSessionOptions *options, const char *name,
                                              int64_t size) {
  REQUIRE(options, name);
  if (ort_GetKeyValue(&options->dims, name)) return NULL; /* The first size stands. */
  return pairs_set_number(&options->dims, name, size);
}

OrtStatus *ort_AddFreeDimensionOverride(OrtSessionOptions *options, const char *denotation,
                                        int64_t size) {
  REQUIRE(options, denotation);
  return ort_AddFreeDimensionOverrideByName(options, denotation, size);
}

OrtStatus *ort_AddSessionConfigEntry(OrtSessionOptions *options, const char *key,
                                     const char *value) {
  REQUIRE(options, key, value);
  return add_setting(&options->settings, key, value);
}

OrtStatus *ort_HasSessionConfigEntry(const OrtSessionOptions *options, const char *key, int *out) {
  REQUIRE(options, key, out);
  *out = ort_GetKeyValue(&options->settings, key) != NULL;
  return NULL;
}

OrtStatus *ort_GetSessionConfigEntry(const OrtSessionOptions *options, const char *key,
                                     char *buffer, size_t *size) {
  REQUIRE(options, key, size);
  const char *value = ort_GetKeyValue(&options->settings, key);
  if (!value) return fail(ORT_INVALID_ARGUMENT, "there is no configuration entry '%s'", key);
  const size_t needed = strlen(value) + 1, capacity = buffer ? *size : needed;
  *size = needed;
  if (capacity < needed) {
    return fail(ORT_INVALID_ARGUMENT, "the buffer has %zu bytes, but '%s' needs %zu", capacity, key,
                needed);
  }
  if (buffer) memcpy(buffer, value, needed);
  return NULL;
}

OrtStatus *ort_GetSessionOptionsConfigEntries(const OrtSessionOptions *options,
                                              OrtKeyValuePairs **out) {
  REQUIRE(options, out);
  return pairs_clone(&options->settings, out);
}

static OrtStatus *add_once(named_values *list, const char *name, const OrtValue *value) {
  if (named_values_find(list, name) < list->count)
    return fail(ORT_INVALID_ARGUMENT, "'%s' has been added already", name);
  return named_values_set(list, name, value);
}

OrtStatus *ort_AddInitializer(OrtSessionOptions *options, const char *name, const OrtValue *value) {
  REQUIRE(options, name, value);
  if (!value_is_tensor(value))
    return fail(ORT_INVALID_ARGUMENT, "'%s' is %s, expected a tensor", name,
                value_kind_name(value));
  return add_once(&options->initializers, name, value);
}

OrtStatus *ort_AddExternalInitializers(OrtSessionOptions *options, const char *const *names,
                                       const OrtValue *const *values, size_t count) {
  REQUIRE(options);
  REQUIRE_EACH(names, count);
  REQUIRE_EACH(values, count);
  for (size_t i = 0; i < count; i++) TRY(ort_AddInitializer(options, names[i], values[i]));
  return NULL;
}

OrtStatus *ort_AddExternalInitializersFromFilesInMemory(OrtSessionOptions *options,
                                                        const char *const *names,
                                                        char *const *contents, const size_t *sizes,
                                                        size_t count) {
  REQUIRE(options);
  REQUIRE_EACH(names, count);
  REQUIRE_EACH(contents, count);
  if (count) REQUIRE(sizes);
  for (size_t i = 0; i < count; i++) {
    OrtValue *file;
    TRY(ort_CreateTensorWithDataAsOrtValue(&host_memory, contents[i], sizes[i],
                                           &(int64_t){(int64_t)sizes[i]}, 1,
                                           ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8, &file));
    OrtStatus *status = add_once(&options->files, names[i], file);
    ort_ReleaseValue(file);
    TRY(status);
  }
  return NULL;
}

/* ---- Runs ---- */

OrtStatus *ort_CreateRunOptions(OrtRunOptions **out) {
  REQUIRE(out);
  weft_stop *stop;
  TRY(engine_status(weft_stop_create(&stop)));
  *out = malloc(sizeof **out);
  if (!*out) {
    weft_stop_release(stop);
    return no_memory();
  }
  **out = (OrtRunOptions){stop, .log_level = -1};
  return NULL;
}

void ort_ReleaseRunOptions(OrtRunOptions *options) {
  if (!options) return;
  weft_stop_release(options->stop);
  pairs_clear(&options->settings);
  free(options->tag);
  free(options);
}

SETTER(RunOptionsSetRunLogSeverityLevel, OrtRunOptions, int, log_level)
SETTER(RunOptionsSetRunLogVerbosityLevel, OrtRunOptions, int, log_verbosity)
TEXT_SETTER(RunOptionsSetRunTag, OrtRunOptions, tag)
GETTER(RunOptionsGetRunLogSeverityLevel, OrtRunOptions, int, self->log_level)
GETTER(RunOptionsGetRunLogVerbosityLevel, OrtRunOptions, int, self->log_verbosity)
GETTER(RunOptionsGetRunTag, OrtRunOptions, const char *, self->tag ? self->tag : "")

OrtStatus *ort_RunOptionsSetTerminate(OrtRunOptions *options) {
  REQUIRE(options);
  weft_stop_set(options->stop, true);
  return NULL;
}

OrtStatus *ort_RunOptionsUnsetTerminate(OrtRunOptions *options) {
  REQUIRE(options);
  weft_stop_set(options->stop, false);
  return NULL;
}

OrtStatus *ort_AddRunConfigEntry(OrtRunOptions *options, const char *key, const char *value) {
  REQUIRE(options, key, value);
  return add_setting(&options->settings, key, value);
}

const char *ort_GetRunConfigEntry(const OrtRunOptions *options, const char *key) {
  return options ? ort_GetKeyValue(&options->settings, key) : NULL;
}
