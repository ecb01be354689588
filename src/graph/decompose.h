/* Composite operators in terms of plainer operators: what they mean, and how formats that lack
 * them write them. */
#ifndef WEFT_GRAPH_DECOMPOSE_H
#define WEFT_GRAPH_DECOMPOSE_H

#include "graph/compose.h"

/* Builds what the row of `op`, a composite, holds. The arguments are an op_decomposition's. */
value *decompose(graph *g, op_id op, value_list inputs, const void *options);

/* For the rows. instanceNormalization becomes layerNormalization, then mul and add. */
op_decomposition decompose_attention, decompose_batch_normalization, decompose_expert_matmul,
    decompose_instance_normalization, decompose_rms_normalization, decompose_write_cache;

/* These are in decompose_windows.c. */
op_decomposition decompose_col2im, decompose_max_pool_indices;

/* These are in decompose_sampling.c, decompose_numerical.c, decompose_running.c and
 * decompose_classical.c. They take only the sizes that strict_obstacle allows. */
op_decomposition decompose_grid_sample, decompose_dft, decompose_cumulative_product,
    decompose_cumulative_log_sum_exp, decompose_determinant, decompose_inverse,
    decompose_tree_ensemble, decompose_lookup;

/* `x` moved up a fixed axis by `distance`, which may be negative, with `fill` in the gap. */
value *decompose_shift(graph *g, value *x, int axis, dim distance, double fill);

/* `x` as float32 if it is a 16-bit float. */
value *decompose_widened(graph *g, value *x);

/* Each element combined with all before it on a fixed axis, or all after it if `direction` is -1.
 * `op` is mul or cumulativeLogSumExp. With `groups`, it may also be add, min or max, and only
 * neighbours of one group combine. Groups are int32 from 0 up, and broadcast to `input`. */
value *decompose_running(graph *g, op_id op, value *input, int axis, int direction, value *groups);

/* Attention's scaled products, capped if the options say so. */
value *decompose_attention_cap(graph *g, value *scores, const attention_options *options);

/* Attention's softmax, with the rows that the options make 0. `sink` may be NULL. */
value *decompose_attention_weights(graph *g, value *scores, value *sink,
                                   const attention_options *options);

/* The operator of a recurrent_activation. Thresholded relu and scaled tanh have none. */
op_id activation_operator(dim kind);

/* Item `slot` of a recurrent layer's activations: its alpha and beta, and its value at `x`. */
alpha_beta_options activation_parameters(const recurrent_options *options, int slot);
value *decompose_activation(graph *g, const recurrent_options *options, int slot, value *x);

/* lstmCell or gruCell as a layer of one step. Gives no values after a failure. */
value_list decompose_cell(graph *g, op_id op, value_list inputs, const recurrent_options *options);

#endif
