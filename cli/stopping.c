#include "stopping.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/os/command.h"

static atomic_bool held, interrupt_waiting;
static char deadline_message[96];

static void on_interrupt(void) {
  if (held && !interrupt_waiting) {
    interrupt_waiting = true;
    os_say("\nweftnn: finishing the output; press Ctrl-C again to stop now\n");
    return;
  }
  os_say("\nweftnn: interrupted\n");
  os_die_of_interrupt();
}

static void on_deadline(void) {
  os_say(deadline_message);
  _Exit(EXIT_FAILURE);
}

void stop_on_interrupt(void) {
  os_on_interrupt(on_interrupt);
}

void stop_after(double seconds) {
  if (seconds > 0) {
    snprintf(deadline_message, sizeof deadline_message,
             "weftnn: timed out: no result within the --timeout of %g s\n", seconds);
  }
  os_on_deadline(seconds, on_deadline);
}

void stop_hold(void) {
  held = true;
}

void stop_allow(void) {
  held = false;
  if (interrupt_waiting) on_interrupt();
}
