/* A float matmul by constant weights that stay in 4, 8 or 16 bits. */
#ifndef WEFT_BACKENDS_CPU_PRODUCT_COMPRESSED_STEP_H
#define WEFT_BACKENDS_CPU_PRODUCT_COMPRESSED_STEP_H

#include "backends/cpu/product/compressed/match.h"
#include "backends/cpu/product/epilogue.h"

void compressed_lower(lowering *l, const compressed_matrix *matrix, product_tail tail);

#endif
