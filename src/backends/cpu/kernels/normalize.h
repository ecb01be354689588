/* Softmax and normalisation. `out` may be `x`. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_NORMALIZE_H
#define WEFT_BACKENDS_CPU_KERNELS_NORMALIZE_H

#include <stdbool.h>
#include <stdint.h>

enum { SOFTMAX_STRIP = 256 };

typedef struct {
  const float *scale, *bias; /* each optional, and as long as a row */
  float epsilon;
  bool centres; /* subtracts the mean */
} row_normalization;

struct normalize_kernels {
  void (*softmax_rows)(const float *x, float *out, int64_t rows, int64_t count);
  void (*log_softmax_rows)(const float *x, float *out, int64_t rows, int64_t count);
  /* Down at most SOFTMAX_STRIP columns. */
  void (*softmax_columns)(const float *x, float *out, int64_t rows, int64_t stride, int64_t width);
  void (*normalize_rows)(const float *x, float *out, int64_t rows, int64_t count,
                         const row_normalization *how);
  /* out = (x - means) * factors * scale + bias */
  void (*standardize)(const float *x, float *out, int64_t count, const float *means,
                      const float *factors, float scale, float bias);
};

#endif
