/* The products that fused operators build on. */
#ifndef WEFT_FORMATS_ONNX_OPERATORS_PRODUCT_H
#define WEFT_FORMATS_ONNX_OPERATORS_PRODUCT_H

#include "formats/onnx/operators/compose.h"

/* The result of a node with Gemm's inputs and attributes. */
value *onnx_gemm(onnx_node *n);

#endif
