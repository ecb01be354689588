#include "base/processor.h"

#include "base/os/os.h"
#include "base/system.h"

#if defined(__x86_64__)
#include <cpuid.h>

static void find_features(processor *p) {
  p->avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  p->avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
              __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  p->avx512_vnni = __builtin_cpu_supports("avx512vnni");
  p->fetches_many_pages = __builtin_cpu_is("intel");

  /* Not every compiler knows AVX-VNNI by name. */
  enum { FEATURE_LEAF = 7, AVX_VNNI_BIT = 4 };
  unsigned eax = 0, other;
  __get_cpuid_count(FEATURE_LEAF, 1, &eax, &other, &other, &other);
  p->avx_vnni = p->avx2 && (eax >> AVX_VNNI_BIT & 1);
}

#else

static void find_features(processor *p) {
  p->neon_dot = os_has_neon_dot();
}

#endif

/* Virtual machines report caches of no size, or of sizes that no core has. */
static int64_t cache_bytes(int level, int64_t least, int64_t most, int64_t modest) {
  const int64_t bytes = os_data_cache_bytes(level);
  return bytes >= least && bytes <= most ? bytes : modest;
}

static processor found;

static void find_processor(void) {
  find_features(&found);
  found.l1_bytes = cache_bytes(1, 16 << 10, 256 << 10, 32 << 10);
  found.l2_bytes = cache_bytes(2, 256 << 10, 32 << 20, 512 << 10);
}

const processor *processor_get(void) {
  static once filled = ONCE_INIT;
  once_run(&filled, find_processor);
  return &found;
}
