/* Composite operators in terms of plainer operators: what they mean, and how formats that
 * lack them write them. */
#ifndef WEFT_GRAPH_DECOMPOSE_H
#define WEFT_GRAPH_DECOMPOSE_H

#include "graph/compose.h"

value *decompose_silu(graph *g, value *x);
value *decompose_gelu_tanh(graph *g, value *x);

/* geluTanh(x) = x / 2 * (1 + tanh(GELU_TANH_SLOPE * (x + GELU_TANH_CUBIC * x^3))) */
#define GELU_TANH_SLOPE 0.7978845608028654 /* sqrt(2 / pi) */
#define GELU_TANH_CUBIC 0.044715

/* `scale` and `bias` may be NULL. */
value *decompose_rms_normalization(graph *g, value *x, value *scale, value *bias,
                                   const layer_norm_options *options);

/* Here and below, `inputs` has all of the operator's operands, NULL where absent. */
value *decompose_batch_normalization(graph *g, value_list inputs,
                                     const batch_norm_options *options);

/* layerNormalization over the spatial axes, then mul and add. */
value *decompose_instance_normalization(graph *g, value_list inputs,
                                        const instance_norm_options *options);

value *decompose_attention(graph *g, value_list inputs, const attention_options *options);

/* Its softmax, with the rows that the options make 0. */
value *decompose_attention_weights(graph *g, value *scores, const attention_options *options);

/* Any of the above, from a node's parts. NULL if `op` is no composite. */
value *decompose(graph *g, op_id op, value_list inputs, const void *options);

/* lstmCell or gruCell as a layer of one step. Gives no values after a failure. */
value_list decompose_cell(graph *g, op_id op, value_list inputs, const recurrent_options *options);

#endif
