/* The CPU that the emulated kernels make. WEFT_TEST_VNNI says whether it has VNNI. */
#include "base/processor.h"

#include <stdlib.h>

#include "base/system.h"

static processor emulated = {.fetches_many_pages = true, .l1_bytes = 32 << 10, .l2_bytes = 1 << 20};

static void find_features(void) {
  emulated.avx512 = emulated.avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  emulated.avx512_vnni = emulated.avx_vnni = getenv("WEFT_TEST_VNNI") != NULL;
}

const processor *processor_get(void) {
  static once filled = ONCE_INIT;
  once_run(&filled, find_features);
  return &emulated;
}
