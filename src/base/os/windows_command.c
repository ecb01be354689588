/* base/os/command.h on Windows. */
#include <fcntl.h>
#include <io.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

/* This needs windows.h first. */
#include <psapi.h>

#include "base/os/command.h"

/* The C library's own splitting of the command line, which also expands wildcards. */
int __wgetmainargs(int *count, wchar_t ***arguments, wchar_t ***environment, int expand,
                   int *start_up);

static UINT code_page_before;

static void restore_code_page(void) {
  fflush(NULL);
  SetConsoleOutputCP(code_page_before);
}

static char *in_utf8(const wchar_t *text) {
  const int size = WideCharToMultiByte(CP_UTF8, 0, text, -1, NULL, 0, NULL, NULL);
  char *bytes = malloc(size);
  if (!bytes) exit(EXIT_FAILURE);
  WideCharToMultiByte(CP_UTF8, 0, text, -1, bytes, size, NULL, NULL);
  return bytes;
}

void os_command_start(int *argc, char ***argv) {
  wchar_t **arguments, **environment;
  int start_up = 0;
  if (__wgetmainargs(argc, &arguments, &environment, true, &start_up) != 0) exit(EXIT_FAILURE);
  *argv = calloc(*argc + 1, sizeof **argv);
  if (!*argv) exit(EXIT_FAILURE);
  for (int i = 0; i < *argc; i++) (*argv)[i] = in_utf8(arguments[i]);

  _setmode(_fileno(stdout), _O_BINARY);
  _setmode(_fileno(stderr), _O_BINARY);
  code_page_before = GetConsoleOutputCP();
  if (SetConsoleOutputCP(CP_UTF8)) atexit(restore_code_page);
}

bool os_errors_go_to_terminal(void) {
  HANDLE errors = GetStdHandle(STD_ERROR_HANDLE);
  DWORD mode;
  return GetConsoleMode(errors, &mode) &&
         SetConsoleMode(errors, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}

double os_peak_resident_bytes(void) {
  PROCESS_MEMORY_COUNTERS counters = {0};
  K32GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters);
  return (double)counters.PeakWorkingSetSize;
}

static void (*interrupt_handler)(void), (*deadline_handler)(void);

static BOOL WINAPI on_console_event(DWORD event) {
  if (event == CTRL_C_EVENT) interrupt_handler();
  return event == CTRL_C_EVENT;
}

void os_on_interrupt(void (*handler)(void)) {
  interrupt_handler = handler;
  SetConsoleCtrlHandler(on_console_event, TRUE);
}

static void CALLBACK on_timer(void *context, BOOLEAN fired) {
  (void)context, (void)fired;
  deadline_handler();
}

void os_on_deadline(double seconds, void (*handler)(void)) {
  static HANDLE timer;
  if (timer) DeleteTimerQueueTimer(NULL, timer, INVALID_HANDLE_VALUE);
  timer = NULL;
  deadline_handler = handler;
  const DWORD milliseconds = (DWORD)fmin(ceil(seconds * 1e3), INFINITE - 1);
  if (seconds > 0) CreateTimerQueueTimer(&timer, NULL, on_timer, NULL, milliseconds, 0, 0);
}

void os_say(const char *message) {
  DWORD written;
  WriteFile(GetStdHandle(STD_ERROR_HANDLE), message, (DWORD)strlen(message), &written, NULL);
}

void os_die_of_interrupt(void) {
  SetConsoleOutputCP(code_page_before);
  ExitProcess(STATUS_CONTROL_C_EXIT);
}
