/* Kernels that move elements. Nothing has to be aligned. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_COPY_H
#define WEFT_BACKENDS_CPU_KERNELS_COPY_H

#include <stdint.h>

/* A matrix whose strides count elements, and may be 0 or negative. */
typedef struct {
  char *data;
  int64_t row_stride, column_stride;
} raw_plane;

struct copy_kernels {
  /* Elements have 1, 2, 4 or 8 bytes. */
  void (*block)(const raw_plane *to, const raw_plane *from, int64_t rows, int64_t columns,
                int size);
  /* Items of `bytes` each, which are consecutive on one side and at `offsets` on the other. */
  void (*gather)(char *to, const char *from, const int64_t *offsets, int64_t count, int64_t bytes);
  void (*scatter)(char *to, const char *from, const int64_t *offsets, int64_t count, int64_t bytes);
};

#endif
