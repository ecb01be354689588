/* Sizes that exporters take through floats, as in int(floor(float(height) * 0.5)).
 *
 * Each element is followed as a fraction. That agrees with float32 while the numerator is below
 * 2^24, which is taken to hold for sizes, and while at most one step rounds: a quotient of integers
 * never rounds onto or across an integer, but a multiple of that quotient might. */
#include <math.h>

#include "base/integer.h"
#include "passes/fold.h"

enum {
  MAX_VISITS = 64,
  MAX_DENOMINATOR = 1 << 16,
  MAX_BINARY_PLACES = 8,
  EXACT_INTEGERS = 1 << 24
};

typedef struct {
  dim numerator;
  int64_t denominator; /* positive */
} fraction;

typedef struct {
  dim numerators[MAX_SYMBOLIC_ELEMENTS];
  int64_t denominators[MAX_SYMBOLIC_ELEMENTS];
} fractions;

typedef struct {
  graph *graph;
  arena scratch;
  int visits; /* bounds the recursion */
} tracer;

static const fractions *trace(tracer *walk, const value *v);

static bool is_rounded(fraction x) {
  return (x.denominator & (x.denominator - 1)) != 0;
}

static bool store(fractions *list, int64_t index, fraction x) {
  list->numerators[index] = x.numerator;
  list->denominators[index] = x.denominator;
  return x.denominator > 0 && x.denominator <= MAX_DENOMINATOR &&
         (!dim_is_static(x.numerator) ||
          (x.numerator >= -EXACT_INTEGERS && x.numerator <= EXACT_INTEGERS));
}

static bool trace_constant(const value *v, fractions *out) {
  for (int64_t i = 0; i < static_count(v); i++) {
    double x = element_real(v->type, v->data, i);
    int places = 0;
    while (places <= MAX_BINARY_PLACES && ldexp(x, places) != floor(ldexp(x, places))) places++;
    if (places > MAX_BINARY_PLACES || fabs(x) > EXACT_INTEGERS) return false;
    if (!store(out, i, (fraction){(dim)ldexp(x, places), (int64_t)1 << places})) return false;
  }
  return true;
}

static bool trace_integers(graph *g, const value *v, fractions *out) {
  const dim *elements = NULL;
  if (!fold_known_ints(g, v, &elements)) return false;
  for (int64_t i = 0; i < static_count(v); i++)
    if (!store(out, i, (fraction){elements[i], 1})) return false;
  return true;
}

/* The result's denominator is 0 where it would not be exact. */
static fraction combine(dim_table *t, op_id op, fraction a, fraction b) {
  const fraction inexact = {0, 0};
  bool rounded = is_rounded(a) || is_rounded(b);
  switch (op) {
  case OP_CAST:
    return a;
  case OP_NEG:
    return (fraction){dim_sub(t, 0, a.numerator), a.denominator};
  case OP_FLOOR:
    return (fraction){dim_floor_div(t, a.numerator, a.denominator), 1};
  case OP_CEIL:
    return (fraction){dim_ceil_div(t, a.numerator, a.denominator), 1};
  case OP_ADD:
  case OP_SUB: {
    if (rounded && a.denominator != 1 && b.denominator != 1) return inexact;
    int64_t common = max_i64(a.denominator, b.denominator);
    int64_t sign = op == OP_ADD ? 1 : -1;
    return (fraction){dim_add(t, dim_mul(t, a.numerator, common / a.denominator),
                              dim_mul(t, b.numerator, sign * common / b.denominator)),
                      common};
  }
  case OP_MUL:
    if (rounded) return inexact;
    return (fraction){dim_mul(t, a.numerator, b.numerator), a.denominator * b.denominator};
  case OP_DIV:
    if (rounded || !dim_is_static(b.numerator)) return inexact;
    return (fraction){dim_mul(t, a.numerator, b.denominator), a.denominator * b.numerator};
  default:
    return inexact;
  }
}

static bool trace_arithmetic(tracer *walk, const node *n, fractions *out) {
  const value *result = n->outputs.items[0];
  const fractions *inputs[2] = {0};
  if (n->inputs.count > COUNT_OF(inputs)) return false;
  for (int k = 0; k < n->inputs.count; k++) {
    inputs[k] = trace(walk, n->inputs.items[k]);
    if (!inputs[k]) return false;
  }
  for (int64_t i = 0; i < static_count(result); i++) {
    fraction x[2] = {{0, 1}, {0, 1}};
    for (int k = 0; k < n->inputs.count; k++) {
      int64_t at = fold_source_index(n->inputs.items[k], result, i);
      x[k] = (fraction){inputs[k]->numerators[at], inputs[k]->denominators[at]};
    }
    if (!store(out, i, combine(walk->graph->dims, n->op, x[0], x[1]))) return false;
  }
  return true;
}

static bool trace_movement(tracer *walk, const node *n, fractions *out) {
  int count = fold_moved_inputs(n);
  const dim **numerators = ARENA_NEW(&walk->scratch, const dim *, count);
  const dim **denominators = ARENA_NEW(&walk->scratch, const dim *, count);
  if (!numerators || !denominators) return false;
  for (int k = 0; k < count; k++) {
    const fractions *input = trace(walk, n->inputs.items[k]);
    if (!input) return false;
    numerators[k] = input->numerators;
    denominators[k] = input->denominators;
  }
  dim **above = fold_move(n, numerators, &walk->scratch);
  dim **below = fold_move(n, denominators, &walk->scratch);
  if (!above || !below) return false;
  for (int64_t i = 0; i < static_count(n->outputs.items[0]); i++)
    if (!store(out, i, (fraction){above[0][i], below[0][i]})) return false;
  return true;
}

static bool trace_into(tracer *walk, const value *v, fractions *out) {
  if (!type_is_float(v->type)) return trace_integers(walk->graph, v, out);
  if (type_bits(v->type) < 32) return false;
  if (v->data) return trace_constant(v, out);
  if (!v->producer || v->producer->outputs.count != 1) return false;
  unsigned flags = op_get(v->producer->op)->flags;
  if (flags & OP_MOVES_DATA) return trace_movement(walk, v->producer, out);
  return (flags & OP_ELEMENTWISE) && trace_arithmetic(walk, v->producer, out);
}

static const fractions *trace(tracer *walk, const value *v) {
  if (!v || ++walk->visits > MAX_VISITS || static_count(v) > MAX_SYMBOLIC_ELEMENTS) return NULL;
  fractions *list = ARENA_NEW(&walk->scratch, fractions, 1);
  return list && trace_into(walk, v, list) ? list : NULL;
}

bool fold_truncated_reals(graph *g, const value *v, dim out_elements[MAX_SYMBOLIC_ELEMENTS]) {
  tracer walk = {.graph = g};
  const fractions *list = trace(&walk, v);
  for (int64_t i = 0; list && i < static_count(v); i++)
    out_elements[i] = fold_truncating_div(g->dims, list->numerators[i], list->denominators[i]);
  if (walk.scratch.exhausted) graph_try(g, WEFT_OUT_OF_MEMORY_ERROR);
  arena_free(&walk.scratch);
  return list != NULL;
}
