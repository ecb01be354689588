/* The environment, of which a process has one: its log, thread count and shared allocator. */
#ifndef WEFT_ORT_ENVIRONMENT_H
#define WEFT_ORT_ENVIRONMENT_H

#include "entry.h"

/* Where a session's messages go. What is left out is the environment's. */
typedef struct log_target {
  OrtLoggingFunction function;
  void *context;
  int level; /* -1 for the environment's */
  char *id;
} log_target;

void environment_log(const OrtEnv *env, const log_target *target, OrtLoggingLevel level,
                     const char *message);

/* The thread count for sessions that have no threads of their own, or 0 for the default. */
int environment_threads(const OrtEnv *env);

/* The caller's allocator if one is registered, or else the default one. */
OrtAllocator *environment_allocator(const OrtEnv *env);

#endif
