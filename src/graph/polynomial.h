/* Polynomials over dim expressions, in the canonical form that dim.c interns. */
#ifndef WEFT_GRAPH_POLYNOMIAL_H
#define WEFT_GRAPH_POLYNOMIAL_H

#include "graph/dim.h"

enum { POLYNOMIAL_MAX_TERMS = 24 };

/* Terms are in descending lexicographic order, so a constant is last; none has coefficient 0. */
typedef struct {
  int count;
  dim_term terms[POLYNOMIAL_MAX_TERMS];
} polynomial;

void polynomial_of(const dim_table *t, dim d, polynomial *out);

/* These give false if a coefficient overflows or the result does not fit. */

/* sum += factor * p */
bool polynomial_add_scaled(polynomial *sum, const dim_term *factor, const polynomial *p);
bool polynomial_multiply(const polynomial *a, const polynomial *b, polynomial *out_product);

/* Also false unless `b` divides `a` exactly. */
bool polynomial_divide(const polynomial *a, const polynomial *b, polynomial *out_quotient);

typedef struct {
  int64_t low, high;
} interval;

/* Interval arithmetic, in which INT64_MIN and INT64_MAX stand for no bound. */
interval interval_of(const dim_table *t, dim d);
interval interval_add(interval a, interval b);
interval interval_mul(interval a, interval b);
interval polynomial_bounds(const dim_table *t, const polynomial *p);

#endif
