/* Reading arithmetic by its meaning, whichever way an exporter spelled it. */
#ifndef WEFT_PASSES_MATCH_H
#define WEFT_PASSES_MATCH_H

#include "passes/rewrite.h"

/* Whether `v` is a constant, or a few transposes, reshapes, slices and expands of one. */
bool is_constant(const value *v);
enum { MAX_CONSTANT_VIEWS = 6 };

/* Whether that holds for the node's inputs from `first` on, where they are present. */
bool has_constants_from(const node *n, int first);

/* Whether it holds for `v`, and a copy would not take much more room than what is stored. */
bool is_compact_constant(const value *v);

/* Such a value as a constant with data of its own. NULL if `v` is, or after a failure. */
value *dense_constant(graph *g, value *v);

/* Whether `v` is a small constant whose elements are all the same, or an expand of one. */
bool match_uniform(const value *v, double *out_x);

/* Whether a coefficient is `expected`, as nearly as models of this type write it. */
bool is_near(double found, double expected, data_type type);

/* The other operand of a binary node that has one made by `op`, which is stored. Else NULL. */
value *match_operand(const node *n, op_id op, const node **out_producer);

/* Whether a binary node has a scalar constant operand; the other is stored. */
bool match_scalar_operand(const node *n, value **out_other, double *out_x);

/* Whether `n` multiplies or divides a float value by a scalar constant, finite and not 0. */
bool match_scaling(const node *n, value **out_scaled, double *out_factor);

/* Whether `n` is a float relu or clamp with ordered bounds, which may be infinite. */
bool match_clamp(const node *n, double *out_low, double *out_high);

/* Adding an attention score to a number this low gives that number. */
#define SWALLOWING_BIAS (-1e38)

enum { MAX_FACTORS = 6 };

typedef struct {
  value *base;
  double power;
} factor;

typedef struct {
  double coefficient;
  int count;
  factor factors[MAX_FACTORS];
} monomial;

/* A float value as a product of powers. A part that has other uses is one factor. */
bool match_product(value *v, monomial *out_product);

/* Divides by `base` to this power, if that is among the factors. */
bool product_take(monomial *p, const value *base, double power);

/* `first` times the product. NULL if a power is not 1 or -1, or the type cannot hold the
 * coefficient. */
value *product_apply(graph *g, const monomial *p, value *first);

enum { POLYNOMIAL_TERMS = 4 };

typedef struct {
  value *variable;
  double coefficients[POLYNOMIAL_TERMS]; /* from the constant up */
} polynomial;

/* Adds the product of two lists of coefficients to `out`. False if its degree is too high. */
bool multiply_terms(const double *a, const double *b, double *out);

/* A float value as a polynomial in `variable` or, if that is NULL, in the one value that is not
 * sums and products. */
bool match_polynomial(value *v, value *variable, polynomial *out_polynomial);

/* Whether the coefficients are near `terms` times `multiple`, which is finite and not 0. */
bool has_terms(const polynomial *p, const double terms[POLYNOMIAL_TERMS], double multiple);

#endif
