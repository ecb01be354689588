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

static atomic_bool held, interrupt_waiting;
static char deadline_message[96];

static void say(const char *message) {
  (void)!write(STDERR_FILENO, message, strlen(message));
}

static void on_interrupt(int signal_number) {
  if (held && !interrupt_waiting) {
    interrupt_waiting = true;
    say("\nweftnn: finishing the output; press Ctrl-C again to stop now\n");
    return;
  }
  say("\nweftnn: interrupted\n");
  /* Dying of the signal tells a shell to stop its script too. */
  signal(signal_number, SIG_DFL);
  raise(signal_number);
}

static void on_deadline(int signal_number) {
  (void)signal_number;
  say(deadline_message);
  _exit(EXIT_FAILURE);
}

void stop_on_interrupt(void) {
  sigaction(SIGINT, &(struct sigaction){.sa_handler = on_interrupt, .sa_flags = SA_RESTART}, NULL);
}

void stop_after(double seconds) {
  if (seconds > 0) {
    snprintf(deadline_message, sizeof deadline_message,
             "weftnn: timed out: no result within the --timeout of %g s\n", seconds);
    signal(SIGALRM, on_deadline);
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
  if (interrupt_waiting) on_interrupt(SIGINT);
}
