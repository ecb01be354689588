/* Small constants and compositions, for readers and for the rules of writers. */
#ifndef WEFT_FORMATS_TRANSLATION_VALUES_H
#define WEFT_FORMATS_TRANSLATION_VALUES_H

#include "graph/compose.h"

/* An integer tensor of shape [count]. */
value *int_vector(graph *g, data_type type, int_list list);

/* The same data and name with another static shape. */
value *constant_reshaped(graph *g, const value *constant, int_list shape);

/* A constant with the same elements in another type; `constant` itself if it has that type. */
value *constant_converted(graph *g, const value *constant, data_type type);

/* A value of this type and shape whose elements are all `x`. */
value *op_fill(graph *g, data_type type, int_list shape, double x);

/* `x` with `before` and `after` elements of `fill` on one axis. */
value *pad_axis(graph *g, value *x, int axis, dim before, dim after, double fill);

/* `x` with one size changed by padding zeros, or by cutting where an amount is negative. */
value *pad_or_crop(graph *g, value *x, int axis, dim before, dim after);

static inline bool is_logical(const operand_def *def) {
  return def->types == TYPE_BIT(WEFT_UINT8);
}

/* WebNN's uint8 stands for bool too. Casts each bool among `inputs` to uint8, in place, unless the
 * operator gives the same either way. Gives whether it cast one. */
bool webnn_adapt_bools(graph *g, op_id op, value_list inputs);

#endif
