#include "base/stop.h"

#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/system.h"

/* A limit of more than a century is cut to this, so that its end fits 64 bits. */
static const double longest_seconds = 4e9;

static _Thread_local struct {
  stop_scope *scope;
  int count;
  stop_switch *switches[STOPS_OF_THREAD];
} own;

static int64_t now(void) {
  return (int64_t)(system_seconds() * 1e9);
}

void stop_switch_set_timer(stop_switch *s, double seconds) {
  if (seconds > 0) {
    const int64_t length = (int64_t)ceil(fmin(seconds, longest_seconds) * 1e9);
    atomic_store_explicit(&s->nanoseconds, length, memory_order_relaxed);
    atomic_store_explicit(&s->limit, now() + length, memory_order_relaxed);
  }
  atomic_store_explicit(&s->state, seconds > 0 ? STOP_TIMED : STOP_OFF, memory_order_release);
}

bool stop_thread_add(stop_switch *s) {
  if (own.count == STOPS_OF_THREAD) return false;
  own.switches[own.count++] = s;
  return true;
}

void stop_thread_remove(const stop_switch *s) {
  for (int i = 0; i < own.count; i++) {
    if (own.switches[i] != s) continue;
    own.switches[i] = own.switches[--own.count];
    return;
  }
}

void stop_begin(stop_scope *scope, const char *work) {
  scope->work = work;
  scope->count = 0;
  atomic_init(&scope->cause, 0);
  scope->outer = own.scope;
  own.scope = scope;
  for (int i = 0; i < own.count; i++) stop_scope_add(scope, own.switches[i]);
}

static weft_status report(const stop_scope *scope) {
  const int64_t cause = scope->cause;
  if (cause < 0) return error_set(WEFT_ABORT_ERROR, "the %s was cancelled", scope->work);
  return error_set(WEFT_ABORT_ERROR, "the %s passed its time limit of %g s", scope->work,
                   (double)cause * 1e-9);
}

weft_status stop_end(weft_status status) {
  const stop_scope *scope = own.scope;
  own.scope = scope->outer;
  return status != WEFT_OK && scope->cause ? report(scope) : status;
}

stop_scope *stop_current_scope(void) {
  return own.scope;
}

void stop_adopt_scope(stop_scope *scope) {
  own.scope = scope;
}

/* As a scope's `cause`. */
static int64_t read_switch(stop_switch *s) {
  switch (atomic_load(&s->state)) {
  case STOP_ON:
    return -1;
  case STOP_TIMED:
    return now() > s->limit ? s->nanoseconds : 0;
  case STOP_COUNTED:
    return --s->limit < 0 ? -1 : 0;
  default:
    return 0;
  }
}

bool stop_requested(void) {
  stop_scope *scope = own.scope;
  if (!scope) return false;
  if (scope->cause) return true;
  for (int i = 0; i < scope->count; i++) {
    const int64_t cause = read_switch(scope->switches[i]);
    if (!cause) continue;
    scope->cause = cause;
    return true;
  }
  return false;
}

weft_status stop_check(void) {
  return stop_requested() ? report(own.scope) : WEFT_OK;
}

weft_status stop_copy(void *to, const void *from, size_t bytes) {
  const size_t piece = 8 << 20;
  for (size_t done = 0; done < bytes; done += piece) {
    TRY(stop_check());
    memcpy((char *)to + done, (const char *)from + done,
           bytes - done < piece ? bytes - done : piece);
  }
  return WEFT_OK;
}
