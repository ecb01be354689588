/* What a session holds. */
#ifndef WEFT_API_SESSION_HANDLE_H
#define WEFT_API_SESSION_HANDLE_H

#include "api/session/description.h"
#include "api/session/pool.h"
#include "api/session/trace.h"
#include "api/source_loan.h"
#include "base/system.h"

/* The model compiled again, with some inputs that have defaults left free. */
typedef struct fed_variant {
  execution_pool pool;
  struct fed_variant *next;
  size_t places[]; /* the pool's; SIZE_MAX for a default that stays a constant */
} fed_variant;

struct weft_session {
  atomic_int references;
  execution_pool main;
  session_description description;
  arena memory;
  weft_model_options options; /* in `memory` */
  bool plain_sums;            /* set by an entry, so it outlasts the options */
  source_loan *origin;        /* may be NULL; the model keeps it */
  trace *trace;               /* may be NULL */
  fed_variant *_Atomic variants;
  work_turn turn; /* for adding to them */
};

#endif
