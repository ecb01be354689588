/* Turns pairs of floats by angles whose cosines and sines are given. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_ROTATION_H
#define WEFT_BACKENDS_CPU_KERNELS_ROTATION_H

#include "backends/cpu/kernels/copy.h"

enum {
  ROTATION_RE,
  ROTATION_COSINES,
  ROTATION_IM,
  ROTATION_SINES,
  ROTATION_IM_COSINES, /* Models may hold the angles once for each half. */
  ROTATION_IM_SINES,
  ROTATED_RE, /* re * cosines - im * sines */
  ROTATED_IM, /* re * im_sines + im * im_cosines */
  ROTATION_OPERANDS
};

struct rotation_kernels {
  /* Each operand's columns are consecutive. */
  void (*rotate)(const raw_plane operands[ROTATION_OPERANDS], int64_t rows, int64_t columns);
};

#endif
