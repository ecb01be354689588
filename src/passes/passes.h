/* Rewrites that hold on any device. Each takes time linear in the size of the graph. */
#ifndef WEFT_PASSES_PASSES_H
#define WEFT_PASSES_PASSES_H

#include "graph/graph.h"

/* Brings a graph into the form that back ends take, without changing its results:
 *
 * - Constants are folded, equal nodes merged and dead ones dropped; `uses` are counted. A
 *   transpose, reshape, slice or expand of a large constant stays, since back ends read through it.
 * - gemm, batchNormalization, instanceNormalization, resample2d, lstmCell, gruCell, split and
 *   identity are gone. Batch normalisation and constant scales and shifts next to a convolution are
 *   folded into it. A linear layer is matmul, then add of the bias.
 * - layerNormalization, rmsNormalization, gelu, geluTanh, silu, hardSwish and attention are
 *   recognised from their parts.
 * - conv2d (filter "ohwi"), convTranspose2d (filter "ohwi") and the 2-D pools are channels-last,
 * and the transposes that this needs have sunk through their consumers and cancelled.
 * - Arithmetic on float16 and bfloat16 is done in float32 between casts.
 *
 * Nested graphs are left alone; each is optimised when it is compiled. */
weft_status passes_optimize(graph *g);

/* The fold_function for importers: it evaluates nodes with small constant results, and carries
 * symbolic elements through integer arithmetic and data movement. */
fold_function passes_fold_small;

#endif
