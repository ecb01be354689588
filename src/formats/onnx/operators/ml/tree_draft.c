/* Putting a draft's branches in order, and making it a node of the graph. */
#include "formats/onnx/operators/ml/tree_draft.h"

#include "base/memory.h"

void tree_draft_free(tree_draft *d) {
  VECTOR_FREE(&d->branches);
  VECTOR_FREE(&d->votes);
  VECTOR_FREE(&d->roots);
}

static void follow_leaf(const tree_draft *d, int32_t *child) {
  if (*child < 0) *child = ~d->votes.items[~*child].moved_to;
}

void tree_draft_drop_zeros(tree_draft *d) {
  draft_vote *votes = d->votes.items;
  int kept = 0;
  for (int i = 0, leaf_start = 0; i < d->votes.count; i++) {
    const draft_vote v = votes[i];
    votes[i].moved_to = kept;
    if (v.weight != 0 || (!v.vote.more && kept == leaf_start)) {
      votes[kept].vote = v.vote;
      votes[kept++].weight = v.weight;
    }
    if (v.vote.more) continue;
    votes[kept - 1].vote.more = false;
    leaf_start = kept;
  }
  for (int i = 0; i < d->branches.count; i++) {
    for (int side = 0; side < 2; side++) follow_leaf(d, &d->branches.items[i].branch.child[side]);
  }
  for (int i = 0; i < d->roots.count; i++) follow_leaf(d, &d->roots.items[i]);
  d->votes.count = kept;
}

enum { UNSEEN = -1, ON_PATH = -2 };

typedef struct {
  const draft_branch *branches;
  int32_t *places; /* by branch: its place in the order, once all below it have theirs */
  int32_t *path;
  int32_t unplaced; /* places are given from the last to the first */
} ordering;

/* A depth-first search with its own stack, as a tree may be a chain of any length. */
static bool place_below(graph *g, ordering *o, int32_t root) {
  if (root < 0 || o->places[root] != UNSEEN) return true;
  o->path[0] = root;
  for (int32_t depth = 1; depth > 0;) {
    const int32_t at = o->path[depth - 1];
    int32_t next = UNSEEN;
    o->places[at] = ON_PATH;
    for (int side = 1; side >= 0; side--) {
      const int32_t child = o->branches[at].branch.child[side];
      if (child >= 0 && o->places[child] == ON_PATH) {
        graph_fail(g, WEFT_DATA_ERROR, "a tree has a cycle: node %d of the lists leads back to %d",
                   o->branches[at].source, o->branches[child].source);
        return false;
      }
      if (child >= 0 && o->places[child] == UNSEEN) next = child;
    }
    if (next == UNSEEN) {
      o->places[at] = --o->unplaced;
      depth--;
    } else {
      o->path[depth++] = next;
    }
  }
  return true;
}

static int32_t placed(const int32_t *places, int32_t child) {
  return child < 0 ? child : places[child];
}

static value *build(graph *g, const tree_draft *d, const int32_t *places, value *x,
                    tree_options options) {
  void *thresholds, *weights, *branches, *votes, *roots;
  value *operands[] = {
      x,
      graph_constant_new(g, x->type, 1, (dim[]){d->branches.count}, &thresholds),
      graph_constant_new(g, x->type, 1, (dim[]){d->votes.count}, &weights),
      graph_constant_new(g, WEFT_INT32, 2, (dim[]){d->branches.count, 5}, &branches),
      graph_constant_new(g, WEFT_INT32, 2, (dim[]){d->votes.count, 2}, &votes),
      graph_constant_new(g, WEFT_INT32, 1, (dim[]){d->roots.count}, &roots)};
  if (graph_failed(g)) return x;
  for (int i = 0; i < d->branches.count; i++) {
    tree_branch b = d->branches.items[i].branch;
    for (int side = 0; side < 2; side++) b.child[side] = placed(places, b.child[side]);
    ((tree_branch *)branches)[places[i]] = b;
    element_set_real(x->type, thresholds, places[i], d->branches.items[i].threshold);
  }
  for (int i = 0; i < d->votes.count; i++) {
    ((tree_vote *)votes)[i] = d->votes.items[i].vote;
    element_set_real(x->type, weights, i, d->votes.items[i].weight);
  }
  for (int i = 0; i < d->roots.count; i++)
    ((int32_t *)roots)[i] = placed(places, d->roots.items[i]);
  return graph_op(g, OP_TREE_ENSEMBLE, (value_list){COUNT_OF(operands), operands}, &options);
}

value *tree_draft_build(graph *g, const tree_draft *d, value *x, tree_options options) {
  if (graph_failed(g)) return x;
  const int count = d->branches.count;
  int32_t *places = memory_alloc_zeroed((size_t)count, 2 * sizeof *places);
  if (!places) {
    graph_try(g, WEFT_OUT_OF_MEMORY_ERROR);
    return x;
  }
  for (int i = 0; i < count; i++) places[i] = UNSEEN;
  ordering o = {d->branches.items, places, places + count, count};
  bool sound = true;
  /* Each tree's branches end up together, and those that no root reaches before them all. */
  for (int i = d->roots.count - 1; sound && i >= 0; i--)
    sound = place_below(g, &o, d->roots.items[i]);
  for (int i = 0; sound && i < count; i++) sound = place_below(g, &o, i);
  if (sound) x = build(g, d, places, x, options);
  memory_free(places);
  return x;
}
