/* quantizeLinear and dequantizeLinear, with a scale and a zero point for each element. Counts are
 * multiples of ELEMENT_RUN. Tables are by size (1, 2 and 4 bytes), then unsigned or signed. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_QUANTIZE_H
#define WEFT_BACKENDS_CPU_KERNELS_QUANTIZE_H

#include "backends/cpu/kernels/integer.h"

typedef void quantize_kernel(void *out, const float *x, const float *scales, const void *zeros,
                             int64_t count, float low, float high);
typedef void dequantize_kernel(float *out, const void *x, const float *scales, const void *zeros,
                               int64_t count);

struct quantize_kernels {
  quantize_kernel *quantize[2][2];
  dequantize_kernel *dequantize[3][2];
  /* Between bytes and pairs of 4-bit elements, for any number of pairs. `sign` is 8 or 0. */
  void (*unpack_nibbles)(uint8_t *out, const uint8_t *pairs, int64_t count, int sign);
  void (*pack_nibbles)(uint8_t *pairs, const uint8_t *x, int64_t count);
};

#endif
