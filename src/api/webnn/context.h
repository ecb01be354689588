/* A context, and the life of the tensors and graphs that belong to it. */
#ifndef WEFT_API_WEBNN_CONTEXT_H
#define WEFT_API_WEBNN_CONTEXT_H

#include <stdatomic.h>

#include "api/webnn/limits.h"
#include "api/webnn/tensor_store.h"
#include "base/system.h"

typedef struct resource resource;

struct weft_context {
  atomic_int references;
  weft_context_options options;
  char device[32];
  tensor_home home;
  /* Held while tensors' contents are in use, which may be long. Taken before `state`. */
  mutex timeline;
  /* Held briefly, so that destroying and releasing never wait for a dispatch. Guards the rest. */
  mutex state;
  resource *resources;
  weft_execution *running;
  char lost[256]; /* the reason; empty until then, and never changed after */
};

/* Fails with WEFT_INVALID_STATE_ERROR if the context is lost. */
weft_status context_check(weft_context *context);

/* Runs `e` so that losing the context stops it. The caller holds the timeline. */
weft_status context_run(weft_context *context, weft_execution *e);

/* What a tensor's or graph's handle begins with. Its content is dropped once it is destroyed and no
 * call has it pinned; the handle stays until its last release. */
struct resource {
  atomic_int references;
  weft_context *context;
  void (*drop)(resource *r);
  resource *previous, *next;
  bool destroyed;
  int pins;
};

/* Gives `r`, from memory_alloc, to the context with one reference. If the context is lost, this
 * fails, and drops and frees `r`. */
weft_status resource_adopt(resource *r, weft_context *context, void (*drop)(resource *r));

/* These three take NULL. */
void resource_retain(resource *r);
void resource_release(resource *r);
void resource_destroy(resource *r);

/* Keeps the content until resource_unpin. Gives false if `r` is destroyed. */
bool resource_pin(resource *r);
void resource_unpin(resource *r);

#endif
