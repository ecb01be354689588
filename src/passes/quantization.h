/* Which narrow weights stay as they are stored. The target decides. */
#ifndef WEFT_PASSES_QUANTIZATION_H
#define WEFT_PASSES_QUANTIZATION_H

#include "passes/rewrite.h"

/* The cast or dequantizeLinear of constants that makes the weights of a matmul or conv2d, through
 * views only. NULL for any other node. */
const node *weight_conversion_of(const node *product);

/* Whether there is one, and the target keeps it. */
bool target_keeps_weights(graph *g, const node *product);

/* Whether `v` is bytes that are dequantised with one scale, and then at most a few views. */
bool is_view_of_dequantized_bytes(const value *v);

/* For after the last pass that moves views, which would undo these. */
extern const rule byte_view_rules[];

/* Folds every cast and dequantizeLinear of constants but those that the target keeps. Gives whether
 * there was any. */
bool convert_weights(graph *g);

#endif
