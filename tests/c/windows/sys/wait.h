/* Lets tests that fork compile for Windows, where skip_unless_fork_is_safe skips them. */
#ifndef WEFT_TESTS_WINDOWS_SYS_WAIT_H
#define WEFT_TESTS_WINDOWS_SYS_WAIT_H

#define fork() (-1)
#define alarm(seconds) ((void)(seconds))

static inline int waitpid(long long child, int *out_status, int options) {
  (void)child, (void)options;
  return *out_status = -1;
}

#endif
