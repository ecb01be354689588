#include "backends/chain.h"

/* The nodes of a chain under construction, each before the ones that feed it. */
typedef struct {
  int count;
  const node *nodes[CHAIN_MAX_LINKS];
} members;

static int member_index(const members *m, const node *n) {
  for (int i = 0; i < m->count; i++) {
    if (m->nodes[i] == n) return i;
  }
  return -1;
}

static int uses_by(const node *n, const value *v) {
  int uses = 0;
  for (int i = 0; i < n->inputs.count; i++) uses += n->inputs.items[i] == v;
  return uses;
}

/* Numbers the members' operands. False if they have too many leaves. */
static bool link_members(const members *m, chain *c) {
  *c = (chain){.link_count = m->count};
  for (int i = 0; i < m->count; i++) {
    chain_link *link = &c->links[i];
    link->node = m->nodes[m->count - 1 - i];
    for (int k = 0; k < link->node->inputs.count; k++) {
      const value *v = link->node->inputs.items[k];
      int member = member_index(m, v->producer), leaf = 0;
      if (member >= 0) {
        link->operands[k] = CHAIN_MAX_LEAVES + m->count - 1 - member;
        continue;
      }
      while (leaf < c->leaf_count && c->leaves[leaf] != v) leaf++;
      if (leaf == CHAIN_MAX_LEAVES) return false;
      if (leaf == c->leaf_count) c->leaves[c->leaf_count++] = v;
      link->operands[k] = leaf;
    }
  }
  return true;
}

const node *chain_private_producer(const chain *c, int leaf) {
  const value *v = c->leaves[leaf];
  int uses = 0;
  for (int i = 0; i < c->link_count; i++) uses += uses_by(c->links[i].node, v);
  bool private = v->producer && v->producer->outputs.count == 1 && v->uses == uses &&
                 value_same_shape(v, chain_result(c));
  return private ? v->producer : NULL;
}

void chain_collect(const node *root, bool (*accepts)(const node *n), chain *out_chain) {
  members m = {1, {root}};
  link_members(&m, out_chain);
  /* A producer joins only after all of its users have, which keeps the members in order. */
  for (int leaf = 0; leaf < out_chain->leaf_count && m.count < CHAIN_MAX_LINKS; leaf++) {
    const node *n = chain_private_producer(out_chain, leaf);
    if (!n || !(op_get(n->op)->flags & OP_ELEMENTWISE) || !accepts(n)) continue;
    chain grown;
    m.nodes[m.count++] = n;
    if (link_members(&m, &grown)) {
      *out_chain = grown;
      leaf = -1;
    } else {
      m.count--;
    }
  }
}
