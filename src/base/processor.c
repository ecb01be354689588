#include "base/processor.h"

#include "base/os/os.h"
#include "base/system.h"

#if defined(__x86_64__)
#include <cpuid.h>

typedef struct {
  unsigned a, b, c, d;
} answer;

/* All zeros for a leaf that the CPU lacks. Zig has no __builtin_cpu_supports for macOS. */
static answer ask_cpu(unsigned leaf, unsigned part) {
  answer x = {0};
  __get_cpuid_count(leaf, part, &x.a, &x.b, &x.c, &x.d);
  return x;
}

static bool has_all(unsigned bits, unsigned wanted) {
  return (bits & wanted) == wanted;
}

static void find_features(processor *p) {
  enum { FEATURE_LEAF = 7, AVX_VNNI_BIT = 4, AVX_REGISTERS = 0x06, AVX512_REGISTERS = 0xe6 };
  const answer basic = ask_cpu(1, 0), more = ask_cpu(FEATURE_LEAF, 0);
  p->fetches_many_pages = ask_cpu(0, 0).b == signature_INTEL_ebx;
  /* The kernels for AVX2 and for AVX-512 are both compiled with FMA and F16C. */
  if (!has_all(basic.c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C)) return;
  unsigned saved, high; /* the registers that the operating system saves */
  __asm__ volatile("xgetbv" : "=a"(saved), "=d"(high) : "c"(0));
  p->avx2 = has_all(saved, AVX_REGISTERS) && has_all(more.b, bit_AVX2);
  p->avx512 = p->avx2 && has_all(saved, AVX512_REGISTERS) &&
              has_all(more.b, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL);
  p->avx512_vnni = p->avx512 && has_all(more.c, bit_AVX512VNNI);
  p->avx_vnni = p->avx2 && (ask_cpu(FEATURE_LEAF, 1).a >> AVX_VNNI_BIT & 1);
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
