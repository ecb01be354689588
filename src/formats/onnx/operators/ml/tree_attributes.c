/* Reading and checking the attributes of both generations of tree ensembles. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/memory.h"
#include "formats/onnx/operators/ml/common.h"
#include "formats/onnx/operators/ml/tree_draft.h"
#include "formats/onnx/spellings.h"

enum { ANY_COUNT = -1, LONGEST_NAME = 48, MAX_FEATURE = 1 << 29 };

#define PUSH(g, vector, item) \
  graph_try(g, VECTOR_PUSH(vector, item) ? WEFT_OK : WEFT_OUT_OF_MEMORY_ERROR)

value *tree_reals(onnx_node *n, const char *name) {
  char tensor_name[LONGEST_NAME];
  snprintf(tensor_name, sizeof tensor_name, "%s_as_tensor", name);
  value *list = ml_list(n, name, ONNX_FLOATS);
  value *stored = n->opset >= 3 ? ml_list(n, tensor_name, ONNX_TENSOR) : NULL;
  if (!stored || size_from_end(stored, 1) == 0) return list;
  if (!list) return stored;
  return graph_fail(n->graph, WEFT_DATA_ERROR, "it has both '%s' and '%s'", name, tensor_name);
}

/* The lists are long, so they are not copied, and are no dims. An absent one is empty. */
static int_list integers(onnx_node *n, const char *name, int count) {
  const attribute_proto *attribute = onnx_attribute(n, name, ONNX_INTS);
  const int_list list = attribute ? attribute->ints : (int_list){0};
  if (count != ANY_COUNT) onnx_check_count(n, name, list.count, count);
  return list;
}

static int count_of(const value *list) {
  return list && list->rank == 1 && list->shape[0] < INT32_MAX ? (int)list->shape[0] : 0;
}

static const value *counted(onnx_node *n, const char *name, const value *list, int count) {
  if (list && !type_is_float(list->type) && list->type != WEFT_UINT8) {
    graph_fail(n->graph, WEFT_TYPE_ERROR, "'%s' cannot hold %s", name, type_name(list->type));
  }
  onnx_check_count(n, name, count_of(list), count);
  return list;
}

static double real_of(const value *list, int index) {
  return element_real(list->type, list->data, index);
}

static int32_t in_range(graph *g, const char *name, int index, int64_t x, int64_t limit) {
  if (x >= 0 && x < limit) return (int32_t)x;
  graph_fail(g, WEFT_DATA_ERROR, "%s[%d] is %" PRId64 ", expected 0 to %" PRId64, name, index, x,
             limit - 1);
  return 0;
}

/* The lists that both generations have, with an item for each node. */
typedef struct {
  int count;
  int_list features, children[2], nan_passes;
  const value *thresholds;
} node_lists;

static const char *const child_lists[] = {"nodes_falsenodeids", "nodes_truenodeids"};

static node_lists read_node_lists(onnx_node *n, const char *name, const value *thresholds) {
  static const char nan_list[] = "nodes_missing_value_tracks_true";
  node_lists l = {.features = integers(n, "nodes_featureids", ANY_COUNT)};
  l.count = l.features.count;
  l.thresholds = counted(n, name, thresholds, l.count);
  for (int side = 0; side < 2; side++) l.children[side] = integers(n, child_lists[side], l.count);
  if (integers(n, nan_list, ANY_COUNT).count > 0) l.nan_passes = integers(n, nan_list, l.count);
  onnx_ignore(n, "nodes_hitrates");
  onnx_ignore(n, "nodes_hitrates_as_tensor");
  return l;
}

/* Node `i` without its children. */
static draft_branch branch_of(graph *g, const node_lists *l, int i, int test) {
  const int32_t feature = in_range(g, "nodes_featureids", i, l->features.items[i], MAX_FEATURE);
  return (draft_branch){{feature, test, l->nan_passes.count > 0 && l->nan_passes.items[i]},
                        real_of(l->thresholds, i),
                        i};
}

/* ---- The older operators, whose nodes are named by a tree's id and their own ---- */

typedef struct {
  int64_t id[2];
  int test;           /* TEST_COUNT for a leaf */
  int32_t handle;     /* as a child in the draft */
  int32_t vote_count; /* of a leaf */
} listed_node;

typedef struct {
  onnx_node *n;
  node_lists lists;
  listed_node *nodes;
  map by_id;
} listing;

static int test_named(graph *g, const char *mode) {
  for (int i = 0; onnx_tree_modes[i]; i++) {
    if (!strcmp(mode, onnx_tree_modes[i])) return i;
  }
  graph_fail(g, WEFT_DATA_ERROR, "'nodes_modes' has '%s', which is no mode", mode);
  return 0;
}

static void index_nodes(listing *l) {
  graph *g = l->n->graph;
  const int count = l->lists.count;
  const int_list trees = integers(l->n, "nodes_treeids", count);
  const int_list ids = integers(l->n, "nodes_nodeids", count);
  const attribute_proto *modes = onnx_attribute(l->n, "nodes_modes", ONNX_STRINGS);
  if (!onnx_check_count(l->n, "nodes_modes", modes ? modes->strings.count : 0, count)) return;
  for (int i = 0, branches = 0; modes && i < count && !graph_failed(g); i++) {
    listed_node *item = &l->nodes[i];
    *item = (listed_node){{trees.items[i], ids.items[i]}, test_named(g, modes->strings.items[i])};
    if (item->test != TEST_COUNT) item->handle = branches++;
    if (map_get(&l->by_id, item->id, sizeof item->id)) {
      graph_fail(g, WEFT_DATA_ERROR, "tree %" PRId64 " has two nodes with the id %" PRId64,
                 item->id[0], item->id[1]);
    } else if (!map_put(&l->by_id, item->id, sizeof item->id, item)) {
      graph_try(g, WEFT_OUT_OF_MEMORY_ERROR);
    }
  }
}

/* The node that item `index` of the list `name` refers to, or NULL after a failure. */
static listed_node *find_node(const listing *l, const char *name, int index, int64_t tree,
                              int64_t id) {
  listed_node *item = map_get(&l->by_id, (int64_t[]){tree, id}, sizeof item->id);
  if (item) return item;
  graph_fail(l->n->graph, WEFT_DATA_ERROR,
             "%s[%d] is %" PRId64 ", but tree %" PRId64 " has no such node", name, index, id, tree);
  return NULL;
}

/* Gives each leaf its run of the draft's votes, all blank, and sets its count back to 0. */
static void reserve_votes(listing *l, tree_draft *d) {
  for (listed_node *item = l->nodes; item < l->nodes + l->lists.count; item++) {
    if (item->test != TEST_COUNT) continue;
    item->handle = ~d->votes.count;
    do {
      draft_vote blank = {{NO_TARGET, --item->vote_count > 0}, .tree = item->id[0]};
      if (!PUSH(l->n->graph, &d->votes, blank)) return;
    } while (item->vote_count > 0);
    item->vote_count = 0;
  }
}

/* One pass counts each leaf's votes, and a second puts them in place. Old converters gave branches
 * votes too, which no row collects. With one target, only a leaf's first vote counts, as in ONNX
 * Runtime: skl2onnx repeats it for each class in the trees that give a row's leaf and path. */
static void gather_votes(listing *l, const char *prefix, int64_t targets, tree_draft *d) {
  onnx_node *n = l->n;
  graph *g = n->graph;
  static const char *const suffixes[] = {"ids", "treeids", "nodeids", "weights"};
  char names[4][LONGEST_NAME / 2];
  for (int i = 0; i < 4; i++) snprintf(names[i], sizeof names[i], "%s_%s", prefix, suffixes[i]);
  const int_list ids = integers(n, names[0], ANY_COUNT), trees = integers(n, names[1], ids.count),
                 nodes = integers(n, names[2], ids.count);
  const value *weights = counted(n, names[3], tree_reals(n, names[3]), ids.count);
  for (int pass = 0; pass < 2 && !graph_failed(g); pass++) {
    if (pass == 1) reserve_votes(l, d);
    for (int i = 0; i < ids.count && !graph_failed(g); i++) {
      listed_node *leaf = find_node(l, names[2], i, trees.items[i], nodes.items[i]);
      const int32_t target = in_range(g, names[0], i, ids.items[i], targets);
      if (!leaf || leaf->test != TEST_COUNT || (targets == 1 && leaf->vote_count > 0)) continue;
      if (pass == 1) {
        draft_vote *vote = &d->votes.items[~leaf->handle + leaf->vote_count];
        vote->vote.target = target;
        vote->weight = real_of(weights, i);
      }
      leaf->vote_count++;
    }
  }
}

/* A tree's root is its first node. */
static void link_nodes(listing *l, tree_draft *d) {
  graph *g = l->n->graph;
  map trees = {0};
  for (int i = 0; i < l->lists.count && !graph_failed(g); i++) {
    listed_node *item = &l->nodes[i];
    if (!map_get(&trees, item->id, sizeof *item->id)) {
      if (!map_put(&trees, item->id, sizeof *item->id, item))
        graph_try(g, WEFT_OUT_OF_MEMORY_ERROR);
      PUSH(g, &d->roots, item->handle);
    }
    if (item->test == TEST_COUNT) continue;
    draft_branch b = branch_of(g, &l->lists, i, item->test);
    for (int side = 0; side < 2; side++) {
      const listed_node *child =
          find_node(l, child_lists[side], i, item->id[0], l->lists.children[side].items[i]);
      if (child) b.branch.child[side] = child->handle;
    }
    PUSH(g, &d->branches, b);
  }
  map_free(&trees);
}

void tree_draft_read_listed(onnx_node *n, const char *prefix, int64_t targets, tree_draft *d) {
  listing l = {n, read_node_lists(n, "nodes_values", tree_reals(n, "nodes_values"))};
  l.nodes = memory_alloc_zeroed((size_t)l.lists.count, sizeof *l.nodes);
  if (!l.nodes) {
    graph_try(n->graph, WEFT_OUT_OF_MEMORY_ERROR);
    return;
  }
  index_nodes(&l);
  gather_votes(&l, prefix, targets, d);
  link_nodes(&l, d);
  map_free(&l.by_id);
  memory_free(l.nodes);
}

/* ---- TreeEnsemble, whose branches and leaves are named by their places in separate lists ---- */

enum { MODE_MEMBER = TEST_COUNT };

/* Makes branch `at` a chain of tests for equality, one for each member from `*next` up to a NaN. */
static void chain_members(graph *g, tree_draft *d, int at, const value *members, int *next) {
  if (*next >= count_of(members)) {
    graph_fail(g, WEFT_DATA_ERROR, "'membership_values' has no set for node %d", at);
    return;
  }
  draft_branch link = d->branches.items[at];
  link.branch.test = TEST_EQ;
  link.threshold = NAN; /* an empty set has this, which equals nothing */
  d->branches.items[at] = link;
  for (bool first = true; *next < count_of(members); first = false) {
    link.threshold = real_of(members, (*next)++);
    if (isnan(link.threshold)) return;
    if (!first) {
      if (!PUSH(g, &d->branches, link)) return;
      d->branches.items[at].branch.child[0] = d->branches.count - 1;
      at = d->branches.count - 1;
    }
    d->branches.items[at] = link;
  }
}

static void read_branches(onnx_node *n, const node_lists *l, tree_draft *d) {
  graph *g = n->graph;
  const value *modes = counted(n, "nodes_modes", ml_list(n, "nodes_modes", ONNX_TENSOR), l->count);
  const value *members = ml_list(n, "membership_values", ONNX_TENSOR);
  counted(n, "membership_values", members, count_of(members));
  const int_list to_leaf[] = {integers(n, "nodes_falseleafs", l->count),
                              integers(n, "nodes_trueleafs", l->count)};
  for (int i = 0; i < l->count && !graph_failed(g); i++) {
    const int64_t mode = element_int(modes->type, modes->data, i);
    draft_branch b = branch_of(g, l, i, in_range(g, "nodes_modes", i, mode, MODE_MEMBER + 1));
    for (int side = 0; side < 2; side++) {
      const bool leaf = to_leaf[side].items[i];
      const int32_t child = in_range(g, child_lists[side], i, l->children[side].items[i],
                                     leaf ? d->votes.count : l->count);
      b.branch.child[side] = leaf ? ~child : child;
    }
    PUSH(g, &d->branches, b);
  }
  int next = 0;
  for (int i = 0; i < l->count && !graph_failed(g); i++) {
    if (d->branches.items[i].branch.test == MODE_MEMBER) chain_members(g, d, i, members, &next);
  }
  onnx_check_count(n, "membership_values", count_of(members), next);
}

void tree_draft_read_indexed(onnx_node *n, int64_t targets, tree_draft *d) {
  graph *g = n->graph;
  const node_lists l = read_node_lists(n, "nodes_splits", ml_list(n, "nodes_splits", ONNX_TENSOR));
  const int_list ids = integers(n, "leaf_targetids", ANY_COUNT);
  const value *weights =
      counted(n, "leaf_weights", ml_list(n, "leaf_weights", ONNX_TENSOR), ids.count);
  for (int i = 0; i < ids.count && !graph_failed(g); i++) {
    draft_vote vote = {{in_range(g, "leaf_targetids", i, ids.items[i], targets)},
                       real_of(weights, i)};
    PUSH(g, &d->votes, vote);
  }
  read_branches(n, &l, d);
  onnx_require_attribute(n, "tree_roots");
  const int_list roots = integers(n, "tree_roots", ANY_COUNT);
  for (int i = 0; i < roots.count; i++) {
    const int32_t root = in_range(g, "tree_roots", i, roots.items[i], l.count);
    PUSH(g, &d->roots, root);
  }
}
