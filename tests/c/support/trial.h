/* Judges the tuned path by the reference evaluator.
 *
 *   static void build(trial *t) {
 *     value *x = trial_input(t, WEFT_FLOAT32, INTS(trial_symbol(t, 0), 8));
 *     value *w = trial_constant(t, WEFT_FLOAT32, INTS(8, 5));
 *     trial_output(t, op_relu(t->graph, op_matmul(t->graph, x, w)));
 *   }
 *   trial_check(&(trial_spec){build, .absolute = 1e-5, .steps = 1, .sizes = {{3}, {17}}});
 *
 * The graph is built anew for the reference evaluator, and for 1, 2, 3, 7 and 64 threads; from 3
 * on, work of any size is shared out. With 3, some runs are stopped first. Outputs go to the
 * caller's buffers, between guard bytes. The tuned results must be identical, and on the CPU a
 * repeated run must not allocate. Any failure fails the cmocka test. */
#ifndef WEFT_TESTS_SUPPORT_TRIAL_H
#define WEFT_TESTS_SUPPORT_TRIAL_H

#include "graph/compose.h"
#include "runtime/compile/plan.h"
#include "support/random.h"
#include "support/testing.h"

enum { TRIAL_SYMBOLS = 4, TRIAL_ROUNDS = 8, TRIAL_PORTS = 64 };

typedef struct {
  double low, high;
  void *data; /* a copy of what trial_input_data was given, or NULL */
} trial_source;

typedef struct {
  graph *graph;
  const void *context; /* the spec's */
  rng random;          /* starts the same for each build, so a builder may draw its graph from it */
  /* The harness's own */
  dim symbols[TRIAL_SYMBOLS];
  trial_source sources[TRIAL_PORTS];
} trial;

/* Symbolic size number `index`, which some input's shape must have as it is. */
dim trial_symbol(trial *t, int index);

/* Random elements: floats from -1 to 1, and integers from -300 to 300 as far as the type goes. */
value *trial_input(trial *t, data_type type, int_list shape);
value *trial_constant(trial *t, data_type type, int_list shape);

/* Random elements from `low` to `high`. */
value *trial_input_in(trial *t, data_type type, int_list shape, double low, double high);
value *trial_constant_in(trial *t, data_type type, int_list shape, double low, double high);

/* An input of static shape with these elements. */
value *trial_input_data(trial *t, data_type type, int_list shape, const void *data);

void trial_output(trial *t, value *v);

typedef struct {
  void (*build)(trial *t);
  const void *context;
  const char *name; /* for messages; optional */
  uint64_t seed;
  device *device; /* offered each node before the CPU; optional */
  /* An element passes within absolute + relative * |expected|, or if both are NaN. Integers must be
   * equal. */
  double absolute, relative;
  bool specials; /* random float inputs also hold NaN, infinities and signed zeros */
  bool draws;    /* the graph has random nodes, so each run differs; it takes one round */
  /* The symbols' values in each round of runs, which share their executions. A round of all zeros
   * after the first ends the list. */
  int64_t sizes[TRIAL_ROUNDS][TRIAL_SYMBOLS];
  /* What the tuned plan must look like. */
  bool allow_reference; /* else no step may run on the reference evaluator */
  int steps;            /* their number, unless 0 */
  const char *uses;     /* the name of a step kind that must be there; optional */
  const char *avoids;   /* of one that must not */
  void (*inspect)(const plan *p, const void *context); /* optional */
} trial_spec;

void trial_check(const trial_spec *spec);

/* How many steps of the plan are of the kind with this name. */
int plan_count_steps(const plan *p, const char *kind_name);

#endif
