/* A session: the engine's, and the allocator of its outputs. */
#ifndef WEFT_ORT_SESSION_H
#define WEFT_ORT_SESSION_H

#include "entry.h"

struct OrtSession {
  weft_session *engine;
  OrtAllocator *allocator;
};

#endif
