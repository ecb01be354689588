/* Making dim expressions, simplified as far as can be proved. */
#include "graph/dim.h"

#include <string.h>

#include "base/integer.h"
#include "graph/polynomial.h"

/* How far a proof looks into nested minima and maxima. */
enum { PROOF_DEPTH = 3 };

void dim_table_free(dim_table *t) {
  VECTOR_FREE(&t->expressions);
  map_free(&t->interned);
  map_free(&t->named);
  arena_free(&t->memory);
}

const dim_expression *dim_lookup(const dim_table *t, dim d) {
  return dim_is_static(d) ? NULL : &t->expressions.items[dim_index(d)];
}

int64_t dim_low(const dim_table *t, dim d) {
  return interval_of(t, d).low;
}

int64_t dim_high(const dim_table *t, dim d) {
  return interval_of(t, d).high;
}

static dim fail(dim_table *t, weft_status status, const char *message) {
  if (t->status == WEFT_OK) t->status = message ? error_set(status, "%s", message) : status;
  return 1;
}

static dim overflow(dim_table *t) {
  return fail(t, WEFT_TYPE_ERROR, "a size overflows 64 bits");
}

static dim constant(dim_table *t, int64_t x) {
  return dim_is_static(x) ? x : overflow(t);
}

/* Adds an expression, which `index` will find under `key`. */
static dim append(dim_table *t, const dim_expression *e, map *index, const void *key, size_t size) {
  dim *handle = ARENA_NEW(&t->memory, dim, 1);
  if (!handle || !key || !VECTOR_PUSH(&t->expressions, *e)) {
    return fail(t, WEFT_OUT_OF_MEMORY_ERROR, NULL);
  }
  *handle = DIM_UNBOUND + t->expressions.count - 1;
  return map_put(index, key, size, handle) ? *handle : fail(t, WEFT_OUT_OF_MEMORY_ERROR, NULL);
}

static dim new_symbol(dim_table *t, const char *name, int64_t low, int64_t high, bool from_data) {
  dim_expression e = {DIM_SYMBOL, low, high, name, from_data};
  return append(t, &e, from_data ? &t->interned : &t->named, name, name ? strlen(name) : 0);
}

dim dim_symbol(dim_table *t, const char *name, int64_t low, int64_t high) {
  const dim *known = map_get(&t->named, name, strlen(name));
  if (known) return *known;
  return new_symbol(t, arena_string(&t->memory, name, strlen(name)), low, high, false);
}

dim dim_data_symbol(dim_table *t, const char *stem, int64_t low, int64_t high) {
  const char *name = arena_format(&t->memory, "%s_%d", stem, t->expressions.count);
  return new_symbol(t, name, low, high, true);
}

static dim operation(dim_table *t, dim_kind kind, dim a, dim b, dim c, interval bounds) {
  if (bounds.low == bounds.high && bounds.low != INT64_MIN && bounds.low != INT64_MAX) {
    return constant(t, bounds.low);
  }
  dim key[] = {kind, a, b, c};
  const dim *known = map_get(&t->interned, key, sizeof key);
  if (known) return *known;
  dim_expression e = {kind, bounds.low, bounds.high, .operands = {a, b, c}};
  return append(t, &e, &t->interned, arena_copy(&t->memory, key, 1, sizeof key), sizeof key);
}

static dim commutative(dim_table *t, dim_kind kind, dim a, dim b, interval bounds) {
  return operation(t, kind, max_i64(a, b), min_i64(a, b), 0, bounds);
}

static dim from_polynomial(dim_table *t, const polynomial *p) {
  if (p->count == 0) return 0;
  const dim_term *first = &p->terms[0];
  if (!first->factors[0]) return constant(t, first->coefficient);
  if (p->count == 1 && first->coefficient == 1 && !first->factors[1]) return first->factors[0];
  size_t size = (size_t)p->count * sizeof *first;
  const dim *known = map_get(&t->interned, first, size);
  if (known) return *known;
  interval bounds = polynomial_bounds(t, p);
  dim_expression e = {DIM_POLYNOMIAL, bounds.low, bounds.high, .term_count = p->count,
                      .terms = arena_copy(&t->memory, first, 1, size)};
  return append(t, &e, &t->interned, e.terms, size);
}

/* a + scale * b */
static bool combine(const dim_table *t, dim a, int64_t scale, dim b, polynomial *out) {
  polynomial other;
  polynomial_of(t, a, out);
  polynomial_of(t, b, &other);
  return polynomial_add_scaled(out, &(dim_term){scale}, &other);
}

dim dim_add(dim_table *t, dim a, dim b) {
  int64_t sum;
  if (dim_is_static(a) && dim_is_static(b)) {
    return checked_add(a, b, &sum) ? constant(t, sum) : overflow(t);
  }
  polynomial p;
  if (combine(t, a, 1, b, &p)) return from_polynomial(t, &p);
  return commutative(t, DIM_SUM, a, b, interval_add(interval_of(t, a), interval_of(t, b)));
}

dim dim_sub(dim_table *t, dim a, dim b) {
  polynomial p;
  return combine(t, a, -1, b, &p) ? from_polynomial(t, &p) : dim_add(t, a, dim_mul(t, -1, b));
}

dim dim_mul(dim_table *t, dim a, dim b) {
  int64_t product;
  if (dim_is_static(a) && dim_is_static(b)) {
    return checked_mul(a, b, &product) ? constant(t, product) : overflow(t);
  }
  if (a == 1 || b == 1) return a == 1 ? b : a;
  polynomial p, q, result;
  polynomial_of(t, a, &p);
  polynomial_of(t, b, &q);
  if (polynomial_multiply(&p, &q, &result)) return from_polynomial(t, &result);
  return commutative(t, DIM_PRODUCT, a, b, interval_mul(interval_of(t, a), interval_of(t, b)));
}

dim dim_product(dim_table *t, const dim *dims, int count) {
  dim product = 1;
  for (int i = 0; i < count; i++) product = dim_mul(t, product, dims[i]);
  return product;
}

static int64_t greatest_common_divisor(int64_t a, int64_t b) {
  while (b != 0) {
    int64_t rest = a % b;
    a = b;
    b = rest;
  }
  return a < 0 ? -a : a;
}

static int64_t divide_bound(int64_t bound, int64_t divisor) {
  return bound == INT64_MIN || bound == INT64_MAX ? bound : floor_div(bound, divisor);
}

/* floor((floor(x / c) + k) / divisor) is floor((x + k * c) / (c * divisor)), which gives a run of
 * strided windows one form. */
static bool merge_divisions(dim_table *t, const polynomial *p, int64_t divisor, dim *out) {
  const dim_term *first = &p->terms[0];
  if (p->count > 2 || (p->count == 2 && p->terms[1].factors[0])) return false;
  if (first->coefficient != 1 || !first->factors[0] || first->factors[1]) return false;
  dim_expression inner = *dim_lookup(t, first->factors[0]);
  int64_t c = inner.operands[1], k = p->count == 2 ? p->terms[1].coefficient : 0;
  if (inner.kind != DIM_FLOOR_DIV || !dim_is_static(c) || c < 1 || c > INT32_MAX / divisor) {
    return false;
  }
  *out = dim_floor_div(t, dim_add(t, inner.operands[0], k * c), c * divisor);
  return true;
}

static dim divide_by_constant(dim_table *t, dim a, int64_t divisor) {
  polynomial p, whole = {0}, rest = {0};
  polynomial_of(t, a, &p);
  int64_t common = divisor;
  for (int i = 0; i < p.count; i++) {
    dim_term term = p.terms[i];
    int64_t quotient = floor_div(term.coefficient, divisor), left = term.coefficient % divisor;
    if (term.factors[0] && left != 0) {
      rest.terms[rest.count++] = term;
      common = greatest_common_divisor(common, left);
      continue;
    }
    term.coefficient = quotient;
    if (quotient) whole.terms[whole.count++] = term;
    if (left) rest.terms[rest.count++] = (dim_term){left < 0 ? left + divisor : left};
  }
  dim result = from_polynomial(t, &whole);
  if (common == divisor) return result;

  for (int i = 0; i < rest.count; i++) rest.terms[i].coefficient /= common;
  rest.count -= rest.terms[rest.count - 1].coefficient == 0;
  divisor /= common;
  dim part;
  if (!merge_divisions(t, &rest, divisor, &part)) {
    part = from_polynomial(t, &rest);
    interval bounds = {divide_bound(dim_low(t, part), divisor),
                       divide_bound(dim_high(t, part), divisor)};
    part = operation(t, DIM_FLOOR_DIV, part, divisor, 0, bounds);
  }
  return dim_add(t, result, part);
}

dim dim_floor_div(dim_table *t, dim a, dim b) {
  if (b == 0) return fail(t, WEFT_TYPE_ERROR, "a size is divided by 0");
  if (b == 1 || b == -1) return dim_mul(t, a, b);
  if (dim_is_static(a) && dim_is_static(b)) return constant(t, floor_div(a, b));
  if (dim_is_static(b)) {
    return b > 0 ? divide_by_constant(t, a, b)
                 : dim_floor_div(t, dim_mul(t, a, -1), dim_mul(t, b, -1));
  }
  polynomial p, q, quotient;
  polynomial_of(t, a, &p);
  polynomial_of(t, b, &q);
  if (polynomial_divide(&p, &q, &quotient)) return from_polynomial(t, &quotient);
  /* Taking out the divisor's factors that the dividend has too leaves division by a constant. */
  int64_t coefficient = q.terms[0].coefficient;
  q.terms[0].coefficient = 1;
  if (q.count == 1 && polynomial_divide(&p, &q, &quotient)) {
    return dim_floor_div(t, from_polynomial(t, &quotient), constant(t, coefficient));
  }
  bool natural = dim_low(t, a) >= 0 && dim_low(t, b) >= 0;
  interval bounds = natural ? (interval){0, dim_high(t, a)} : (interval){INT64_MIN, INT64_MAX};
  return operation(t, DIM_FLOOR_DIV, a, b, 0, bounds);
}

dim dim_ceil_div(dim_table *t, dim a, dim b) {
  if (dim_low(t, b) >= 1) return dim_add(t, dim_floor_div(t, dim_sub(t, a, 1), b), 1);
  return dim_mul(t, -1, dim_floor_div(t, dim_mul(t, -1, a), b));
}

dim dim_mod(dim_table *t, dim a, dim b) {
  dim rest = dim_sub(t, a, dim_mul(t, b, dim_floor_div(t, a, b)));
  if (dim_is_static(rest) || dim_low(t, b) < 1) return rest;
  /* The polynomial's own bounds miss what is known of a remainder. */
  return operation(t, DIM_SUM, rest, 0, 0, (interval){0, dim_high(t, b) - 1});
}

dim dim_scale(dim_table *t, dim size, float scale) {
  /* A scale of so few bits, such as 2 or 1.5, times any ordinary size is exact. As a fraction, it
   * lets shapes be proved equal. */
  enum { EXACT_DENOMINATOR = 256, EXACT_NUMERATOR = 16 };
  if (!(scale > 0 && scale <= 0x1p31f))
    return fail(t, WEFT_TYPE_ERROR, "a size's scale is out of range");
  if (scale == 1) return size;
  if (dim_is_static(size)) return scaled_size(size, scale);
  const float units = scale * EXACT_DENOMINATOR;
  const int64_t numerator = (int64_t)units;
  if ((float)numerator == units &&
      numerator >> __builtin_ctzll((uint64_t)numerator) < EXACT_NUMERATOR) {
    const int64_t common = greatest_common_divisor(numerator, EXACT_DENOMINATOR);
    return dim_floor_div(t, dim_mul(t, size, numerator / common), EXACT_DENOMINATOR / common);
  }
  uint32_t bits;
  memcpy(&bits, &scale, sizeof bits);
  interval bounds = {scaled_size(dim_low(t, size), scale), scaled_size(dim_high(t, size), scale)};
  return operation(t, DIM_SCALE, size, bits, 0, bounds);
}

/* Whether a + gap <= b for certain. */
static bool proves_below(const dim_table *t, dim a, int gap, dim b, int depth) {
  int64_t high = dim_high(t, a), low = dim_low(t, b);
  if (gap ? high < low : high <= low) return true;
  const dim_expression *x = dim_lookup(t, a), *y = dim_lookup(t, b);
  if (!x && !y) return false;
  polynomial difference;
  if (combine(t, b, -1, a, &difference) && polynomial_bounds(t, &difference).low >= gap) {
    return true;
  }
  if (depth-- == 0) return false;
  if (x && (x->kind == DIM_MIN || x->kind == DIM_MAX)) {
    int proved = proves_below(t, x->operands[0], gap, b, depth) +
                 proves_below(t, x->operands[1], gap, b, depth);
    if (proved >= (x->kind == DIM_MIN ? 1 : 2)) return true;
  }
  if (y && (y->kind == DIM_MIN || y->kind == DIM_MAX)) {
    int proved = proves_below(t, a, gap, y->operands[0], depth) +
                 proves_below(t, a, gap, y->operands[1], depth);
    if (proved >= (y->kind == DIM_MAX ? 1 : 2)) return true;
  }
  return x && x->kind == DIM_FLOOR_DIV && dim_low(t, x->operands[0]) >= 0 &&
         dim_low(t, x->operands[1]) >= 0 && proves_below(t, x->operands[0], gap, b, depth);
}

static bool at_most(const dim_table *t, dim a, dim b) {
  return a == b || proves_below(t, a, 0, b, PROOF_DEPTH);
}

static bool below(const dim_table *t, dim a, dim b) {
  return proves_below(t, a, 1, b, PROOF_DEPTH);
}

dim dim_min(dim_table *t, dim a, dim b) {
  if (at_most(t, a, b)) return a;
  if (at_most(t, b, a)) return b;
  interval x = interval_of(t, a), y = interval_of(t, b);
  return commutative(t, DIM_MIN, a, b, (interval){min_i64(x.low, y.low), min_i64(x.high, y.high)});
}

dim dim_max(dim_table *t, dim a, dim b) {
  if (at_most(t, a, b)) return b;
  if (at_most(t, b, a)) return a;
  interval x = interval_of(t, a), y = interval_of(t, b);
  return commutative(t, DIM_MAX, a, b, (interval){max_i64(x.low, y.low), max_i64(x.high, y.high)});
}

bool dim_has_max(const dim_table *t, dim a, dim b) {
  const dim key[] = {DIM_MAX, max_i64(a, b), min_i64(a, b), 0};
  return map_get(&t->interned, key, sizeof key) != NULL;
}

static interval either(const dim_table *t, dim a, dim b) {
  interval x = interval_of(t, a), y = interval_of(t, b);
  return (interval){min_i64(x.low, y.low), max_i64(x.high, y.high)};
}

/* Whether `b` is 1 whenever `a` is, so that broadcasting them gives `a`. */
static bool absorbs(const dim_table *t, dim a, dim b, int depth) {
  if (a == b || b == 1 || dim_low(t, a) > 1 || dim_high(t, a) < 1) return true;
  const dim_expression *x = dim_lookup(t, a), *y = dim_lookup(t, b);
  if (depth-- == 0) return false;
  for (int i = 0; i < 2; i++) {
    if (x && x->kind == DIM_BROADCAST && absorbs(t, x->operands[i], b, depth)) return true;
    if (y && y->kind == DIM_MIN && dim_low(t, y->operands[1 - i]) >= 1 &&
        absorbs(t, a, y->operands[i], depth)) {
      return true;
    }
  }
  return y && y->kind == DIM_BROADCAST && absorbs(t, a, y->operands[0], depth) &&
         absorbs(t, a, y->operands[1], depth);
}

dim dim_broadcast(dim_table *t, dim a, dim b) {
  if (dim_is_static(b) && b != 1) return b;
  if (absorbs(t, a, b, PROOF_DEPTH)) return a;
  if (absorbs(t, b, a, PROOF_DEPTH)) return b;
  return commutative(t, DIM_BROADCAST, a, b, either(t, a, b));
}

dim dim_less(dim_table *t, dim a, dim b) {
  if (below(t, a, b)) return 1;
  if (at_most(t, b, a)) return 0;
  return operation(t, DIM_LESS, a, b, 0, (interval){0, 1});
}

dim dim_equal(dim_table *t, dim a, dim b) {
  if (a == b) return 1;
  if (below(t, a, b) || below(t, b, a)) return 0;
  return commutative(t, DIM_EQUAL, a, b, (interval){0, 1});
}

dim dim_select(dim_table *t, dim condition, dim if_true, dim if_false) {
  if (condition == 0) return if_false;
  if (if_true == if_false || dim_low(t, condition) > 0 || dim_high(t, condition) < 0)
    return if_true;
  const dim_expression *e = dim_lookup(t, condition);
  if (e && e->kind == DIM_EQUAL && e->operands[0] == max_i64(if_true, if_false) &&
      e->operands[1] == min_i64(if_true, if_false)) {
    return if_false;
  }
  return operation(t, DIM_SELECT, condition, if_true, if_false, either(t, if_true, if_false));
}

static void add_terms_again(dim_table *t, const dim_expression *e) {
  polynomial sum = {0};
  for (const dim_term *term = e->terms; term < e->terms + e->term_count; term++) {
    polynomial product = {1, {{1}}}, factor, next;
    for (int i = 0; i < DIM_MAX_FACTORS && term->factors[i]; i++) {
      polynomial_of(t, term->factors[i], &factor);
      if (!polynomial_multiply(&product, &factor, &next)) return;
      product = next;
    }
    if (!polynomial_add_scaled(&sum, &(dim_term){term->coefficient}, &product)) return;
  }
  from_polynomial(t, &sum);
}

bool dim_append_again(dim_table *t, const dim_expression *e) {
  static dim (*const binary[])(dim_table *, dim, dim) = {
      [DIM_SUM] = dim_add,   [DIM_PRODUCT] = dim_mul, [DIM_FLOOR_DIV] = dim_floor_div,
      [DIM_MIN] = dim_min,   [DIM_MAX] = dim_max,     [DIM_BROADCAST] = dim_broadcast,
      [DIM_LESS] = dim_less, [DIM_EQUAL] = dim_equal};
  const int index = t->expressions.count;
  const dim a = e->operands[0], b = e->operands[1];
  if (e->kind == DIM_SYMBOL) {
    if (e->low <= e->high) new_symbol(t, e->name, e->low, e->high, e->from_data);
  } else if (e->kind == DIM_POLYNOMIAL) {
    add_terms_again(t, e);
  } else if (e->kind == DIM_SELECT) {
    dim_select(t, a, b, e->operands[2]);
  } else if (e->kind == DIM_SCALE) {
    dim_scale(t, a, dim_scale_from_bits(b));
  } else if (e->kind == DIM_SUM && b == 0) { /* a remainder, whose divisor is not kept */
    if (e->high >= 0) operation(t, DIM_SUM, a, 0, 0, (interval){0, e->high});
  } else {
    binary[e->kind](t, a, b);
  }
  if (t->expressions.count != index + 1) return false;
  const dim_expression *made = &t->expressions.items[index];
  return made->kind == e->kind && made->low == e->low && made->high == e->high &&
         memcmp(made->operands, e->operands, sizeof e->operands) == 0;
}
