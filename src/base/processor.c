#include "base/processor.h"

#if defined(__x86_64__)
#include <cpuid.h>
#include <stdatomic.h>

bool processor_has_avx2(void) {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

bool processor_has_avx512(void) {
  return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
}

/* Not every compiler knows this one by name. The answer is kept, as a virtual machine traps cpuid.
 */
static bool has_avx_vnni(void) {
  enum { FEATURE_LEAF = 7, AVX_VNNI_BIT = 4, UNKNOWN = -1 };
  static atomic_int answer = UNKNOWN;
  if (answer == UNKNOWN) {
    unsigned eax = 0, other;
    __get_cpuid_count(FEATURE_LEAF, 1, &eax, &other, &other, &other);
    answer = (int)(eax >> AVX_VNNI_BIT & 1);
  }
  return answer;
}

bool processor_has_byte_dot_product(int vector_bytes) {
  return vector_bytes == 64 ? __builtin_cpu_supports("avx512vnni") : has_avx_vnni();
}

#elif defined(__aarch64__)
#include <sys/auxv.h>

bool processor_has_byte_dot_product(int vector_bytes) {
  return vector_bytes == 16 && (getauxval(AT_HWCAP) & HWCAP_ASIMDDP);
}

#endif
