/* Bringing a graph within WebNN, as far as that is possible. */
#ifndef WEFT_FORMATS_LOWERING_WEBNN_H
#define WEFT_FORMATS_LOWERING_WEBNN_H

#include "formats/lowering/rules.h"

/* Takes extensions apart. What it gives, it would leave alone. */
fold_function webnn_lower;

/* WebNN's uint8 stands for bool too. Casts each bool among `inputs` to uint8, in place, unless the
 * operator gives the same either way. Gives whether it cast one. */
bool webnn_adapt_bools(graph *g, op_id op, value_list inputs);

/* The WebNN type that stands for `type` in a file. */
data_type webnn_shown_type(data_type type);

/* Why WebNN cannot express this, such as "the operator topK"; or NULL. With `sizes_are_known`,
 * dynamic sizes count as numbers. */
const char *webnn_node_objection(graph *g, const node *n, bool sizes_are_known);
const char *webnn_value_objection(graph *g, const value *v);

/* ---- The rules, by file ---- */

fold_function lower_hyperbolic, lower_inverse_trigonometric, lower_integer_remainder, lower_bitwise,
    lower_shift, lower_range, lower_dims;
fold_function lower_conv3d, lower_conv_transpose3d, lower_pool3d, lower_conv_integer_to_reals,
    lower_matmul_integer_to_reals;

#endif
