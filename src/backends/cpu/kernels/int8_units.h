/* The units of four bytes that the depth of an int8 product is cut into. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_INT8_UNITS_H
#define WEFT_BACKENDS_CPU_KERNELS_INT8_UNITS_H

#include <stdbool.h>

#include "base/integer.h"
#include "base/processor.h"

typedef enum {
  UNIT_PAIRS, /* two int16 on each side */
  /* Four input bytes against four int8. The first two forms add products in 16 bits. That is exact
   * only for a panel that has been given a guard (int8_guard.h), or for rows whose large units have
   * been moved out. */
  UNIT_GUARDED_QUADS,
  UNIT_LIMITED_QUADS,
  UNIT_QUADS,
  UNIT_FORMS
} unit_form;

enum { UNIT_BYTES = 4, INT8_MOST_VECTORS = 4, INT8_MOST_COLUMNS = 64 };

#endif
