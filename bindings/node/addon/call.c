#include "call.h"

#include <stdlib.h>
#include <string.h>

#include "values.h"

typedef struct block {
  struct block *next;
  max_align_t data[];
} block;

void call_fail(call *c, weft_status status, const char *message) {
  if (c->status) return;
  c->status = status;
  c->message = strdup(message);
}

bool call_engine(call *c, weft_status status) {
  if (status) call_fail(c, status, weft_error_message());
  return !c->status;
}

bool call_napi(call *c, napi_status status) {
  if (status != napi_ok) {
    const napi_extended_error_info *info = NULL;
    napi_get_last_error_info(c->env, &info);
    call_fail(c, WEFT_TYPE_ERROR,
              info && info->error_message ? info->error_message : "Node-API failed");
  }
  return !c->status;
}

void *call_alloc(call *c, size_t count, size_t size) {
  if (c->status) return NULL;
  block *b = count < SIZE_MAX / 2 / size ? calloc(1, sizeof *b + count * size) : NULL;
  if (!b) {
    call_fail(c, WEFT_OUT_OF_MEMORY_ERROR, "out of memory");
    return NULL;
  }
  b->next = c->scratch;
  c->scratch = b;
  return b->data;
}

static void call_free(call *c) {
  if (c->clean_up) c->clean_up(c->state);
  if (c->ticket) {
    napi_value ticket = NULL;
    napi_get_reference_value(c->env, c->ticket, &ticket);
    napi_remove_wrap(c->env, ticket, NULL);
    napi_delete_reference(c->env, c->ticket);
  }
  weft_stop_release(c->stop);
  for (block *b = c->scratch, *next; b; b = next) {
    next = b->next;
    free(b);
  }
  if (c->kept) napi_delete_reference(c->env, c->kept);
  if (c->job) napi_delete_async_work(c->env, c->job);
  free(c->message);
  free(c);
}

/* NULL if JavaScript can no longer run, as in a worker that is being terminated. */
static napi_value make_error(const call *c) {
  static const char *const names[] = {
      [WEFT_INVALID_STATE_ERROR] = "InvalidStateError",
      [WEFT_NOT_SUPPORTED_ERROR] = "NotSupportedError",
      [WEFT_OPERATION_ERROR] = "OperationError",
      [WEFT_DATA_ERROR] = "DataError",
      [WEFT_NOT_FOUND_ERROR] = "NotFoundError",
      [WEFT_OUT_OF_MEMORY_ERROR] = "UnknownError",
      [WEFT_ABORT_ERROR] = "AbortError",
  };
  bool pending = false;
  napi_value error = NULL, global = NULL;
  napi_is_exception_pending(c->env, &pending);
  if (pending) {
    napi_get_and_clear_last_exception(c->env, &error);
    return error;
  }
  call fresh = {c->env};
  napi_value message = make_text(&fresh, c->message ? c->message : "out of memory");
  if (c->status == WEFT_TYPE_ERROR) {
    napi_create_type_error(c->env, NULL, message, &error);
  } else {
    napi_value args[] = {message, make_text(&fresh, names[c->status])};
    napi_get_global(c->env, &global);
    napi_new_instance(c->env, read_field(&fresh, global, "DOMException"), 2, args, &error);
  }
  free(fresh.message);
  return error;
}

static void do_work(napi_env env, void *data) {
  (void)env;
  call *c = data;
  if (call_engine(c, weft_stop_watch(c->stop))) call_engine(c, c->work(c->state));
  weft_stop_unwatch(c->stop);
}

static void settle(napi_env env, napi_status status, void *data) {
  call *c = data;
  napi_value result = NULL;
  if (status == napi_cancelled) call_fail(c, WEFT_ABORT_ERROR, "the call was cancelled");
  if (call_napi(c, status)) result = c->finish ? c->finish(c, c->state) : make_text(c, NULL);
  if (c->status) {
    napi_reject_deferred(env, c->deferred, make_error(c));
  } else {
    napi_resolve_deferred(env, c->deferred, result);
  }
  call_free(c);
}

napi_value call_later(call *c, call_work *work, call_finish *finish, void *state) {
  c->work = work;
  c->finish = finish;
  c->state = state;
  napi_value promise = NULL, args = make_list(c), name = make_text(c, "weftnn");
  for (size_t i = 0; i < MAX_ARGUMENTS; i++) set_item(c, args, i, c->args[i]);
  if (call_napi(c, napi_create_reference(c->env, args, 1, &c->kept)) &&
      call_napi(c, napi_create_async_work(c->env, NULL, name, do_work, settle, c, &c->job)))
    call_napi(c, napi_create_promise(c->env, &c->deferred, &promise));
  return promise;
}

void call_allow_cancel(call *c, napi_value ticket) {
  if (has_type(c, ticket, napi_object) && call_engine(c, weft_stop_create(&c->stop)) &&
      call_napi(c, napi_create_reference(c->env, ticket, 1, &c->ticket)))
    call_napi(c, napi_wrap(c->env, ticket, c, NULL, NULL, NULL));
}

static napi_value cancel(call *c) {
  void *pending = NULL;
  if (napi_unwrap(c->env, c->args[0], &pending) != napi_ok) return NULL;
  weft_stop_set(((call *)pending)->stop, true);
  napi_cancel_async_work(c->env, ((call *)pending)->job); /* fails once the work has begun */
  return NULL;
}

const function call_functions[] = {{"cancel", cancel}, {0}};

napi_value call_enter(napi_env env, napi_callback_info info) {
  call *c = calloc(1, sizeof *c);
  if (!c) {
    napi_throw_error(env, NULL, "out of memory");
    return NULL;
  }
  c->env = env;
  size_t count = MAX_ARGUMENTS;
  void *data = NULL;
  napi_value result = NULL;
  if (call_napi(c, napi_get_cb_info(env, info, &count, c->args, NULL, &data)))
    result = ((const function *)data)->run(c);
  if (c->deferred) {
    /* Once it is queued, the call belongs to the pool until `settle`. */
    napi_status queued = napi_queue_async_work(env, c->job);
    if (queued == napi_ok) return result;
    call_napi(c, queued);
  }
  if (c->status) napi_throw(env, make_error(c));
  call_free(c);
  return result;
}
