/* Rewrites of a whole graph. Each takes time linear in its size. */
#ifndef WEFT_PASSES_PASSES_H
#define WEFT_PASSES_PASSES_H

#include "graph/target.h"

/* Brings a graph into the form that a device takes, without changing its results:
 *
 * - Constants are folded, equal nodes merged and dead ones dropped; `uses` are counted. A
 *   transpose, reshape, slice or expand of a large constant stays, since back ends read through it.
 * - gemm, batchNormalization, instanceNormalization, resample2d, lstmCell, gruCell, split and
 *   identity are gone. A convolution takes in zero padding and constant scales before it, and batch
 *   normalisation, constant scales and shifts after it. A linear layer is matmul, then add.
 * - layerNormalization, rmsNormalization, attention, hardSwish and the activations whose rows hold
 *   a formula are recognised from their parts.
 * - A global pool is a reduction. The axes of reductions and normalisations are sorted, but need
 *   not be the last.
 * - Products compute only the rows that a later slice or gather reads (narrow.h).
 *
 * The rest is up to the target:
 *
 * - If it is channels-last, so are the convolutions (with "ohwi" filters) and pools of two and
 *   three dimensions, but for those that it keeps channels-first. The transposes that this needs
 *   have sunk through their consumers and cancelled.
 * - A cast or dequantizeLinear of constants is folded, unless it makes weights that the target
 *   keeps.
 * - If its subnormal numbers are slow, channels of such weights are scaled out of that range.
 * - Arithmetic on float16 and bfloat16, unless they are native, is done in float32 between casts.
 *
 * Loops carry only what changes (loops.h). Otherwise nested graphs are left alone; each is
 * optimised when it is compiled. */
weft_status passes_optimize(graph *g, const graph_target *target);

/* The part of the above that suits a model which is written out again: folding, merging and
 * recognising composites. Layouts, types and quantised weights stay as they are. */
weft_status passes_simplify(graph *g);

/* The part that comes before a loop's body is split: it finds composites while their parts are
 * together. A failure is kept in the graph. */
void passes_prepare_body(graph *g);

/* The fold_function for importers: it evaluates nodes with small constant results, and carries
 * symbolic elements through integer arithmetic and data movement. */
fold_function passes_fold_small;

#endif
