/* The values of dim expressions under a binding. */
#include <math.h>

#include "base/integer.h"
#include "graph/dim.h"

int64_t scaled_size(int64_t size, float scale) {
  return (int64_t)fmaxf(fminf(floorf((float)size * scale), 0x1p60f), -0x1p60f);
}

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
  case DIM_SCALE:
    return scaled_size(a, dim_scale_from_bits(b));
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

int64_t dim_evaluate_one(const dim_expression *e, const int64_t *binding) {
  int64_t x = evaluate(e, binding);
  return dim_is_static(x) ? x : DIM_UNBOUND;
}

void dim_evaluate(const dim_table *t, int64_t *binding) {
  for (int i = 0; i < t->expressions.count; i++) {
    const dim_expression *e = &t->expressions.items[i];
    if (e->kind != DIM_SYMBOL) binding[i] = dim_evaluate_one(e, binding);
  }
}

/* The first operand that `e` needs and `binding` lacks, or 0. */
static dim missing_operand(const dim_expression *e, const int64_t *binding) {
  for (const dim_term *term = e->terms; term && term < e->terms + e->term_count; term++) {
    for (int i = 0; i < DIM_MAX_FACTORS; i++) {
      if (dim_value(binding, term->factors[i]) == DIM_UNBOUND) return term->factors[i];
    }
  }
  int64_t first = dim_value(binding, e->operands[0]);
  if (first == DIM_UNBOUND) return e->operands[0];
  dim second = e->operands[e->kind == DIM_SELECT && first == 0 ? 2 : 1];
  return dim_value(binding, second) == DIM_UNBOUND ? second : 0;
}

bool dim_is_incomputable(const dim_table *t, const int64_t *binding, dim d) {
  if (dim_value(binding, d) != DIM_UNBOUND) return false;
  for (const dim_expression *e = dim_lookup(t, d); e;
       e = dim_lookup(t, missing_operand(e, binding))) {
    if (e->kind == DIM_SYMBOL) return false;
  }
  return true;
}
