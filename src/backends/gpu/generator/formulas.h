/* Element-wise operators as expressions. */
#ifndef WEFT_BACKENDS_GPU_GENERATOR_FORMULAS_H
#define WEFT_BACKENDS_GPU_GENERATOR_FORMULAS_H

#include "backends/gpu/generator/kernel.h"

/* Whether the node has a formula for its types in every dialect, or in those with full
 * mathematics. */
bool formula_exists(const node *n);
bool formula_exists_with_full_mathematics(const node *n);

/* The node's result. `operands` are names of variables. */
const char *formula_for_node(kernel *k, const node *n, const char *const *operands);

/* An operator that has no options, on one or two variables of `type`. The result is in the
 * register type, and not yet narrowed. */
const char *formula_for_op(kernel *k, op_id op, data_type type, const char *a, const char *b);

/* The variable `x`, converted as by the cast operator. */
const char *formula_cast(kernel *k, data_type from, data_type to, const char *x);

/* The lowest or highest value of a type, which for floats is infinite. */
const char *formula_limit(kernel *k, data_type type, bool highest);

#endif
