/* Stopping a load or a run wherever it is.
 *
 * The call opens a scope, which watches some switches, and long loops ask `stop_requested`. Its
 * first true answer holds for the rest of the scope, on every thread that works for it. So a loop
 * may just leave off: the call is sure to fail. What comes after such a loop has two duties. It
 * must not take what was left unwritten for an index or a size, and must not keep it for a later
 * call. `TRY(stop_check())` meets both. */
#ifndef WEFT_BASE_STOP_H
#define WEFT_BASE_STOP_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "weftnn/core.h"

enum { STOP_OFF, STOP_ON, STOP_TIMED, STOP_COUNTED };

/* A zeroed one is off. Any thread may change it, and so may a signal handler. */
typedef struct {
  atomic_int state;
  /* It counts as on after this time, in nanoseconds of system_seconds; or for tests, once it has
   * been looked at this often. */
  atomic_int_fast64_t limit;
  atomic_int_fast64_t nanoseconds; /* how long the time limit was, for the message */
} stop_switch;

/* Has the switch come on after so long, or with 0 never. Either way it is off until then. */
void stop_switch_set_timer(stop_switch *s, double seconds);

enum { STOPS_OF_THREAD = 4, STOPS_OF_SCOPE = STOPS_OF_THREAD + 3 };

/* Has the scopes that this thread opens watch `s`. False if they watch too many already. */
bool stop_thread_add(stop_switch *s);
void stop_thread_remove(const stop_switch *s);

typedef struct stop_scope {
  const char *work; /* "load" or "run", for the message */
  int count;
  stop_switch *switches[STOPS_OF_SCOPE];
  atomic_int_fast64_t cause; /* 0 until it stops; then a time limit's nanoseconds, or else -1 */
  struct stop_scope *outer;
} stop_scope;

/* Makes `scope` the thread's, in place of any other, and has it watch the thread's switches. */
void stop_begin(stop_scope *scope, const char *work);

static inline void stop_scope_add(stop_scope *scope, stop_switch *s) {
  scope->switches[scope->count++] = s;
}

/* Ends the thread's scope, and passes `status` on. A failure after a stop, however it came about,
 * becomes WEFT_ABORT_ERROR. */
weft_status stop_end(weft_status status);

/* Gives the status of `call`, which runs in a scope of its own. */
#define STOPPABLE_LOAD(call) (stop_begin(&(stop_scope){0}, "load"), stop_end(call))

/* For a worker, which takes on the scope of the thread that it works for. It may be NULL. */
stop_scope *stop_current_scope(void);
void stop_adopt_scope(stop_scope *scope);

/* Whether to leave off. It takes a few nanoseconds, and some 25 more under a time limit. */
bool stop_requested(void);

/* Fails with WEFT_ABORT_ERROR if so. */
weft_status stop_check(void);

/* The same for the thread's own `scope`, and quicker. */
static inline weft_status stop_check_scope(stop_scope *scope) {
  int any = atomic_load_explicit(&scope->cause, memory_order_relaxed) != 0;
  for (int i = 0; i < scope->count; i++) {
    any |= atomic_load_explicit(&scope->switches[i]->state, memory_order_relaxed);
  }
  return any ? stop_check() : WEFT_OK;
}

/* memcpy, for sizes that could take long. */
weft_status stop_copy(void *to, const void *from, size_t bytes);

/* For the condition of a loop whose turns are short: asks on every 256th. */
static inline bool keeps_going(int64_t turn) {
  return (turn & 255) != 255 || !stop_requested();
}

#endif
