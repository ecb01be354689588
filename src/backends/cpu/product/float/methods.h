/* The methods for float32 weights. Each adds the step for a node of its operator. */
#ifndef WEFT_BACKENDS_CPU_PRODUCT_FLOAT_METHODS_H
#define WEFT_BACKENDS_CPU_PRODUCT_FLOAT_METHODS_H

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/product/epilogue.h"

void matmul_lower(lowering *l, const node *n, product_tail tail);
void conv_lower(lowering *l, const node *n, product_tail tail);
void conv_transpose_lower(lowering *l, const node *n, product_tail tail);

/* These give false for a convolution that is not of their kind. */
bool depthwise_lower(lowering *l, const node *n, product_tail tail);
bool dots_lower(lowering *l, const node *n, product_tail tail);
bool few_outputs_lower(lowering *l, const node *n, product_tail tail);
bool toom_lower(lowering *l, const node *n, product_tail tail);
bool winograd_lower(lowering *l, const node *n, product_tail tail);

/* In multiplications of vectors for each pixel; INT64_MAX if few_outputs_lower would decline. */
int64_t few_outputs_cost(const node *n, const cpu_kernels *kernels);

#endif
