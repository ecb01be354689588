/* The environment, and the objects that configure it. */
#include "environment.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "allocator.h"

struct OrtEnv {
  size_t references; /* under `lock` */
  log_target log;    /* without its level, which may change at any time */
  atomic_int level;
  int threads;
  OrtAllocator *_Atomic registered;
};

struct OrtThreadingOptions {
  int threads;
};

/* weftnn plans its memory and packs its weights in its own way, so these two hold nothing. */
struct OrtArenaCfg {
  char unused;
};

struct OrtPrepackedWeightsContainer {
  char unused;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static OrtEnv environment;

static OrtStatus *check_level(int level) {
  if (level >= ORT_LOGGING_LEVEL_VERBOSE && level <= ORT_LOGGING_LEVEL_FATAL) return NULL;
  return fail(ORT_INVALID_ARGUMENT, "the log level is %d, expected 0 to 4", level);
}

/* As in ONNX Runtime, the first to create the environment configures it. */
OrtStatus *ort_CreateEnvWithOptions(const OrtEnvCreationOptions *options, OrtEnv **out) {
  REQUIRE(options, out);
  TRY(check_level(options->logging_severity_level));
  OrtEnv *env = &environment;
  OrtStatus *status = NULL;
  pthread_mutex_lock(&lock);
  if (!env->references) {
    status = replace_text(&env->log.id, options->log_id ? options->log_id : "");
    env->log.function = options->custom_logging_function;
    env->log.context = options->custom_logging_param;
    env->level = options->logging_severity_level;
    env->threads = options->threading_options ? options->threading_options->threads : 0;
    env->registered = NULL;
  }
  if (!status) env->references++;
  pthread_mutex_unlock(&lock);
  *out = status ? NULL : env;
  return status;
}

OrtStatus *ort_CreateEnvWithCustomLoggerAndGlobalThreadPools(OrtLoggingFunction function,
                                                             void *context, OrtLoggingLevel level,
                                                             const char *id,
                                                             const OrtThreadingOptions *threading,
                                                             OrtEnv **out) {
  const OrtEnvCreationOptions options = {ORT_NEWEST_VERSION, (int32_t)level, id,
                                         function,           context,        threading};
  return ort_CreateEnvWithOptions(&options, out);
}

OrtStatus *ort_CreateEnvWithGlobalThreadPools(OrtLoggingLevel level, const char *id,
                                              const OrtThreadingOptions *threading, OrtEnv **out) {
  return ort_CreateEnvWithCustomLoggerAndGlobalThreadPools(NULL, NULL, level, id, threading, out);
}

OrtStatus *ort_CreateEnvWithCustomLogger(OrtLoggingFunction function, void *context,
                                         OrtLoggingLevel level, const char *id, OrtEnv **out) {
  return ort_CreateEnvWithCustomLoggerAndGlobalThreadPools(function, context, level, id, NULL, out);
}

OrtStatus *ort_CreateEnv(OrtLoggingLevel level, const char *id, OrtEnv **out) {
  return ort_CreateEnvWithGlobalThreadPools(level, id, NULL, out);
}

void ort_ReleaseEnv(OrtEnv *env) {
  pthread_mutex_lock(&lock);
  if (env && env->references && --env->references == 0) {
    free(env->log.id);
    env->log = (log_target){0};
  }
  pthread_mutex_unlock(&lock);
}

OrtStatus *ort_UpdateEnvWithCustomLogLevel(OrtEnv *env, OrtLoggingLevel level) {
  REQUIRE(env);
  TRY(check_level((int)level));
  env->level = (int)level;
  return NULL;
}

void environment_log(const OrtEnv *env, const log_target *target, OrtLoggingLevel level,
                     const char *message) {
  if ((int)level < (target->level < 0 ? env->level : target->level)) return;
  const log_target *sink = target->function ? target : &env->log;
  const char *id = target->id ? target->id : env->log.id ? env->log.id : "";
  if (sink->function) {
    sink->function(sink->context, level, "weftnn", id, "", message);
  } else {
    fprintf(stderr, "[weftnn:%s] %s\n", id, message);
  }
}

/* ---- Threads ---- */

int environment_threads(const OrtEnv *env) {
  return env->threads;
}

OrtStatus *ort_CreateThreadingOptions(OrtThreadingOptions **out) {
  REQUIRE(out);
  *out = calloc(1, sizeof **out);
  return *out ? NULL : no_memory();
}

OrtStatus *ort_SetGlobalIntraOpNumThreads(OrtThreadingOptions *options, int threads) {
  REQUIRE(options);
  options->threads = threads;
  return NULL;
}

void ort_ReleaseThreadingOptions(OrtThreadingOptions *options) {
  free(options);
}

/* ---- Shared allocators ---- */

OrtAllocator *environment_allocator(const OrtEnv *env) {
  OrtAllocator *registered = env->registered;
  return registered ? registered : &host_allocator;
}

OrtStatus *ort_RegisterAllocator(OrtEnv *env, OrtAllocator *allocator) {
  REQUIRE(env, allocator);
  const OrtMemoryInfo *memory;
  TRY(allocator_memory(allocator, &memory));
  if (memory->allocator_type == OrtArenaAllocator)
    return fail(ORT_INVALID_ARGUMENT, "a registered allocator's type must be OrtDeviceAllocator");
  env->registered = allocator;
  return NULL;
}

OrtStatus *ort_CreateAndRegisterAllocator(OrtEnv *env, const OrtMemoryInfo *memory,
                                          const OrtArenaCfg *arena) {
  (void)arena;
  REQUIRE(env, memory);
  if (!memory_is_on_host(memory))
    return fail(ORT_INVALID_ARGUMENT, "there is no allocator for '%s' memory", memory->name);
  env->registered = &host_allocator;
  return NULL;
}

/* A GPU's memory is the engine's own affair, so an arena for it is only a hint. */
OrtStatus *ort_CreateAndRegisterAllocatorV2(OrtEnv *env, const char *provider,
                                            const OrtMemoryInfo *memory, const OrtArenaCfg *arena,
                                            const char *const *keys, const char *const *values,
                                            size_t count) {
  REQUIRE(env, provider, memory);
  REQUIRE_EACH(keys, count);
  REQUIRE_EACH(values, count);
  weft_provider chosen;
  if (weft_provider_choose(provider, NULL, 0, &chosen))
    return fail(ORT_INVALID_ARGUMENT, "%s", weft_error_message());
  return memory_is_on_host(memory) ? ort_CreateAndRegisterAllocator(env, memory, arena) : NULL;
}

OrtStatus *ort_UnregisterAllocator(OrtEnv *env, const OrtMemoryInfo *memory) {
  REQUIRE(env, memory);
  if (!memory_is_on_host(memory) || atomic_exchange(&env->registered, NULL)) return NULL;
  return fail(ORT_INVALID_ARGUMENT, "no allocator is registered for '%s' memory", memory->name);
}

OrtStatus *ort_GetSharedAllocator(OrtEnv *env, const OrtMemoryInfo *memory, OrtAllocator **out) {
  REQUIRE(env, memory, out);
  *out = memory_is_on_host(memory) ? environment_allocator(env) : NULL;
  return NULL;
}

OrtStatus *ort_CreateArenaCfgV2(const char *const *keys, const size_t *values, size_t count,
                                OrtArenaCfg **out) {
  static OrtArenaCfg arena;
  REQUIRE(out);
  REQUIRE_EACH(keys, count);
  if (count) REQUIRE(values);
  *out = &arena;
  return NULL;
}

OrtStatus *ort_CreateArenaCfg(size_t most, int strategy, int first_bytes, int dead_bytes,
                              OrtArenaCfg **out) {
  (void)most, (void)strategy, (void)first_bytes, (void)dead_bytes;
  return ort_CreateArenaCfgV2(NULL, NULL, 0, out);
}

OrtStatus *ort_CreatePrepackedWeightsContainer(OrtPrepackedWeightsContainer **out) {
  static OrtPrepackedWeightsContainer container;
  REQUIRE(out);
  *out = &container;
  return NULL;
}
