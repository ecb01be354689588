#include "interrupt.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct sigaction previous;
static weft_execution *_Atomic running;
static weft_stop *_Atomic loading;
static atomic_int active_handlers; /* a handler may run on any thread */
static atomic_bool interrupted;
static _Thread_local enum { THREAD_UNKNOWN, THREAD_MAIN, THREAD_OTHER } this_thread;

static bool previous_is_function(void) {
  return previous.sa_handler != SIG_DFL && previous.sa_handler != SIG_IGN;
}

static void on_interrupt(int number, siginfo_t *info, void *context) {
  active_handlers++;
  if (previous_is_function()) {
    if (previous.sa_flags & SA_SIGINFO) {
      previous.sa_sigaction(number, info, context);
    } else {
      previous.sa_handler(number);
    }
    interrupted = true;
    weft_execution_cancel(running);
    weft_stop_set(loading, true);
  }
  active_handlers--;
}

/* The thread that forks is the child's main thread, and no run is in progress there. */
static void reset_in_child(void) {
  if (running || loading) sigaction(SIGINT, &previous, NULL);
  running = NULL;
  loading = NULL;
  active_handlers = 0;
  this_thread = THREAD_MAIN;
}

static bool on_main_thread(void) {
  static bool watching_forks;
  if (this_thread == THREAD_UNKNOWN) {
    if (!watching_forks) watching_forks = pthread_atfork(NULL, NULL, reset_in_child) == 0;
    this_thread = syscall(SYS_gettid) == getpid() ? THREAD_MAIN : THREAD_OTHER;
  }
  return this_thread == THREAD_MAIN;
}

static weft_status run(void *execution) {
  return weft_execution_run(execution);
}

/* A signal cancels `execution` or turns on `stop`; the other is NULL. */
static weft_status call_with_handler(load_function *function, void *argument,
                                     weft_execution *execution, weft_stop *stop) {
  struct sigaction ours = {.sa_sigaction = on_interrupt, .sa_flags = SA_SIGINFO | SA_ONSTACK};
  interrupted = false;
  running = execution;
  loading = stop;
  sigaction(SIGINT, &ours, &previous);
  bool handled = previous_is_function();
  if (!handled) sigaction(SIGINT, &previous, NULL);
  weft_status status = function(argument);
  if (handled) sigaction(SIGINT, &previous, NULL);
  running = NULL;
  loading = NULL;
  while (active_handlers > 0) sched_yield();
  return status;
}

bool run_interruptibly(weft_execution *execution, bool *late_signal) {
  const bool watches = on_main_thread();
  for (;;) {
    weft_status status;
    WITHOUT_GIL(status,
                watches ? call_with_handler(run, execution, execution, NULL) : run(execution));
    bool signalled = watches && interrupted;
    if (status != WEFT_ABORT_ERROR) {
      *late_signal = signalled || (*late_signal && status != WEFT_OK);
      return succeeded(status);
    }
    if (!signalled && !*late_signal) return succeeded(status);
    *late_signal = signalled; /* It may have come after an earlier one had stopped the run. */
    /* If the program's handler raises nothing, the run starts again. */
    if (PyErr_CheckSignals() < 0) return false;
  }
}

/* `ctrl_c` is NULL off the main thread. */
static weft_status load_watching(load_function *load, void *request, weft_stop *cancel,
                                 weft_stop *ctrl_c) {
  weft_stop_set(ctrl_c, false);
  weft_status status = weft_stop_watch(cancel);
  if (!status) status = weft_stop_watch(ctrl_c);
  if (!status) status = ctrl_c ? call_with_handler(load, request, NULL, ctrl_c) : load(request);
  weft_stop_unwatch(ctrl_c);
  weft_stop_unwatch(cancel);
  return status;
}

bool load_interruptibly(load_function *load, void *request, weft_stop *cancel) {
  weft_stop *ctrl_c = NULL;
  if (on_main_thread() && !succeeded(weft_stop_create(&ctrl_c))) return false;
  weft_status status;
  bool signalled;
  do { /* If the program's handler raises nothing, the load starts again. */
    WITHOUT_GIL(status, load_watching(load, request, cancel, ctrl_c));
    signalled = ctrl_c && interrupted && status == WEFT_ABORT_ERROR;
  } while (signalled && PyErr_CheckSignals() == 0);
  weft_stop_release(ctrl_c);
  return !signalled && succeeded(status);
}
