#include "handle.h"

#include <stdlib.h>

#include "values.h"

typedef struct {
  handle_kind kind;
  void *object;
} handle;

static void release(handle_kind kind, void *object) {
  switch (kind) {
  case HANDLE_CONTEXT:
    weft_context_release(object);
    break;
  case HANDLE_TENSOR:
    weft_tensor_release(object);
    break;
  case HANDLE_BUILDER:
    weft_builder_release(object);
    break;
  case HANDLE_GRAPH:
    weft_graph_release(object);
    break;
  case HANDLE_SESSION:
    weft_session_release(object);
    break;
  case HANDLE_EXECUTION:
    weft_execution_release(object);
    break;
  }
}

/* Each thread that runs JavaScript has a collector of its own. */
void report_memory(napi_env env) {
  static _Thread_local int64_t reported;
  int64_t held = (int64_t)weft_memory_in_use(), change = held - reported, total;
  reported = held;
  napi_adjust_external_memory(env, change, &total);
}

static void finalize(napi_env env, void *data, void *hint) {
  (void)hint;
  handle *h = data;
  release(h->kind, h->object);
  free(h);
  report_memory(env);
}

napi_value make_handle(call *c, handle_kind kind, void *object) {
  handle *h = malloc(sizeof *h);
  if (!h) call_fail(c, WEFT_OUT_OF_MEMORY_ERROR, "out of memory");
  napi_value value = NULL;
  if (h && !c->status) {
    *h = (handle){kind, object};
    if (call_napi(c, napi_create_external(c->env, h, finalize, NULL, &value))) {
      report_memory(c->env);
      return value;
    }
  }
  release(kind, object);
  free(h);
  return NULL;
}

static handle *unwrap(call *c, napi_value value) {
  void *h = NULL;
  return call_napi(c, napi_get_value_external(c->env, value, &h)) ? h : NULL;
}

void *read_handle(call *c, napi_value value, handle_kind kind) {
  handle *h = unwrap(c, value);
  if (h && h->kind == kind) return h->object;
  call_fail(c, WEFT_TYPE_ERROR, "the handle is of another kind");
  return NULL;
}

/* destroy(handle). Sessions and executions have no `destroy` in the engine, and must be idle. */
static napi_value destroy(call *c) {
  handle *h = unwrap(c, c->args[0]);
  if (!h) return NULL;
  if (h->kind == HANDLE_CONTEXT) weft_context_destroy(h->object);
  if (h->kind == HANDLE_TENSOR) weft_tensor_destroy(h->object);
  if (h->kind == HANDLE_GRAPH) weft_graph_destroy(h->object);
  if (h->kind == HANDLE_SESSION || h->kind == HANDLE_EXECUTION) {
    release(h->kind, h->object);
    h->object = NULL;
  }
  report_memory(c->env);
  return NULL;
}

static napi_value set_memory_limit(call *c) {
  const int64_t limit = read_int(c, c->args[0]);
  if (!c->status) weft_memory_set_limit((size_t)limit);
  return NULL;
}

static napi_value memory_in_use(call *c) {
  return make_real(c, (double)weft_memory_in_use());
}

const function handle_functions[] = {{"destroy", destroy},
                                     {"setMemoryLimit", set_memory_limit},
                                     {"memoryInUse", memory_in_use},
                                     {0}};
