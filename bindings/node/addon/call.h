/* One call from JavaScript. The modules in ../lib have already converted its arguments as Web IDL
 * says, so the addon only moves values across.
 *
 * A failure sticks: readers and makers then give zeros, and the call ends by reporting the first.
 */
#ifndef WEFTNN_NODE_CALL_H
#define WEFTNN_NODE_CALL_H

#include <node_api.h>
#include <weftnn/weftnn.h>

enum { MAX_ARGUMENTS = 5 };

typedef struct call call;

/* The part of a call that runs on libuv's pool, where it must not touch JavaScript values. */
typedef weft_status call_work(void *state);

/* Makes the promise's value from what the work left in `state`. */
typedef napi_value call_finish(call *c, void *state);

struct call {
  napi_env env;
  napi_value args[MAX_ARGUMENTS];
  weft_status status;
  char *message;
  struct block *scratch;
  /* Set by call_later. */
  call_work *work;
  call_finish *finish;
  void *state;
  napi_deferred deferred;
  napi_async_work job;
  napi_ref kept;
  /* Set by call_allow_cancel. */
  napi_ref ticket;
  weft_stop *stop;
  /* If set, it is called with `state` when the call ends, however it went. */
  void (*clean_up)(void *state);
};

/* A function that the addon exports. A list of them ends with a NULL name. */
typedef struct {
  const char *name;
  napi_value (*run)(call *c);
} function;

extern const function builder_functions[], call_functions[], context_functions[],
    handle_functions[], run_functions[], session_functions[], table_functions[];

/* The Node-API callback of every function, whose data is the `function`. */
napi_value call_enter(napi_env env, napi_callback_info info);

/* These record a failure. The last two return whether the call is still good. */
void call_fail(call *c, weft_status status, const char *message);
bool call_engine(call *c, weft_status status);
bool call_napi(call *c, napi_status status);

/* Zeroed memory that lasts until the call ends, or NULL if the call has failed. */
void *call_alloc(call *c, size_t count, size_t size);
#define CALL_NEW(c, type, count) ((type *)call_alloc(c, count, sizeof(type)))

/* Gives a promise, and keeps the arguments alive until it settles. `finish` may be NULL. Buffers
 * among the arguments must be out of the user's reach, who could otherwise detach them. */
napi_value call_later(call *c, call_work *work, call_finish *finish, void *state);

/* Until the call ends, cancel(ticket) takes its work off the pool's queue, or else turns on its
 * `stop`, which the work watches. `ticket` is a fresh object, or undefined for a call that is never
 * cancelled. */
void call_allow_cancel(call *c, napi_value ticket);

#endif
