/* cmocka, and assertions on the engine's statuses. */
#ifndef WEFT_TESTS_SUPPORT_TESTING_H
#define WEFT_TESTS_SUPPORT_TESTING_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/sanitizer.h"
#include "weftnn/core.h"

#define assert_ok(call)                                                     \
  do {                                                                      \
    if ((call) != WEFT_OK) fail_msg("%s: %s", #call, weft_error_message()); \
  } while (0)

/* `call` returns `status`, with a message that contains `part`. */
#define assert_fails(call, status, part)                         \
  do {                                                           \
    assert_int_equal((call), (status));                          \
    if (!strstr(weft_error_message(), (part)))                   \
      fail_msg("'%s' lacks '%s'", weft_error_message(), (part)); \
  } while (0)

/* For a test that forks beside other threads. The child can inherit a lock of AddressSanitizer's
 * allocator from one of them and wait for ever, and ThreadSanitizer lets it start no thread. */
static inline void skip_unless_fork_is_safe(void) {
#if WATCHED_HEAP || defined(__SANITIZE_THREAD__) || defined(_WIN32)
  skip();
#endif
}

#endif
