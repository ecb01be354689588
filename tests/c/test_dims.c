#include <stdlib.h>

#include "base/integer.h"
#include "graph/compose.h"
#include "support/random.h"
#include "support/testing.h"

static void assert_prints(dim_table *t, dim d, const char *expected) {
  text out = {0};
  dim_format(t, d, &out);
  assert_string_equal(text_string(&out), expected);
  text_free(&out);
}

static void equal_expressions_are_one_dim(void **state) {
  (void)state;
  dim_table table = {0}, *t = &table;
  dim b = dim_symbol(t, "b", 0, INT64_MAX), s = dim_symbol(t, "s", 0, INT64_MAX);
  dim total = dim_add(t, s, dim_symbol(t, "past", 0, INT64_MAX));
  dim elements = dim_mul(t, dim_mul(t, b, total), 768);
  assert_true(dim_floor_div(t, elements, dim_mul(t, dim_mul(t, total, 12), b)) == 64);
  assert_true(dim_sub(t, total, s) == dim_symbol(t, "past", 0, INT64_MAX));
  assert_true(dim_ceil_div(t, dim_ceil_div(t, s, 2), 2) == dim_ceil_div(t, s, 4));
  assert_true(dim_min(t, s, INT64_MAX) == s);
  assert_true(dim_min(t, total, s) == s);
  assert_true(dim_broadcast(t, dim_min(t, s, 512), s) == s);
  assert_true(dim_equal(t, s, -1) == 0);
  assert_true(dim_less(t, dim_mod(t, s, 7), 7) == 1);
  assert_prints(t, dim_sub(t, dim_mul(t, dim_mul(t, b, s), 2), 1), "2*b*s - 1");
  assert_ok(t->status);
  dim_table_free(t);
}

static void overflow_and_division_by_zero_are_errors(void **state) {
  (void)state;
  dim_table table = {0};
  dim_mul(&table, INT64_MAX, 2);
  assert_fails(table.status, WEFT_TYPE_ERROR, "overflows");
  table.status = WEFT_OK;
  dim_floor_div(&table, 1, 0);
  assert_fails(table.status, WEFT_TYPE_ERROR, "divided by 0");
  dim_table_free(&table);
}

enum { SYMBOLS = 3, TERMS = 14 };

typedef struct {
  dim d;
  int64_t expected;
} term;

static term combine(dim_table *t, int kind, term a, term b, term c) {
  int64_t x = a.expected, y = b.expected;
  if (kind < 3 && y == 0) kind = 3;
  switch (kind) {
  case 0:
    return (term){dim_floor_div(t, a.d, b.d), floor_div(x, y)};
  case 1:
    return (term){dim_ceil_div(t, a.d, b.d), ceil_div(x, y)};
  case 2:
    return (term){dim_mod(t, a.d, b.d), x - y * floor_div(x, y)};
  case 3:
    return (term){dim_add(t, a.d, b.d), x + y};
  case 4:
    return (term){dim_sub(t, a.d, b.d), x - y};
  case 5:
    return llabs(x) + llabs(y) < 999 ? (term){dim_mul(t, a.d, b.d), x * y} : a;
  case 6:
    return (term){dim_min(t, a.d, b.d), min_i64(x, y)};
  case 7:
    return (term){dim_max(t, a.d, b.d), max_i64(x, y)};
  case 8:
    return (term){dim_less(t, a.d, b.d), x < y};
  case 9:
    return (term){dim_equal(t, a.d, b.d), x == y};
  case 10:
    return x == y || x == 1 || y == 1 ? (term){dim_broadcast(t, a.d, b.d), x == 1 ? y : x} : a;
  default:
    return (term){dim_select(t, a.d, b.d, c.d), x ? y : c.expected};
  }
}

static void simplifying_keeps_values_and_bounds(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < 30000; seed++) {
    rng r = {seed};
    dim_table table = {0}, *t = &table;
    term terms[TERMS];
    for (int i = 0; i < SYMBOLS; i++) {
      int64_t low = i == 2 ? -5 : i;
      terms[i].d = dim_symbol(t, (const char *[]){"a", "b", "c"}[i], low, i ? 9 : INT64_MAX);
      terms[i].expected = random_int(&r, low, 9);
    }
    for (int i = SYMBOLS; i < TERMS; i++) {
      term picked[3];
      for (int k = 0; k < 3; k++) {
        int64_t constant = random_int(&r, -3, 6);
        picked[k] =
            random_int(&r, 0, 3) ? terms[random_int(&r, 0, i - 1)] : (term){constant, constant};
      }
      terms[i] = combine(t, (int)random_int(&r, 0, 11), picked[0], picked[1], picked[2]);
    }
    assert_ok(t->status);
    int64_t *binding = memory_alloc_zeroed((size_t)t->expressions.count, sizeof *binding);
    for (int i = 0; i < SYMBOLS; i++) binding[dim_index(terms[i].d)] = terms[i].expected;
    dim_evaluate(t, binding);
    for (const term *x = terms; x < terms + TERMS; x++) {
      if (dim_value(binding, x->d) != x->expected || dim_low(t, x->d) > x->expected ||
          dim_high(t, x->d) < x->expected) {
        fail_msg("seed %d, term %d", (int)seed, (int)(x - terms));
      }
    }
    memory_free(binding);
    dim_table_free(t);
  }
}

static graph *graph_reading(data_type type, dim count, const dim **out_symbols) {
  graph *g = NULL;
  assert_ok(graph_create(&g));
  *out_symbols = op_read_dims(g, graph_input(g, "sizes", type, 1, &count)).items;
  return g;
}

/* Checks the graph's requirements for these values of its symbols, and destroys it. */
static weft_status check_with(graph *g, const dim *symbols, int_list values) {
  assert_ok(graph_take_status(g));
  int64_t *binding = ARENA_NEW(g->memory, int64_t, g->dims->expressions.count);
  for (int i = 0; i < values.count; i++) binding[dim_index(symbols[i])] = values.items[i];
  dim_evaluate(g->dims, binding);
  weft_status status = graph_run_checks(g, binding);
  graph_destroy(g);
  return status;
}

/* A reshape of 4 elements to [a * b / c, 4]. */
static weft_status check_reshape(int64_t a, int64_t b, int64_t c) {
  const dim *read = NULL;
  graph *g = graph_reading(WEFT_INT64, 3, &read);
  dim rows = dim_floor_div(g->dims, dim_mul(g->dims, read[0], read[1]), read[2]);
  op_reshape(g, graph_input(g, "x", WEFT_FLOAT32, 1, (dim[]){4}), INTS(rows, 4));
  return check_with(g, read, INTS(a, b, c));
}

static void a_uint64_start_past_the_signed_range_fails(void **state) {
  (void)state;
  const dim *read = NULL;
  graph *g = graph_reading(WEFT_UINT64, 1, &read);
  op_slice_axis(g, graph_input(g, "x", WEFT_FLOAT32, 1, (dim[]){4}), 0, read[0], 2);
  const uint64_t start = UINT64_MAX - 1000;
  assert_int_equal(check_with(g, read, INTS(element_int(WEFT_UINT64, &start, 0))), WEFT_TYPE_ERROR);
}

static void a_requirement_that_cannot_be_computed_fails(void **state) {
  (void)state;
  assert_ok(check_reshape(2, 3, 6));
  assert_ok(check_reshape(2, DIM_UNBOUND, 1));
  const int64_t huge = INT64_C(1) << 31;
  const int64_t sizes[][3] = {{huge, huge, 1}, {4 * huge, huge, 1}, {1, 1, 0}};
  for (int i = 0; i < COUNT_OF(sizes); i++) {
    assert_int_equal(check_reshape(sizes[i][0], sizes[i][1], sizes[i][2]), WEFT_TYPE_ERROR);
    assert_non_null(strstr(weft_error_message(), "overflows or divides by 0"));
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(equal_expressions_are_one_dim),
                                     cmocka_unit_test(overflow_and_division_by_zero_are_errors),
                                     cmocka_unit_test(a_requirement_that_cannot_be_computed_fails),
                                     cmocka_unit_test(a_uint64_start_past_the_signed_range_fails),
                                     cmocka_unit_test(simplifying_keeps_values_and_bounds)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
