/* The CPU that the emulated kernels make. WEFT_TEST_VNNI says whether it has VNNI. */
#include "base/processor.h"

#include <stdlib.h>

bool processor_has_avx2(void) {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

bool processor_has_avx512(void) {
  return processor_has_avx2();
}

bool processor_has_byte_dot_product(int vector_bytes) {
  (void)vector_bytes;
  return getenv("WEFT_TEST_VNNI") != NULL;
}
