/* base/os/command.h on POSIX systems. */
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/os/command.h"

void os_command_start(int *argc, char ***argv) {
  (void)argc, (void)argv;
}

bool os_errors_go_to_terminal(void) {
  return isatty(STDERR_FILENO);
}

double os_peak_resident_bytes(void) {
#if defined(__APPLE__)
  struct rusage usage;
  return getrusage(RUSAGE_SELF, &usage) == 0 ? (double)usage.ru_maxrss : 0;
#else /* On Linux, getrusage's peak includes that of the parent before exec. */
  static const char KEY[] = "VmHWM:";
  FILE *status = fopen("/proc/self/status", "r");
  if (!status) return 0;
  char line[256];
  double kib = 0;
  while (fgets(line, sizeof line, status)) {
    if (strncmp(line, KEY, strlen(KEY)) == 0) kib = strtod(line + strlen(KEY), NULL);
  }
  fclose(status);
  return kib * 1024;
#endif
}

static void (*interrupt_handler)(void), (*deadline_handler)(void);

static void on_signal(int number) {
  number == SIGINT ? interrupt_handler() : deadline_handler();
}

static void catch_signal(int number) {
  sigaction(number, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
}

void os_on_interrupt(void (*handler)(void)) {
  interrupt_handler = handler;
  catch_signal(SIGINT);
}

void os_on_deadline(double seconds, void (*handler)(void)) {
  deadline_handler = handler;
  if (seconds > 0) catch_signal(SIGALRM);
  long long microseconds = (long long)ceil(seconds * 1e6);
  struct itimerval timer = {.it_value = {microseconds / 1000000, microseconds % 1000000}};
  setitimer(ITIMER_REAL, &timer, NULL);
}

void os_say(const char *message) {
  (void)!write(STDERR_FILENO, message, strlen(message));
}

void os_die_of_interrupt(void) {
  signal(SIGINT, SIG_DFL);
  raise(SIGINT);
}
