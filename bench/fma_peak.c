/* Prints the float32 GFLOP/s that one core reaches on multiply-adds that touch no memory. */
#include <stdio.h>

#include "timing.h"

/* Enough independent sums to hide the instruction's latency. */
enum { CHAINS = 12, ITERATIONS = 2000000, TRIALS = 30 };

/* Defines a function that runs the chains on one vector type, and gives the FLOPs done. */
#define DEFINE_BURST(name, vector, multiply_add)                                       \
  static double name(void) {                                                           \
    static volatile float seed = 0.5f;                                                 \
    vector half = (vector){0} + seed, sums[CHAINS];                                    \
    for (int k = 0; k < CHAINS; k++) sums[k] = half * (float)k;                        \
    for (int i = 0; i < ITERATIONS; i++) {                                             \
      _Pragma("GCC unroll 12") for (int k = 0; k < CHAINS; k++) {                      \
        sums[k] = multiply_add(half, half, sums[k]);                                   \
      }                                                                                \
    }                                                                                  \
    for (int k = 1; k < CHAINS; k++) sums[0] += sums[k];                               \
    static volatile vector result;                                                     \
    result = sums[0];                                                                  \
    (void)result;                                                                      \
    return 2.0 * ITERATIONS * CHAINS * (double)sizeof(vector) / (double)sizeof(float); \
  }

typedef double burst_function(void);

#if defined(__x86_64__)
#include <immintrin.h>

// clang-format off
__attribute__((target("avx2,fma"))) DEFINE_BURST(burst_avx2, __m256, _mm256_fmadd_ps)
__attribute__((target("avx512f"))) DEFINE_BURST(burst_avx512, __m512, _mm512_fmadd_ps)

static burst_function *widest_burst(void) {
  if (__builtin_cpu_supports("avx512f")) return burst_avx512;
  return __builtin_cpu_supports("fma") ? burst_avx2 : NULL;
}
// clang-format on
#elif defined(__aarch64__)
#include <arm_neon.h>

#define NEON_MULTIPLY_ADD(a, b, sum) vfmaq_f32(sum, a, b)
DEFINE_BURST(burst_neon, float32x4_t, NEON_MULTIPLY_ADD)

static burst_function *widest_burst(void) {
  return burst_neon;
}
#else
static burst_function *widest_burst(void) {
  return NULL;
}
#endif

int main(void) {
  burst_function *burst = widest_burst();
  double best = 0; /* stays 0 on a CPU with no known multiply-add */
  for (int trial = 0; burst && trial < TRIALS; trial++) {
    double start = now();
    double flops = burst();
    double rate = flops / (now() - start);
    if (rate > best) best = rate;
  }
  printf("%.1f\n", best * 1e-9);
  return 0;
}
