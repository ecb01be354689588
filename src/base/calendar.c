#include "base/calendar.h"

#include <time.h>
#include <unistd.h>

enum { NANOSECONDS = 1000000000 };

uint64_t calendar_nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  return (uint64_t)now.tv_sec * NANOSECONDS + (uint64_t)now.tv_nsec;
}

void calendar_format(uint64_t nanoseconds, char out_text[CALENDAR_TEXT_SIZE]) {
  const time_t seconds = (time_t)(nanoseconds / NANOSECONDS);
  struct tm parts = {0};
  localtime_r(&seconds, &parts);
  out_text[strftime(out_text, CALENDAR_TEXT_SIZE, "%Y-%m-%d_%H-%M-%S", &parts)] = '\0';
}

int calendar_process_id(void) {
  return (int)getpid();
}
