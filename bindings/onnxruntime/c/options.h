/* The options of a session and of a run. */
#ifndef WEFT_ORT_OPTIONS_H
#define WEFT_ORT_OPTIONS_H

#include "environment.h"
#include "named_values.h"
#include "pairs.h"

struct OrtSessionOptions {
  int threads;
  bool global_threads;
  weft_provider provider; /* the first that was appended; its device is "" until then */
  OrtExecutionProviderDevicePolicy policy;
  OrtKeyValuePairs settings;
  OrtKeyValuePairs dims; /* sizes in decimal */
  named_values initializers;
  named_values files; /* vectors of bytes */
  char *trace_prefix, *optimized_path;
  log_target log;
  atomic_bool load_cancelled; /* what `load_stop` was last set to */
  weft_stop *load_stop;
  /* These only answer their getters. */
  ExecutionMode mode;
  bool no_memory_pattern;
};

#define SESSION_OPTIONS_INIT \
  { .log.level = -1 }

struct OrtRunOptions {
  weft_stop *stop;
  OrtKeyValuePairs settings;
  char *tag;
  int log_level, log_verbosity;
};

/* The provider that was appended, or else the one that the policy asks for. */
weft_provider provider_of(const OrtSessionOptions *options);

#endif
