/* The kernels of one instruction set. Each table has a header that states its kernels' contracts
 * and a source file that is compiled once for each set. Kernels see memory, never a graph. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_KERNELS_H
#define WEFT_BACKENDS_CPU_KERNELS_KERNELS_H

/* clang-format off */
#define KERNEL_TABLES(X) \
  X(attention) \
  X(bytes) \
  X(compressed) \
  X(copy) \
  X(depthwise) \
  X(dots) \
  X(elimination) \
  X(combine) \
  X(fourier) \
  X(float64) \
  X(gemm) \
  X(halves) \
  X(integer) \
  X(int8_depthwise) \
  X(int8_gemm) \
  X(int8_guard) \
  X(int8_winograd) \
  X(linear_attention) \
  X(map) \
  X(normalize) \
  X(planes) \
  X(quantize) \
  X(rank) \
  X(resize) \
  X(rotation) \
  X(sampling) \
  X(score_block) \
  X(toom) \
  X(trees) \
  X(typed_combine) \
  X(typed_gemm) \
  X(winograd)
/* clang-format on */

typedef struct {
  const char *isa;
  int lanes; /* floats in a vector */
#define TABLE_FIELD(table) const struct table##_kernels *table;
  KERNEL_TABLES(TABLE_FIELD)
#undef TABLE_FIELD
} cpu_kernels;

extern const cpu_kernels cpu_kernels_portable, cpu_kernels_avx2, cpu_kernels_avx512,
    cpu_kernels_neon;

/* A build with one instruction set asks that one's table which kernels there are. */
#if defined(ONLY_KERNELS)
#define cpu_kernels_portable ONLY_KERNELS
#endif

#endif
