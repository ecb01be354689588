/* Bringing a graph within WebNN, as far as that is possible. */
#ifndef WEFT_FORMATS_TRANSLATION_WEBNN_H
#define WEFT_FORMATS_TRANSLATION_WEBNN_H

#include "formats/translation/rules.h"

enum { WEBNN_MAX_RANK = 8 };

/* Takes extensions apart. What it gives, it would leave alone. */
fold_function webnn_translate;

/* The WebNN type that stands for `type` in a file. */
data_type webnn_shown_type(data_type type);

/* Why WebNN cannot express this, such as "the operator topK"; or NULL. With `sizes_are_known`,
 * dynamic sizes count as numbers. */
const char *webnn_node_objection(graph *g, const node *n, bool sizes_are_known);
const char *webnn_value_objection(graph *g, const value *v);

/* ---- The rules, by file ---- */

fold_function translate_hyperbolic, translate_inverse_trigonometric, translate_integer_remainder,
    translate_real_remainder, translate_bitwise, translate_shift, translate_range, translate_dims;
fold_function translate_conv3d, translate_conv_transpose3d, translate_pool3d,
    translate_conv_integer_to_reals, translate_matmul_integer_to_reals;

#endif
