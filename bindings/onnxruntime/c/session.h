/* A session: the engine's, and the allocator of its outputs. */
#ifndef WEFT_ORT_SESSION_H
#define WEFT_ORT_SESSION_H

#include "entry.h"

struct OrtSession {
  weft_session *engine;
  OrtAllocator *allocator;
};

/* As Run. A result for which `outputs` has no value goes into the tensor at its place in `spares`,
 * if there is one of its shape. That list may be NULL. */
OrtStatus *session_run(const OrtSession *session, const OrtRunOptions *options,
                       const char *const *input_names, const OrtValue *const *inputs,
                       size_t input_count, const char *const *output_names, size_t output_count,
                       OrtValue **outputs, OrtValue *const *spares);

#endif
