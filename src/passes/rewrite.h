/* Rewriting a graph in one pass over its nodes.
 *
 * A rule is shown a node whose inputs have been rewritten already. It looks back through their
 * producers and builds a replacement; the nodes that it makes are then shown to the rules in turn.
 * So rules compose without calling each other, and a pattern sees its parts in their final form. */
#ifndef WEFT_PASSES_REWRITE_H
#define WEFT_PASSES_REWRITE_H

#include "graph/target.h"
#include "passes/fold.h"

/* What a rule can apply to besides one operator. */
enum { ANY_OPERATOR = OP_COUNT, ANY_ELEMENTWISE, ANY_REDUCTION };

/* Rules see only pure nodes. One that does not apply gives NULL or false, and any nodes that it
 * made are dropped. A replacement with the right elements in another shape is reshaped. */
typedef struct {
  const char *name; /* NULL ends a list */
  int op;
  value *(*rewrite)(graph *g, const node *n); /* for a node with one output; or else */
  fold_function *rewrite_all;
} rule;

#define RULE(op, function) \
  { #function, op, function, NULL }
#define RULE_FOR_ALL_OUTPUTS(op, function) \
  { #function, op, NULL, function }

/* Merges equal nodes, and applies the first rule that fits each of the others. `lists` ends with
 * NULL. The graph is pruned before and after, and `uses` stay right throughout. */
void rewrite_graph(graph *g, const rule *const *lists);

static inline value *input_of(const node *n, int index) {
  return n->inputs.items[index];
}

static inline value *result_of(const node *n) {
  return n->outputs.items[0];
}

/* Like value_made_by, for a value that has no other use. */
static inline node *private_producer(const value *v, op_id op) {
  return v && v->uses == 1 ? value_made_by(v, op) : NULL;
}

/* A copy of the node's inputs, for a rule to change. Empty after a failure. */
value_list copy_inputs(graph *g, const node *n);

/* The node's operator on another first input and the same others. */
value *apply_to(graph *g, const node *n, value *first, const void *options);

extern const rule simplify_rules[], view_rules[], activation_rules[], normalization_rules[],
    attention_rules[], causal_rules[], widen_rules[], replacement_rules[], convolution_rules[],
    global_pool_rules[], channels_last_rules[], sink_rules[], sink_axis_rules[],
    quantization_rules[], weight_rules[], subnormal_rules[];

/* The second also turns checks into requirements for binding, which no file format keeps. */
extern const rule proved_check_rules[], bound_check_rules[];

#endif
