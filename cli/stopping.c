#include "stopping.h"

#include <math.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

static atomic_bool held;
static atomic_int waiting_signal;
static char deadline_message[96];

static void stop(int signal_number) {
  if (held) {
    waiting_signal = signal_number;
    return;
  }
  const char *message = signal_number == SIGALRM ? deadline_message : "\nweftnn: interrupted\n";
  (void)!write(STDERR_FILENO, message, strlen(message));
  if (signal_number == SIGALRM) _exit(EXIT_FAILURE);
  /* Dying of the signal tells a shell to stop its script too. */
  signal(signal_number, SIG_DFL);
  raise(signal_number);
}

static void stop_on(int signal_number) {
  sigaction(signal_number, &(struct sigaction){.sa_handler = stop, .sa_flags = SA_RESTART}, NULL);
}

void stop_on_interrupt(void) {
  stop_on(SIGINT);
}

void stop_after(double seconds) {
  if (seconds > 0) {
    snprintf(deadline_message, sizeof deadline_message,
             "weftnn: timed out: no result within the --timeout of %g s\n", seconds);
    stop_on(SIGALRM);
  }
  long long microseconds = (long long)ceil(seconds * 1e6);
  struct itimerval timer = {.it_value = {microseconds / 1000000, microseconds % 1000000}};
  setitimer(ITIMER_REAL, &timer, NULL);
}

void stop_hold(void) {
  held = true;
}

void stop_allow(void) {
  held = false;
  if (waiting_signal) stop(waiting_signal);
}
