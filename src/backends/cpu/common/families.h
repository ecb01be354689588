/* The families of CPU steps. Each is offered a node in turn, as device_ops' `lower` is. */
#ifndef WEFT_BACKENDS_CPU_COMMON_FAMILIES_H
#define WEFT_BACKENDS_CPU_COMMON_FAMILIES_H

#include "backends/lowering.h"

typedef bool cpu_lower_function(lowering *l, const node *n);

cpu_lower_function cpu_lower_elementwise;
cpu_lower_function cpu_lower_attention;
cpu_lower_function cpu_lower_quantized_attention; /* before cpu_lower_product */
cpu_lower_function cpu_lower_linear_attention;
cpu_lower_function cpu_lower_experts;
cpu_lower_function cpu_lower_recurrent;

cpu_lower_function cpu_lower_arg;
cpu_lower_function cpu_lower_check;
cpu_lower_function cpu_lower_col2im;
cpu_lower_function cpu_lower_dimensions;
cpu_lower_function cpu_lower_elimination;
cpu_lower_function cpu_lower_fourier;
cpu_lower_function cpu_lower_gather;
cpu_lower_function cpu_lower_scatter;
cpu_lower_function cpu_lower_int8_matmul;
cpu_lower_function cpu_lower_lookup;
cpu_lower_function cpu_lower_movement;
cpu_lower_function cpu_lower_normalization;
cpu_lower_function cpu_lower_planar; /* before cpu_lower_pooling */
cpu_lower_function cpu_lower_pooling;
cpu_lower_function cpu_lower_pool_indices;
cpu_lower_function cpu_lower_quantization;
cpu_lower_function cpu_lower_random;
cpu_lower_function cpu_lower_reduction;
cpu_lower_function cpu_lower_resize;
cpu_lower_function cpu_lower_grid_sample;
cpu_lower_function cpu_lower_regions;
cpu_lower_function cpu_lower_scan;
cpu_lower_function cpu_lower_trees;
cpu_lower_function cpu_lower_typed_matmul;
cpu_lower_function cpu_lower_slide_cache;
cpu_lower_function cpu_lower_top_k;
cpu_lower_function cpu_lower_unique;
cpu_lower_function cpu_lower_non_zero;
cpu_lower_function cpu_lower_suppression;

/* These take nodes that other families also would, so they come first. */
cpu_lower_function cpu_lower_product;
cpu_lower_function cpu_lower_byte_table;
cpu_lower_function cpu_lower_rotation;
cpu_lower_function cpu_lower_quantized_sum;
cpu_lower_function cpu_lower_quantized_mean;
cpu_lower_function cpu_lower_quantized_comparison;
cpu_lower_function cpu_lower_typed_chain;
cpu_lower_function cpu_lower_float64_rows;
cpu_lower_function cpu_lower_log_softmax;
cpu_lower_function cpu_lower_dynamic_range;

#endif
