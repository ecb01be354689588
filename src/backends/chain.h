/* Element-wise nodes that run as one step, maybe as the tail of the product that feeds them. */
#ifndef WEFT_BACKENDS_CHAIN_H
#define WEFT_BACKENDS_CHAIN_H

#include "backends/view.h"

enum { CHAIN_MAX_LEAVES = 8, CHAIN_MAX_LINKS = 16 };

/* Slots name a chain's values: leaf i is slot i, and link i's result is CHAIN_MAX_LEAVES + i. */
typedef struct {
  const node *node;
  int operands[3]; /* slots, one for each of the node's inputs */
} chain_link;

typedef struct {
  int leaf_count, link_count;
  const value *leaves[CHAIN_MAX_LEAVES]; /* each broadcasts to the result's shape */
  chain_link links[CHAIN_MAX_LINKS];     /* in running order; the last is the root */
} chain;

/* Grows a chain backwards from the element-wise node `root`. It takes in a producer that `accepts`
 * agrees to, has the root's shape, and is used by nothing outside the chain. */
void chain_collect(const node *root, bool (*accepts)(const node *n), chain *out_chain);

/* The node behind a leaf, if that is its only output, has the root's shape and is used by nothing
 * outside the chain; else NULL. Such a node can run the chain on its result as it makes it. */
const node *chain_private_producer(const chain *c, int leaf);

static inline const value *chain_result(const chain *c) {
  return c->links[c->link_count - 1].node->outputs.items[0];
}

#endif
