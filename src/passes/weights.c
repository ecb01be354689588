/* Arithmetic on large constants, done once. Back ends read through views of them, so those stay. */
#include "base/integer.h"
#include "passes/match.h"
#include "passes/quantization.h"

/* Elements that a result may have if it outgrows its inputs, and if it is weights made float32. */
enum { MAX_GROWN_ELEMENTS = 1 << 20, MAX_CONVERTED_ELEMENTS = 1 << 28 };

/* Multiply-adds that are worth the time at load. */
enum { MAX_PRODUCT_WORK = 1 << 26 };

/* The elements behind a constant or a view of one. */
static int64_t stored_count(const value *v) {
  int64_t count = static_count(v);
  for (; v->producer; v = input_of(v->producer, 0))
    count = min_i64(count, static_count(input_of(v->producer, 0)));
  return count;
}

bool is_compact_constant(const value *v) {
  return is_constant(v) && static_count(v) <= max_i64(stored_count(v), MAX_GROWN_ELEMENTS);
}

value *dense_constant(graph *g, value *v) {
  if (!v || v->data) return v;
  node view = *v->producer;
  value *source = dense_constant(g, input_of(&view, 0)), *copy = NULL;
  if (!source) return NULL;
  view.inputs = VALUES(source);
  return fold_evaluate(g, &view, &copy) ? copy : NULL;
}

/* `n` has static results, and constants or views of them for inputs. */
static bool evaluate(graph *g, const node *n, value **out_values) {
  node dense = *n;
  dense.inputs = copy_inputs(g, n);
  for (int i = 0; i < dense.inputs.count; i++) {
    dense.inputs.items[i] = dense_constant(g, input_of(n, i));
    if (input_of(n, i) && !dense.inputs.items[i]) return false;
  }
  if (graph_failed(g) || !fold_is_possible(&dense)) return false;
  if (!fold_evaluate(g, &dense, out_values)) return false;
  for (int i = 0; i < dense.inputs.count; i++) {
    const value *v = dense.inputs.items[i];
    if (v) value_evict(v, v->data, type_bytes(v->type, static_count(v)));
  }
  return true;
}

/* Whether all inputs are constant, and neither they nor the results take much more room than what
 * is stored for them. */
static bool is_compact(const node *n) {
  int64_t stored = 0;
  for (int i = 0; i < n->inputs.count; i++) {
    const value *v = input_of(n, i);
    if (v && !is_compact_constant(v)) return false;
    if (v) stored = min_i64(stored + stored_count(v), MAX_ELEMENTS);
  }
  for (int i = 0; i < n->outputs.count; i++)
    if (static_count(n->outputs.items[i]) > max_i64(stored, MAX_GROWN_ELEMENTS)) return false;
  return options_are_static(op_get(n->op)->options, n->options);
}

static bool is_conversion(const node *n) {
  return n->op == OP_CAST || n->op == OP_DEQUANTIZE_LINEAR;
}

/* Makes the node's result a constant where it stands, and leaves the node with nothing to do. */
static bool convert_in_place(graph *g, node *n) {
  value *converted = NULL, *result = result_of(n);
  if (!is_compact(n) || static_count(result) > MAX_CONVERTED_ELEMENTS ||
      !evaluate(g, n, &converted))
    return false;
  result->data = converted->data;
  result->storage = converted->storage;
  result->producer = NULL;
  n->outputs.count = 0;
  return true;
}

static bool is_small_view(const node *n) {
  return n->outputs.count == 1 && (op_get(n->op)->flags & OP_MOVES_DATA) &&
         static_count(result_of(n)) <= SMALL_ELEMENTS && fold_is_possible(n);
}

static bool has_narrow_weights(graph *g, const node *n) {
  (void)g;
  return weight_conversion_of(n) != NULL;
}

/* Folds the conversions of constants, apart from the weights of the products that `spares` picks.
 * Small views of the results are folded too, as the next rewrite would do. */
static bool convert_except(graph *g, bool (*spares)(graph *g, const node *product)) {
  map spared = {0};
  for (int i = 0; i < g->nodes.count && !graph_failed(g); i++) {
    const node *n = g->nodes.items[i];
    value *v = spares(g, n) ? result_of(weight_conversion_of(n)) : NULL;
    if (v && !map_put(&spared, &v->id, sizeof v->id, v)) graph_try(g, WEFT_OUT_OF_MEMORY_ERROR);
  }
  bool converted = false;
  for (int i = 0; i < g->nodes.count && !graph_failed(g); i++) {
    node *n = g->nodes.items[i];
    if (n->outputs.count != 1 || map_get(&spared, &result_of(n)->id, sizeof result_of(n)->id))
      continue;
    if (is_conversion(n) || is_small_view(n)) converted |= convert_in_place(g, n);
  }
  map_free(&spared);
  return converted;
}

/* Biases and scales go first, so that the target sees each product as it will when it lowers it. */
bool convert_weights(graph *g) {
  bool converted = convert_except(g, has_narrow_weights);
  return convert_except(g, target_keeps_weights) || converted;
}

static bool is_quick(const node *n) {
  int64_t count = static_count(result_of(n));
  if (n->op == OP_MATMUL) {
    const value *a = input_of(n, 0);
    return count <= MAX_PRODUCT_WORK / max_i64(a->shape[a->rank - 1], 1);
  }
  return (op_get(n->op)->flags & (OP_ELEMENTWISE | OP_MOVES_DATA)) || is_reduction(n->op) ||
         n->op == OP_RANGE || n->op == OP_TRIANGULAR || n->op == OP_QUANTIZE_LINEAR ||
         n->op == OP_SCATTER_ND || n->op == OP_SCATTER_ELEMENTS || n->op == OP_RESIZE ||
         n->op == OP_CUMULATIVE_SUM || n->op == OP_SOFTMAX || n->op == OP_LAYER_NORMALIZATION ||
         n->op == OP_RMS_NORMALIZATION;
}

static bool fold_large(graph *g, const node *n, value **out_values) {
  bool stays_a_view = is_constant(result_of(n)) && static_count(result_of(n)) > SMALL_ELEMENTS;
  return !is_conversion(n) && !stays_a_view && is_compact(n) && is_quick(n) &&
         evaluate(g, n, out_values);
}

const rule weight_rules[] = {RULE_FOR_ALL_OUTPUTS(ANY_OPERATOR, fold_large), {0}};
