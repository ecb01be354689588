/* Tree ensembles, pairwise coupling and lookups, as operators of ai.onnx.ml. */
#include "graph/ops/classical.h"

#include "base/memory.h"
#include "formats/onnx_export/writer.h"
#include "graph/lookup.h"
#include "graph/ops/strings.h"

/* The attributes of a TreeEnsembleRegressor that list numbers. */
enum { TREE_IDS, NODE_IDS, FEATURES, NAN_PASSES, FALSE_IDS, TRUE_IDS, NODE_LISTS };
enum { VOTE_TREES = NODE_LISTS, VOTE_NODES, VOTE_TARGETS, INT_LISTS };
enum { THRESHOLDS, WEIGHTS, REAL_LISTS };

typedef struct {
  value *const *operands;
  VECTOR(dim) ints[INT_LISTS];
  VECTOR(double) reals[REAL_LISTS];
  VECTOR(const char *) modes;
  VECTOR(int32_t) met; /* the tree's branches and leaves so far; a place here is a node's id */
  int32_t *places;     /* by branch: where it was last put in `met` */
  bool exhausted;
} tree_lists;

#define ADD(lists, vector, item) ((lists)->exhausted |= !VECTOR_PUSH(&(lists)->vector, item))

/* A branch that several share is listed once in a tree. A leaf is listed for each way to it. */
static dim node_id(tree_lists *l, int32_t child) {
  if (child >= 0) {
    const int32_t place = l->places[child];
    if (place < l->met.count && l->met.items[place] == child) return place;
    l->places[child] = l->met.count;
  }
  ADD(l, met, child);
  return l->met.count - 1;
}

static void list_votes(tree_lists *l, dim tree, dim id, int32_t first) {
  const value *weights = l->operands[TREE_WEIGHTS];
  tree_vote vote = {.more = true};
  for (int32_t i = first; vote.more; i++) {
    vote = tree_vote_at(l->operands[TREE_VOTES]->data, i);
    if (vote.target == NO_TARGET) continue;
    ADD(l, ints[VOTE_TREES], tree);
    ADD(l, ints[VOTE_NODES], id);
    ADD(l, ints[VOTE_TARGETS], vote.target);
    ADD(l, reals[WEIGHTS], element_real(weights->type, weights->data, i));
  }
}

static void list_tree(tree_lists *l, dim tree) {
  const value *thresholds = l->operands[TREE_THRESHOLDS];
  l->met.count = 0;
  node_id(l, (int32_t)element_int(WEFT_INT32, l->operands[TREE_ROOTS]->data, tree));
  for (int id = 0; id < l->met.count && !l->exhausted; id++) {
    const int32_t at = l->met.items[id];
    tree_branch b = {.test = TEST_COUNT};
    dim row[NODE_LISTS] = {tree, id};
    if (at < 0) {
      list_votes(l, tree, id, ~at);
    } else {
      b = tree_branch_at(l->operands[TREE_BRANCHES]->data, at);
      row[FEATURES] = b.feature;
      row[NAN_PASSES] = b.nan_passes != 0;
      for (int side = 0; side < 2; side++) row[FALSE_IDS + side] = node_id(l, b.child[side]);
    }
    for (int k = 0; k < NODE_LISTS; k++) ADD(l, ints[k], row[k]);
    ADD(l, modes, onnx_tree_modes[b.test]);
    ADD(l, reals[THRESHOLDS], at < 0 ? 0 : element_real(thresholds->type, thresholds->data, at));
  }
}

static void append_lists(onnx_writer *w, const tree_lists *l, bool wide) {
  static const char *const int_names[INT_LISTS] = {
      "nodes_treeids",      "nodes_nodeids",
      "nodes_featureids",   "nodes_missing_value_tracks_true",
      "nodes_falsenodeids", "nodes_truenodeids",
      "target_treeids",     "target_nodeids",
      "target_ids"};
  static const char *const real_names[REAL_LISTS][2] = {
      {"nodes_values", "nodes_values_as_tensor"}, {"target_weights", "target_weights_as_tensor"}};
  for (int k = 0; k < INT_LISTS; k++) {
    encode_node_attribute(
        w->body,
        &(attribute_proto){int_names[k], ONNX_INTS, .ints = {l->ints[k].count, l->ints[k].items}});
  }
  encode_node_attribute(w->body, &(attribute_proto){"nodes_modes", ONNX_STRINGS,
                                                    .strings = {l->modes.count, l->modes.items}});
  for (int k = 0; k < REAL_LISTS; k++) {
    const real_list reals = {l->reals[k].count, l->reals[k].items};
    if (wide) {
      encode_vector_attribute(w->body, real_names[k][1], WEFT_FLOAT64, reals.count, reals.items);
    } else {
      encode_node_attribute(w->body,
                            &(attribute_proto){real_names[k][0], ONNX_FLOATS, .reals = reals});
    }
  }
}

/* TreeEnsembleRegressor is the operator whose leaves may have several votes. It gives float32. */
static void write_trees(onnx_writer *w, const node *n) {
  static const char *const rules[] = {"SUM", "MIN", "MAX"};
  const tree_options *o = n->options;
  const data_type type = n->outputs.items[0]->type;
  tree_lists l = {n->inputs.items};
  l.places = memory_alloc_zeroed((size_t)l.operands[TREE_BRANCHES]->shape[0], sizeof *l.places);
  l.exhausted = !l.places;
  for (dim t = 0; t < l.operands[TREE_ROOTS]->shape[0] && !l.exhausted; t++) list_tree(&l, t);
  if (graph_try(w->graph, l.exhausted ? WEFT_OUT_OF_MEMORY_ERROR : WEFT_OK)) {
    const char *input = operand(w, 0);
    if (type_is_half(type)) refuse_export(w->graph, n, "it sums in 16 bits");
    const char *votes = fresh_name(w, "votes");
    const size_t begun =
        begin_ml_node(w, "TreeEnsembleRegressor", input, NAMES(votes),
                      ATTRIBUTES(INT_ATTRIBUTE("n_targets", o->targets),
                                 STRING_ATTRIBUTE("aggregate_function", rules[o->aggregate])));
    append_lists(w, &l, type == WEFT_FLOAT64);
    encode_end(w->body, begun);
    finish_cast(w, votes, WEFT_FLOAT32);
  }
  for (int k = 0; k < INT_LISTS; k++) VECTOR_FREE(&l.ints[k]);
  for (int k = 0; k < REAL_LISTS; k++) VECTOR_FREE(&l.reals[k]);
  VECTOR_FREE(&l.modes);
  VECTOR_FREE(&l.met);
  memory_free(l.places);
}

/* Its square is the size of the largest attribute. */
enum { MAX_WRITTEN_PAIRS = 1 << 13 };

/* Only SVMClassifier couples probabilities, so this is one whose decisions are its input. The pair
 * i < j has one support vector, of class i, which picks out that pair's column. */
static void write_coupling(onnx_writer *w, const node *n) {
  graph *g = w->graph;
  const int classes = (int)((const coupling_options *)n->options)->classes;
  const int pairs = classes * (classes - 1) / 2;
  if (pairs > MAX_WRITTEN_PAIRS) {
    refuse_export(g, n, "it has over 128 classes");
    return;
  }
  double *vectors = ARENA_NEW(g->memory, double, (size_t)(pairs * (pairs + classes + 1)));
  dim *labels = ARENA_NEW(g->memory, dim, (size_t)(2 * classes));
  if (!graph_try(g, vectors && labels ? WEFT_OK : WEFT_OUT_OF_MEMORY_ERROR)) return;
  double *zeros = vectors + (ptrdiff_t)pairs * pairs, *ones = zeros + pairs,
         *weights = ones + pairs;
  dim *sizes = labels + classes;
  for (int i = 0, pair = 0; i < classes; i++) {
    labels[i] = i;
    sizes[i] = classes - 1 - i;
    for (int j = i + 1; j < classes; j++, pair++) {
      vectors[pair * pairs + pair] = ones[pair] = weights[(j - 1) * pairs + pair] = 1;
    }
  }
  const char *input = emit_cast(w, operand(w, 0), n->inputs.items[0]->type, WEFT_FLOAT32);
  const char *probabilities = fresh_name(w, "probabilities");
  const attribute_list attributes =
      ATTRIBUTES({"classlabels_ints", ONNX_INTS, .ints = {classes, labels}},
                 {"vectors_per_class", ONNX_INTS, .ints = {classes, sizes}},
                 {"kernel_params", ONNX_FLOATS, .reals = {3, (const double[3]){0}}},
                 {"support_vectors", ONNX_FLOATS, .reals = {pairs * pairs, vectors}},
                 {"coefficients", ONNX_FLOATS, .reals = {(classes - 1) * pairs, weights}},
                 {"rho", ONNX_FLOATS, .reals = {pairs, zeros}},
                 {"prob_a", ONNX_FLOATS, .reals = {pairs, ones}},
                 {"prob_b", ONNX_FLOATS, .reals = {pairs, zeros}});
  encode_end(w->body, begin_ml_node(w, "SVMClassifier", input,
                                    NAMES(fresh_name(w, "winners"), probabilities), attributes));
  finish_cast(w, probabilities, WEFT_FLOAT32);
}

/* Equal keys are given one position, since runtimes differ over which of them counts. */
static void write_lookup(onnx_writer *w, const node *n) {
  const key_table *table = ((const prepared_options *)n->options)->prepared;
  const tensor keys = key_table_keys(table);
  const int64_t count = keys.shape[0];
  int64_t *places = ARENA_NEW(w->graph->memory, int64_t, count);
  if (!places) return;
  for (int64_t i = 0; i < count; i++) places[i] = key_table_find(table, keys.data, i);
  const size_t begun = begin_ml_node(w, "LabelEncoder", operand(w, 0), names_of(w, n->outputs),
                                     ATTRIBUTES(INT_ATTRIBUTE("default_int64", count)));
  encode_vector_attribute(w->body, "keys_tensor", keys.type, count, keys.data);
  encode_vector_attribute(w->body, "values_tensor", WEFT_INT64, count, places);
  encode_end(w->body, begun);
}

const export_def classical_exports[] = {
    {OP_LOOKUP, "LabelEncoder", 0, write_lookup},
    {OP_TREE_ENSEMBLE, "TreeEnsembleRegressor", 0, write_trees},
    {OP_PAIRWISE_COUPLING, "SVMClassifier", 0, write_coupling},
    {OP_COUNT},
};
