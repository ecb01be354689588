#include "graph/polynomial.h"

#include <string.h>

#include "base/integer.h"

void polynomial_of(const dim_table *t, dim d, polynomial *out) {
  const dim_expression *e = dim_lookup(t, d);
  if (e && e->kind == DIM_POLYNOMIAL) {
    out->count = e->term_count;
    memcpy(out->terms, e->terms, (size_t)e->term_count * sizeof *e->terms);
    return;
  }
  out->count = d != 0;
  out->terms[0] = e ? (dim_term){1, {d}} : (dim_term){d};
}

static int compare_factors(const dim_term *a, const dim_term *b) {
  for (int i = 0; i < DIM_MAX_FACTORS; i++) {
    if (a->factors[i] != b->factors[i]) return a->factors[i] > b->factors[i] ? 1 : -1;
  }
  return 0;
}

static dim factor_at(const dim_term *term, int index) {
  return index < DIM_MAX_FACTORS ? term->factors[index] : 0;
}

static bool multiply_terms(const dim_term *a, const dim_term *b, dim_term *out) {
  int i = 0, j = 0;
  for (int k = 0; k < DIM_MAX_FACTORS; k++) {
    out->factors[k] = factor_at(a, i) >= factor_at(b, j) ? factor_at(a, i++) : factor_at(b, j++);
  }
  return !factor_at(a, i) && !factor_at(b, j) &&
         checked_mul(a->coefficient, b->coefficient, &out->coefficient);
}

static bool divide_terms(const dim_term *a, const dim_term *b, dim_term *out) {
  if (a->coefficient == INT64_MIN || a->coefficient % b->coefficient) return false;
  *out = (dim_term){a->coefficient / b->coefficient};
  int j = 0, k = 0;
  for (int i = 0; factor_at(a, i); i++) {
    if (a->factors[i] == factor_at(b, j)) {
      j++;
    } else {
      out->factors[k++] = a->factors[i];
    }
  }
  return !factor_at(b, j);
}

static bool add_term(polynomial *p, const dim_term *term) {
  int at = 0;
  while (at < p->count && compare_factors(&p->terms[at], term) > 0) at++;
  dim_term *place = &p->terms[at];
  if (at < p->count && compare_factors(place, term) == 0) {
    if (!checked_add(place->coefficient, term->coefficient, &place->coefficient)) return false;
    if (place->coefficient == 0) memmove(place, place + 1, (--p->count - at) * sizeof *place);
    return true;
  }
  if (p->count == POLYNOMIAL_MAX_TERMS) return false;
  memmove(place + 1, place, (p->count++ - at) * sizeof *place);
  *place = *term;
  return true;
}

bool polynomial_add_scaled(polynomial *sum, const dim_term *factor, const polynomial *p) {
  for (int i = 0; i < p->count && factor->coefficient != 0; i++) {
    dim_term term;
    if (!multiply_terms(factor, &p->terms[i], &term) || !add_term(sum, &term)) return false;
  }
  return true;
}

bool polynomial_multiply(const polynomial *a, const polynomial *b, polynomial *out_product) {
  out_product->count = 0;
  for (int i = 0; i < a->count; i++) {
    if (!polynomial_add_scaled(out_product, &a->terms[i], b)) return false;
  }
  return true;
}

bool polynomial_divide(const polynomial *a, const polynomial *b, polynomial *out_quotient) {
  polynomial rest = *a;
  out_quotient->count = 0;
  while (rest.count > 0) {
    dim_term term;
    if (b->count == 0 || !divide_terms(&rest.terms[0], &b->terms[0], &term)) return false;
    if (!add_term(out_quotient, &term)) return false;
    term.coefficient = -term.coefficient;
    if (!polynomial_add_scaled(&rest, &term, b)) return false;
  }
  return true;
}

interval interval_of(const dim_table *t, dim d) {
  const dim_expression *e = dim_lookup(t, d);
  return e ? (interval){e->low, e->high} : (interval){d, d};
}

static int64_t add_bounds(int64_t a, int64_t b, int64_t none) {
  int64_t sum;
  return a != none && b != none && checked_add(a, b, &sum) ? sum : none;
}

interval interval_add(interval a, interval b) {
  return (interval){add_bounds(a.low, b.low, INT64_MIN), add_bounds(a.high, b.high, INT64_MAX)};
}

static int64_t multiply_bounds(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  int64_t product;
  bool bounded = a != INT64_MIN && a != INT64_MAX && b != INT64_MIN && b != INT64_MAX;
  if (bounded && checked_mul(a, b, &product)) return product;
  return (a < 0) != (b < 0) ? INT64_MIN : INT64_MAX;
}

interval interval_mul(interval a, interval b) {
  int64_t p = multiply_bounds(a.low, b.low), q = multiply_bounds(a.low, b.high);
  int64_t r = multiply_bounds(a.high, b.low), s = multiply_bounds(a.high, b.high);
  return (interval){min_i64(min_i64(p, q), min_i64(r, s)), max_i64(max_i64(p, q), max_i64(r, s))};
}

interval polynomial_bounds(const dim_table *t, const polynomial *p) {
  interval sum = {0, 0};
  for (const dim_term *term = p->terms; term < p->terms + p->count; term++) {
    interval product = {term->coefficient, term->coefficient};
    for (int i = 0; factor_at(term, i); i++) {
      product = interval_mul(product, interval_of(t, term->factors[i]));
    }
    sum = interval_add(sum, product);
  }
  return sum;
}
