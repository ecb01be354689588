/* quantizeLinear and dequantizeLinear, as steps of their own or inside others. */
#ifndef WEFT_BACKENDS_CPU_ELEMENTWISE_QUANTIZE_H
#define WEFT_BACKENDS_CPU_ELEMENTWISE_QUANTIZE_H

#include "backends/cpu/elementwise/typed_map.h"
#include "backends/cpu/kernels/quantize.h"

/* The number of axes along which a scale of `n` serves several elements, but not all. */
int blocked_axes(const node *n);

dequantize_kernel *dequantizer(const typed_run *r, data_type type);

/* `zeros` if it is present, else a zero for each scale. */
tensor zero_points_or_zero(const tensor *zeros, const tensor *scales, data_type type);

#endif
