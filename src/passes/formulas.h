/* Finding the formula of an operator's row in a graph, however its arithmetic is arranged. */
#ifndef WEFT_PASSES_FORMULAS_H
#define WEFT_PASSES_FORMULAS_H

#include "passes/match.h"

/* Whether `x` times `gate` is a multiple of `f` at `x`; that multiple is stored. Only a formula
 * that is written as a multiple of its input times something else can match. */
bool match_gated_formula(const op_formula *f, value *x, factor gate, double *out_multiple);

#endif
