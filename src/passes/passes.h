/* Rewrites that hold on any device. Each takes time linear in the size of the graph. */
#ifndef WEFT_PASSES_PASSES_H
#define WEFT_PASSES_PASSES_H

#include "graph/graph.h"

/* Brings a graph into the form that back ends take, without changing its results:
 *
 * - Constants are folded, equal nodes merged and dead ones dropped; `uses` are counted. A
 *   transpose, reshape, slice or expand of a large constant stays, since back ends read through it.
 * - gemm, batchNormalization, instanceNormalization, resample2d, lstmCell, gruCell, split and
 *   identity are gone. A convolution takes in zero padding and constant scales before it, and batch
 *   normalisation, constant scales and shifts after it. A linear layer is matmul, then add.
 * - layerNormalization, rmsNormalization, attention, hardSwish and the activations whose rows hold
 *   a formula are recognised from their parts.
 * - conv2d and convTranspose2d (both with "ohwi" filters) and the 2-D pools are channels-last, and
 *   the transposes that this needs have sunk through their consumers and cancelled. A global pool
 *   is a reduction. The axes of reductions and normalisations are sorted, but need not be the last.
 * - A cast or dequantizeLinear of weights is folded, unless passes/quantization.h spares it. A 2-D
 *   convInteger is laid out like conv2d.
 * - Arithmetic on float16 and bfloat16 is done in float32 between casts.
 *
 * Nested graphs are left alone; each is optimised when it is compiled. */
weft_status passes_optimize(graph *g);

/* The part of the above that suits a model which is written out again: folding, merging and
 * recognising composites. Layouts, types and quantised weights stay as they are. */
weft_status passes_simplify(graph *g);

/* The fold_function for importers: it evaluates nodes with small constant results, and carries
 * symbolic elements through integer arithmetic and data movement. */
fold_function passes_fold_small;

#endif
