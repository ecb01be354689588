/* Rewrites that more than one format needs, and what rules are written with.
 *
 * A rule is a fold_function: it either leaves a node alone or gives values for its outputs. */
#ifndef WEFT_FORMATS_TRANSLATION_RULES_H
#define WEFT_FORMATS_TRANSLATION_RULES_H

#include "formats/translation/values.h"

/* `return replace_with(out_values, op_add(g, a, b));` */
static inline bool replace_with(value **out_values, value *result) {
  out_values[0] = result;
  return true;
}

/* Makes the node again with other inputs and options, and casts its outputs to the types they had.
 * Gives true. */
bool rebuild(graph *g, const node *n, value_list inputs, const void *options, value **out_values);

/* A copy of the node's inputs, to change. It is empty after a failure. */
value_list inputs_of(graph *g, const node *n);

/* If operand `first` has a type outside `allowed`, does the node in a wider one that is allowed.
 * That is then the type of every later operand that had the same. */
bool rebuild_wider(graph *g, const node *n, int first, type_set allowed, value **out_values);

/* Whether an option has the value that it gets when it is left out. A list is so if it is absent.
 */
bool option_is_default(const option_def *def, const void *options);

bool all_equal(int_list list, dim x);

/* The permutation that moves `axes` to the end, in their order, and the one that undoes it. */
void axes_to_end(int rank, int_list axes, dim *out_permutation, dim *out_inverse);

/* A remainder with the dividend's sign, as one with the divisor's. */
value *mod_from_remainder(graph *g, value *rest, value *divisor);

/* For OP_RNN, OP_GRU or OP_LSTM. */
static inline int activations_per_direction(op_id op) {
  return op == OP_LSTM ? 3 : op == OP_GRU ? 2 : 1;
}

/* ---- Rules ---- */

/* A composite as its parts. It declines any other node. */
fold_function translate_composite;

/* A reshape of a constant, as a constant. */
fold_function translate_constant_reshape;

/* A pad of static axes that wraps, or reflects more than once, as gathers. */
fold_function translate_repeating_pad;

/* resize, as gathers and weighted sums, if the axes that change are static. */
fold_function translate_resize_to_gathers;

/* Whether a resize changes anything along this axis. */
bool resize_changes_axis(const node *n, int axis);

/* ---- Rules for windows ---- */

/* The axis of an image that is its spatial axis number `index`. */
static inline int spatial_axis(input_layout layout, int index) {
  return index + (layout == LAYOUT_NCHW ? 2 : 1);
}

/* An image with a window's padding added, as `fill`. */
value *pad_image(graph *g, value *x, input_layout layout, int_list padding, double fill);

/* An image cut to the sizes of `like`. */
value *crop_like(graph *g, value *x, const value *like);

/* A convolution, transposed convolution or pool, as one with "nchw" and the default filter layout.
 */
fold_function translate_to_channels_first;

/* An average that counts its padding, as a pad and one that does not. */
fold_function translate_counted_padding;

/* A transposed convolution whose padding is negative or dynamic, or that has output sizes or large
 * output padding, as a plain one and a pad or slice. */
fold_function translate_transposed_padding;

#endif
