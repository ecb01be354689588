/* For a test program that loads PoCL, which leaks a few bytes of its own when it compiles. */
#ifndef WEFT_TESTS_SUPPORT_DRIVER_LEAKS_H
#define WEFT_TESTS_SUPPORT_DRIVER_LEAKS_H

__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void);

const char *__lsan_default_suppressions(void) {
  return "leak:libpocl\nleak:libLLVM\nleak:libclang-cpp\n";
}

#endif
