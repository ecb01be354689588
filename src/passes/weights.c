/* Arithmetic on large constants, done once. Back ends read through views of them, so those stay. */
#include <string.h>

#include "base/half.h"
#include "base/integer.h"
#include "passes/match.h"
#include "passes/quantization.h"

/* Elements that a result may have if it outgrows its inputs, and if it is weights made float32. */
enum { MAX_GROWN_ELEMENTS = 1 << 20, MAX_CONVERTED_ELEMENTS = 1 << 28 };

/* Multiply-adds that are worth the reference evaluator's time at load. */
enum { MAX_PRODUCT_WORK = 1 << 26 };

/* The elements behind a constant or a view of one. */
static int64_t stored_count(const value *v) {
  int64_t count = static_count(v);
  for (; v->producer; v = input_of(v->producer, 0))
    count = min_i64(count, static_count(input_of(v->producer, 0)));
  return count;
}

static value *materialize(graph *g, value *v) {
  if (!v || v->data) return v;
  node view = *v->producer;
  value *source = materialize(g, input_of(&view, 0)), *copy = NULL;
  if (!source) return NULL;
  view.inputs = VALUES(source);
  return fold_evaluate(g, &view, &copy) ? copy : NULL;
}

/* How a constant that varies along at most one axis lines up with a dense result: element i meets
 * item i / run % count. */
typedef struct {
  int64_t count, run;
} repetition;

static bool match_repetition(const value *v, const value *result, repetition *out) {
  *out = (repetition){static_count(v), static_count(result)};
  int64_t run = 1;
  for (int i = 1; i <= v->rank && out->count > 1; i++) {
    int64_t size = result->shape[result->rank - i];
    if (v->shape[v->rank - i] != 1) {
      out->run = run;
      return size == out->count && size == v->shape[v->rank - i];
    }
    run *= size;
  }
  return true;
}

static void scale_floats(const char *in, float scale, int64_t count, float *out) {
  for (int64_t i = 0; i < count; i++) {
    float x = 0;
    memcpy(&x, in + i * (int64_t)sizeof x, sizeof x);
    out[i] = x * scale;
  }
}

static void scale_bytes(const value *v, int64_t begin, int zero, float scale, int64_t count,
                        float *out) {
  /* Flipping the top bit turns an int8 into a uint8 that is 128 higher. */
  int flip = v->type == WEFT_INT8 ? 128 : 0;
  const uint8_t *in = (const uint8_t *)v->data + begin;
  for (int64_t i = 0; i < count; i++) out[i] = (float)((in[i] ^ flip) - flip - zero) * scale;
}

static float *new_floats(graph *g, const value *like, value **out_value) {
  void *data = NULL;
  *out_value = graph_constant_new(g, WEFT_FLOAT32, like->rank, like->shape, &data);
  return data;
}

/* mul and dequantizeLinear by channel, many times faster than the reference evaluator. */
static value *scale_directly(graph *g, const node *n) {
  const value *x = input_of(n, 0), *scales = input_of(n, 1), *like = result_of(n);
  const value *zeros = n->op == OP_MUL ? NULL : input_of(n, 2);
  repetition r;
  if (like->type != WEFT_FLOAT32 || !value_same_shape(x, like) ||
      (n->op != OP_MUL && !type_is_byte(x->type)) || (zeros && !value_same_shape(zeros, scales)) ||
      !match_repetition(scales, like, &r))
    return NULL;
  value *result = NULL;
  float *out = new_floats(g, like, &result);
  int64_t total = out ? static_count(like) : 0;
  for (int64_t at = 0, item = 0; at < total;
       at += r.run, item = item + 1 < r.count ? item + 1 : 0) {
    float scale = (float)element_real(WEFT_FLOAT32, scales->data, item);
    if (n->op == OP_MUL) {
      scale_floats((const char *)x->data + at * (int64_t)sizeof(float), scale, r.run, out + at);
    } else {
      int zero = zeros ? (int)element_int(zeros->type, zeros->data, item) : 0;
      scale_bytes(x, at, zero, scale, r.run, out + at);
    }
  }
  return result;
}

static value *widen_directly(graph *g, const node *n) {
  const value *x = input_of(n, 0);
  if (result_of(n)->type != WEFT_FLOAT32 || !type_is_half(x->type)) return NULL;
  value *result = NULL;
  float *out = new_floats(g, x, &result);
  int64_t total = out ? static_count(x) : 0;
  for (int64_t i = 0; i < total; i++) {
    uint16_t bits = 0;
    memcpy(&bits, (const char *)x->data + i * (int64_t)sizeof bits, sizeof bits);
    out[i] = x->type == WEFT_FLOAT16 ? float16_to_float(bits) : bfloat16_to_float(bits);
  }
  return result;
}

static value *compute_directly(graph *g, const node *n) {
  if (n->op == OP_CAST) return widen_directly(g, n);
  return n->op == OP_MUL || n->op == OP_DEQUANTIZE_LINEAR ? scale_directly(g, n) : NULL;
}

/* `n` has static results, and constants or views of them for inputs. */
static bool evaluate(graph *g, const node *n, value **out_values) {
  node dense = *n;
  dense.inputs = copy_inputs(g, n);
  for (int i = 0; i < dense.inputs.count; i++) {
    dense.inputs.items[i] = materialize(g, input_of(n, i));
    if (input_of(n, i) && !dense.inputs.items[i]) return false;
  }
  if (graph_failed(g) || !fold_is_possible(&dense)) return false;
  out_values[0] = compute_directly(g, &dense);
  if (!out_values[0] && !fold_evaluate(g, &dense, out_values)) return false;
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
    if (v && (!is_constant(v) || static_count(v) > max_i64(stored_count(v), MAX_GROWN_ELEMENTS)))
      return false;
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
