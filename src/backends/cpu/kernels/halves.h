/* Holding float32 weights in 16 bits, where that loses nothing. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_HALVES_H
#define WEFT_BACKENDS_CPU_KERNELS_HALVES_H

#include <stdbool.h>
#include <stdint.h>

typedef enum { NO_HALF, HALF_FLOAT16, HALF_BFLOAT16 } half_format;

/* `floats` may be unaligned. */
typedef struct halves_kernels {
  /* Whether the format holds each float bit for bit. It stops at the first that it does not. */
  bool (*fit)(const void *floats, int64_t count, half_format format);
  /* Stores floats in one format that they fit. */
  void (*narrow)(const void *floats, int64_t count, half_format format, uint16_t *halves);
  /* And back, for a vector of them or more. */
  void (*widen)(const void *halves, int64_t count, half_format format, float *floats);
} halves_kernels;

#endif
