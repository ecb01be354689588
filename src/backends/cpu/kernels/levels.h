/* How bytes stand for real numbers, and the arguments of kernels that convert between the two. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_LEVELS_H
#define WEFT_BACKENDS_CPU_KERNELS_LEVELS_H

#include <stdbool.h>
#include <stdint.h>

/* An element q stands for (q - zero) * scale. */
typedef struct {
  float scale;
  int32_t zero;
  uint8_t flip;
} affine;

/* The kernels take scales that are positive, and far from overflow and underflow. */
static inline bool is_plain_scale(double scale) {
  return scale > 0x1p-50 && scale < 0x1p50;
}

/* Rows whose strides are in elements. Whole vectors of sums may be read. */
typedef struct {
  const void *from;
  void *to;
  int64_t rows, columns, from_stride, to_stride;
} row_transfer;

/* Sums become clamp(sum * scales * factor + bias), with a scale and a bias for each column, in
 * whole vectors. */
typedef struct {
  bool real_sums; /* they are floats, not int32 */
  const float *scales, *bias;
  float factor, low, high;
  /* Bytes are made exactly as quantizeLinear would from those floats. Otherwise the scales are
   * divided by the result's beforehand, which is faster and rounds only once. */
  bool rounds_twice;
} rescaling;

/* quantize(clamp(dequantize(a) + dequantize(b))), rounded as those would be one by one. */
typedef struct {
  affine a, b, result;
  float low, high;
} byte_sum;

enum { BYTE_VALUES = 256 };

#endif
