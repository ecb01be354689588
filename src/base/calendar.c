#include "base/calendar.h"

#include "base/os/os.h"

enum { NANOSECONDS = 1000000000 };

uint64_t calendar_nanoseconds(void) {
  return os_calendar_nanoseconds();
}

void calendar_format(uint64_t nanoseconds, char out_text[CALENDAR_TEXT_SIZE]) {
  const time_t seconds = (time_t)(nanoseconds / NANOSECONDS);
  struct tm parts = {0};
  os_local_time(seconds, &parts);
  out_text[strftime(out_text, CALENDAR_TEXT_SIZE, "%Y-%m-%d_%H-%M-%S", &parts)] = '\0';
}

int calendar_process_id(void) {
  return os_process_id();
}
