/* The methods for a product of bytes by constant bytes, and the choice among them. */
#ifndef WEFT_BACKENDS_CPU_PRODUCT_INT8_METHODS_H
#define WEFT_BACKENDS_CPU_PRODUCT_INT8_METHODS_H

#include "backends/cpu/elementwise/table.h"
#include "backends/cpu/product/epilogue.h"
#include "backends/cpu/product/int8/match.h"

/* What becomes of a product's floats, after its chain: each part is optional, but needs the first.
 */
typedef struct {
  bool quantizes;
  affine quantization;
  const value *addend; /* other bytes, which `sum` adds as its second operand */
  byte_sum sum;
  bool looks_up;
  byte_function function;
} byte_tail;

/* Adds the step, which writes `result`. */
void int8_lower(lowering *l, const int8_product *p, product_tail tail, const byte_tail *bytes,
                const value *result);

#endif
