#include "interrupt.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct sigaction previous;
static weft_execution *_Atomic running;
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
  }
  active_handlers--;
}

/* The thread that forks is the child's main thread, and no run is in progress there. */
static void reset_in_child(void) {
  if (running) sigaction(SIGINT, &previous, NULL);
  running = NULL;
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

static weft_status run_with_handler(weft_execution *execution) {
  struct sigaction ours = {.sa_sigaction = on_interrupt, .sa_flags = SA_SIGINFO | SA_ONSTACK};
  interrupted = false;
  running = execution;
  sigaction(SIGINT, &ours, &previous);
  bool handled = previous_is_function();
  if (!handled) sigaction(SIGINT, &previous, NULL);
  weft_status status = weft_execution_run(execution);
  if (handled) sigaction(SIGINT, &previous, NULL);
  running = NULL;
  while (active_handlers > 0) sched_yield();
  return status;
}

bool run_interruptibly(weft_execution *execution, bool *late_signal) {
  const bool watches = on_main_thread();
  for (;;) {
    weft_status status;
    WITHOUT_GIL(status, watches ? run_with_handler(execution) : weft_execution_run(execution));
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
