/* The POSIX calls of the tests that MinGW lacks. A build for Windows puts this before each test. */
#ifndef WEFT_TESTS_WINDOWS_POSIX_CALLS_H
#define WEFT_TESTS_WINDOWS_POSIX_CALLS_H

#include <io.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static inline char *mkdtemp(char *pattern) {
  return _mktemp(pattern) && mkdir(pattern) == 0 ? pattern : NULL;
}

static inline int setenv(const char *name, const char *value, int overwrite) {
  return overwrite || !getenv(name) ? _putenv_s(name, value) : 0;
}

static inline int unsetenv(const char *name) {
  return _putenv_s(name, "");
}

#endif
