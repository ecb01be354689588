/* Control flow: extensions that run other graphs. Their operands may have any type, and a rank
 * that is unknown. Each defines, as it runs, those sizes of its outputs that cannot be told ahead.
 *
 * A nested graph is given what it reads from outside as inputs, in the operands' order. */
#ifndef WEFT_GRAPH_OPS_CONTROL_H
#define WEFT_GRAPH_OPS_CONTROL_H

#include "graph/graph.h"

/* What is known of an output. In options, NULL makes the shape rule work the list out; it is kept
 * there so that a copy of the node defines the same symbols. */
typedef struct {
  data_type type;
  int rank;
  dim shape[MAX_RANK];
} result_type;

result_type result_type_of(const value *v);

bool condition_always_holds(const value *condition);

/* if(condition, inputs...) runs one of two graphs. The condition has one element. */
typedef struct {
  graph *then_branch, *else_branch;
  const result_type *results;
} if_options;

/* Graphs that do part of a body's work. Either may be NULL. The body gets the outputs of the first,
 * and then a row of each output of the second, as further inputs. */
typedef struct {
  /* Runs once, if the body will. It takes the body's inputs after the carried ones. */
  graph *before;
  /* Runs for several iterations at once. It takes a vector of their numbers, the same inputs and
   * the outputs of `before`. It may fail for an iteration that the loop would never reach. */
  graph *ahead;
  dim row_size; /* the elements of the largest value in `ahead`, for one iteration */
} loop_stages;

/* loop(condition, carried..., inputs...) gives the last carried values, then the scans.
 *
 * The body takes (iteration, carried..., inputs...) and gives (condition, carried..., scans...). It
 * runs while the condition holds, at most `limit` times. The iteration is an int64 scalar. A
 * carried input has a symbol of its own for each size that changes. A scan is stacked on a new
 * first axis. */
typedef struct {
  graph *body;
  dim limit; /* may be symbolic */
  dim carried_count;
  dim outer_expressions; /* the length of the dim_table before the body was begun */
  const result_type *results;
  loop_stages stages; /* none until the loop is compiled; the row does not describe them */
} loop_options;

/* Whether a size that is met in the body has the same value outside it. */
static inline bool loop_size_is_outer(const loop_options *options, dim size) {
  return dim_is_static(size) || dim_index(size) < options->outer_expressions;
}

/* What a deferred graph must know of an input. It always knows the rank. */
typedef enum { KNOW_RANK, KNOW_SHAPE, KNOW_VALUE } knowledge;

/* The recipe of a graph that can be built only during a run. */
typedef struct deferred_part deferred_part;
struct deferred_part {
  const knowledge *needs; /* for each input */
  value_list constants;   /* those that `build` reads, which the runtime must keep alive */
  fold_function *fold;
  int result_count;
  const result_type *results; /* a size of 0 stands for one that varies */
  /* Fills in the empty graph `g`, which gets one input for each of `inputs`. It must serve all
   * inputs that agree with these as far as `needs` say. Any thread may call this. */
  weft_status (*build)(const deferred_part *part, const tensor *inputs, graph *g);
};

/* deferred(inputs...) */
typedef struct {
  const deferred_part *part;
  const result_type *results;
} deferred_options;

#endif
