/* The values of dim expressions under a binding. */
#include "base/integer.h"
#include "graph/dim.h"

static int64_t evaluate_polynomial(const dim_expression *e, const int64_t *binding) {
  int64_t sum = 0;
  for (const dim_term *term = e->terms; term < e->terms + e->term_count; term++) {
    int64_t product = term->coefficient;
    for (int i = 0; i < DIM_MAX_FACTORS && term->factors[i]; i++) {
      int64_t factor = binding[dim_index(term->factors[i])];
      if (factor == DIM_UNBOUND || !checked_mul(product, factor, &product)) return DIM_UNBOUND;
    }
    if (!checked_add(sum, product, &sum)) return DIM_UNBOUND;
  }
  return sum;
}

static int64_t evaluate(const dim_expression *e, const int64_t *binding) {
  if (e->kind == DIM_POLYNOMIAL) return evaluate_polynomial(e, binding);
  int64_t a = dim_value(binding, e->operands[0]), b = dim_value(binding, e->operands[1]), result;
  if (a == DIM_UNBOUND) return a;
  if (e->kind == DIM_SELECT) return a ? b : dim_value(binding, e->operands[2]);
  if (b == DIM_UNBOUND) return b;
  switch (e->kind) {
  case DIM_SUM:
    return checked_add(a, b, &result) ? result : DIM_UNBOUND;
  case DIM_PRODUCT:
    return checked_mul(a, b, &result) ? result : DIM_UNBOUND;
  case DIM_FLOOR_DIV:
    return b == 0 || (b == -1 && a == INT64_MIN) ? DIM_UNBOUND : floor_div(a, b);
  case DIM_MIN:
    return min_i64(a, b);
  case DIM_MAX:
    return max_i64(a, b);
  case DIM_LESS:
    return a < b;
  case DIM_EQUAL:
    return a == b;
  default:
    return a == 1 ? b : a;
  }
}

void dim_evaluate(const dim_table *t, int64_t *binding) {
  for (int i = 0; i < t->expressions.count; i++) {
    const dim_expression *e = &t->expressions.items[i];
    if (e->kind == DIM_SYMBOL) continue;
    int64_t x = evaluate(e, binding);
    binding[i] = dim_is_static(x) ? x : DIM_UNBOUND;
  }
}
