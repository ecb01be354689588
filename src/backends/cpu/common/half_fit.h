/* Finding out whether a float32 constant can be held in 16 bits. */
#ifndef WEFT_BACKENDS_CPU_COMMON_HALF_FIT_H
#define WEFT_BACKENDS_CPU_COMMON_HALF_FIT_H

#include "backends/cpu/kernels/halves.h"
#include "backends/lowering.h"

/* Dense rows of a constant, counted in elements. They do not overlap. */
typedef struct {
  const value *constant;
  int64_t offset, count, length, stride;
} constant_rows;

/* The format that holds every element exactly, if there is one. What this reads of a
 * mapped file does not stay in memory. */
half_format half_format_of(const lowering *l, const constant_rows *rows);

#endif
