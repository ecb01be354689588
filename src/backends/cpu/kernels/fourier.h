/* The parts of a fast Fourier transform. They work on a bundle, which has a signal in each lane:
 * its items are a vector of real parts and then one of imaginary parts. Those that take `is_single`
 * also work on one signal, whose items are two floats. So are those of a table, unless it is a
 * bundle. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_FOURIER_H
#define WEFT_BACKENDS_CPU_KERNELS_FOURIER_H

#include <stdbool.h>
#include <stdint.h>

enum { FOURIER_MOST_RADIX = 47 };

/* Item i's parts are multiplied by `first[i * step]` and by the float `apart` after it. */
typedef struct {
  const float *first;
  int64_t step, apart;
} part_weights;

struct fourier_kernels {
  /* One pass of Stockham's algorithm. `radix` is 2, 4 or odd, and `done` is the product of those of
   * the passes before. Root k is exp(-2 pi i k / length). */
  void (*pass)(float *to, const float *from, int64_t length, int64_t done, int radix,
               const float *roots);
  void (*weigh)(float *x, int64_t count, part_weights weights, bool is_single);
  /* Item i is item `i * step` of `from` times factor i. With a step of 1, `to` may be `from`. */
  void (*multiply)(float *to, const float *from, int64_t step, const float *factors, int64_t count,
                   bool is_single);
  void (*multiply_bundles)(float *x, const float *factors, int64_t count);
  /* The spectrum of 2 * `half` real numbers, from that of their pairs taken as complex numbers. It
   * gives items 0 to `half`, and all if `is_whole`. It needs roots 0 to half / 2 of 2 * `half`. */
  void (*untangle)(float *to, const float *from, int64_t half, const float *roots, bool is_whole,
                   bool is_single);
  /* Between a bundle and `width` neighbouring columns of a complex matrix of `count` rows, which
   * are `pitch` items apart. */
  void (*load_columns)(float *bundle, const float *matrix, int64_t pitch, int64_t count,
                       int64_t width);
  void (*store_columns)(const float *bundle, float *matrix, int64_t pitch, int64_t count,
                        int64_t width);
};

#endif
