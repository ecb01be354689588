/* Checks what the optimiser makes of a graph, and that the results stay the same. */
#ifndef WEFT_TESTS_SUPPORT_REWRITES_H
#define WEFT_TESTS_SUPPORT_REWRITES_H

#include "support/trial.h"

/* `build` makes one of several graphs. `expected` is like "gelu=1 mul=0": how many nodes of these
 * operators are left, not counting views of constants. Symbols take several sizes, 0 among them
 * unless `spec.sizes` gives others. */
typedef void variant_builder(trial *t, int variant);
void check_rewrite(variant_builder *build, int variant, const char *expected, trial_spec spec);

#define EXPECT(build, variant, expected, ...) \
  check_rewrite(build, variant, expected, (trial_spec){.name = #build, __VA_ARGS__})

/* Optimises the graph again and again, with each allocation of the passes failing in turn. The
 * sanitizers watch for leaks. */
void check_passes_without_memory(variant_builder *build, int variant);

/* Fails unless the graph is in the form that passes_optimize promises. */
void assert_optimized(const graph *g);

int count_nodes(const graph *g, op_id op);

static inline value *float_input(trial *t, int_list shape) {
  return trial_input(t, WEFT_FLOAT32, shape);
}

static inline value *float_constant(trial *t, int_list shape) {
  return trial_constant(t, WEFT_FLOAT32, shape);
}

static inline value *times(graph *g, value *x, double factor) {
  return op_mul(g, x, scalar_like(g, x, factor));
}

static inline value *plus(graph *g, value *x, double term) {
  return op_add(g, x, scalar_like(g, x, term));
}

static inline value *over(graph *g, value *x, double divisor) {
  return op_div(g, x, scalar_like(g, x, divisor));
}

static inline value *raised(graph *g, value *x, double power) {
  return op_pow(g, x, scalar_like(g, x, power));
}

/* A channels-first convolution that keeps the image's size, with weights of modest gain. */
value *random_conv(trial *t, value *x, dim outputs, dim size, dim groups);

#endif
