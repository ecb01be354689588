/* The kernels of one instruction set. Each family has a header that states its kernels' contracts
 * and a source file that is compiled once for each set. Kernels see memory, never a graph. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_KERNELS_H
#define WEFT_BACKENDS_CPU_KERNELS_KERNELS_H

/* clang-format off */
#define KERNEL_FAMILIES(X) \
  X(attention) \
  X(bytes) \
  X(compressed) \
  X(copy) \
  X(depthwise) \
  X(fold) \
  X(gemm) \
  X(integer) \
  X(integer_depthwise) \
  X(integer_gemm) \
  X(integer_guard) \
  X(integer_winograd) \
  X(map) \
  X(normalize) \
  X(quantize) \
  X(resize) \
  X(score_block) \
  X(winograd)
/* clang-format on */

typedef struct {
  const char *isa;
  int lanes; /* floats in a vector */
#define FAMILY_FIELD(family) const struct family##_kernels *family;
  KERNEL_FAMILIES(FAMILY_FIELD)
#undef FAMILY_FIELD
} cpu_kernels;

extern const cpu_kernels cpu_kernels_portable, cpu_kernels_avx2, cpu_kernels_avx512,
    cpu_kernels_neon;

#endif
