/* Interpolation along one axis. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_RESIZE_H
#define WEFT_BACKENDS_CPU_KERNELS_RESIZE_H

#include <stdint.h>

typedef struct {
  int64_t offset; /* of a row, in elements */
  float weight;
} weighted_row;

struct resize_kernels {
  /* Makes `count` rows of `width` floats. Row i is the sum of `taps` from starts[i] up to
   * starts[i + 1], of which there is at least one. */
  void (*interpolate)(const float *x, float *out, int64_t count, int64_t width,
                      const weighted_row *taps, const int64_t *starts);
  /* One such row from bytes, which are unsigned once `flip` is XORed in. */
  void (*blend_bytes)(const uint8_t *x, float *out, int64_t width, const weighted_row *taps,
                      int64_t tap_count, uint8_t flip);
  /* And back: rounded to even, and clamped. */
  void (*round_bytes)(const float *x, uint8_t *out, int64_t count, uint8_t flip);
};

#endif
