#include "backends/cpu/product/int8/match.h"

#include <math.h>

#include "graph/compose.h"

#include "graph/ops/window.h"

static bool is_single(const value *v) {
  for (int axis = 0; v && axis < v->rank; axis++) {
    if (v->shape[axis] != 1) return false;
  }
  return true;
}

/* Whether `v` is absent, or a constant with one element or with `count` along a single axis. */
static bool is_vector(graph *g, const value *v, dim count) {
  if (!v || !v->data) return !v;
  dim longest = 1;
  for (int axis = 0; axis < v->rank; axis++) longest = max_i64(longest, v->shape[axis]);
  return value_count(g, v) == longest && (longest == 1 || longest == count);
}

static bool is_row(graph *g, const value *v, dim count) {
  return is_vector(g, v, count) && (is_single(v) || v->shape[v->rank - 1] == count);
}

/* Whether scale i belongs to column i of `weights`, a view of the constant that it scales. */
static bool scales_columns(graph *g, const value *scales, const view *weights, int axis) {
  const value *stored = weights->base;
  if (!is_vector(g, scales, weights->shape[axis])) return false;
  dim stride = 1;
  for (int own = scales->rank - 1; own >= 0; stride *= stored->shape[own--]) {
    if (scales->shape[own] == 1) continue;
    return stored->shape[own] == scales->shape[own] && weights->strides[axis] == stride &&
           view_covers_base(g, weights);
  }
  return true;
}

static bool match_dequantized_operands(graph *g, int8_product *p, view *out_weights) {
  value_list in = p->node->inputs;
  const node *input = view_quantized(g, in.items[0], &p->input);
  const node *weights = view_quantized(g, in.items[1], out_weights);
  if (!input || !weights || !out_weights->base->data) return false;
  if (in.items[0]->producer == input) {
    p->input_bytes = p->input.base;
    p->input = view_strided(g, p->input_bytes);
  }
  p->input_scale = input->inputs.items[1];
  p->input_zero = input->inputs.items[2];
  p->scales = weights->inputs.items[1];
  p->zeros = weights->inputs.items[2];
  p->bias = is_convolution(p) ? in.items[2] : NULL;
  return (!p->zeros || p->zeros->data) && (!p->bias || p->bias->data) &&
         scales_columns(g, p->scales, out_weights, is_convolution(p) ? 0 : out_weights->rank - 1);
}

static bool match_integer_operands(graph *g, int8_product *p, view *out_weights) {
  value_list in = p->node->inputs;
  const value *result = p->node->outputs.items[0];
  dim columns = result->shape[result->rank - 1];
  p->input_bytes = in.items[0];
  p->input = view_strided(g, p->input_bytes);
  *out_weights = view_strided(g, in.items[1]);
  p->input_zero = in.items[2];
  p->zeros = in.items[3];
  return is_row(g, p->offsets, columns) && is_row(g, p->scales, columns) &&
         (is_convolution(p) ? is_vector : is_row)(g, p->zeros, columns);
}

static bool match_filter(int8_product *p, const view *weights) {
  tensor t;
  if (!type_is_byte(weights->base->type) || !view_constant(weights, &t) || tensor_count(&t) == 0)
    return false;
  p->weights = weights->base;
  if (is_convolution(p)) {
    const conv_options *o = p->node->options;
    if (t.rank != 4 || o->layout != LAYOUT_NHWC || o->filter_layout != FILTER_OHWI) return false;
    p->filter = conv_as_filter(&t, o);
  } else {
    int depth = t.rank - 2, columns = t.rank - 1;
    if (tensor_span(&t, 0, depth) != 1) return false;
    p->filter = weights_matrix(t.data, t.shape[depth], t.shape[columns], t.strides[depth],
                               t.strides[columns]);
  }
  p->filter.type = t.type;
  return true;
}

static const node *private_input(const node *n, int index) {
  const value *v = n->inputs.items[index];
  return v->uses == 1 && value_same_shape(v, n->outputs.items[0]) ? v->producer : NULL;
}

/* Takes a scale that is constant, or single, or the product of two such. */
static bool match_scale(const value *v, int8_product *p) {
  const node *parts = value_made_by(v, OP_MUL);
  if (v->data) {
    p->scales = v;
    return true;
  }
  for (int i = 0; parts && i < 2; i++) {
    if (!parts->inputs.items[i]->data || !is_single(parts->inputs.items[!i])) continue;
    p->scales = parts->inputs.items[i];
    p->input_scale = parts->inputs.items[!i];
    return true;
  }
  p->input_scale = v;
  return is_single(v);
}

/* The cast that `n` multiplies by scales, or NULL. */
static const node *scaled_cast(const node *n, int8_product *p) {
  for (int i = 0; i < 2; i++) {
    const node *cast = private_input(n, i);
    if (cast && cast->op == OP_CAST) return match_scale(n->inputs.items[!i], p) ? cast : NULL;
  }
  return NULL;
}

/* Whether a constant is absent, or all 0. */
static bool is_zero(const value *v) {
  if (!v) return true;
  const tensor t = value_tensor(v);
  int64_t at = tensor_count(&t);
  while (at > 0 && element_int(v->type, v->data, at - 1) == 0) at--;
  return at == 0;
}

/* An integer operator's sums may wrap, but those that stand for floats must not. */
static bool sums_fit(const int8_product *p) {
  const int64_t largest_weight =
      UINT8_MAX - (p->filter.type == WEFT_INT8 && is_zero(p->zeros) ? INT8_MAX : 0);
  return tensor_span(&p->filter, FILTER_HEIGHT, FILTER_RANK) <=
         INT32_MAX / (UINT8_MAX * largest_weight);
}

bool match_int8_product(graph *g, const node *n, int8_product *out_product) {
  int8_product *p = out_product;
  bool is_float = n->op == OP_MATMUL || n->op == OP_CONV2D;
  *p = (int8_product){0};
  if (n->op == OP_MUL && n->outputs.items[0]->type == WEFT_FLOAT32) n = scaled_cast(n, p);
  if (n && n->op == OP_CAST && n->outputs.items[0]->type == WEFT_FLOAT32) n = private_input(n, 0);
  if (n && n->op == OP_ADD) {
    int constant = n->inputs.items[0]->data ? 0 : 1;
    p->offsets = n->inputs.items[constant];
    n = private_input(n, 1 - constant);
  }
  if (!n || !(is_float || n->op == OP_MATMUL_INTEGER || n->op == OP_CONV_INTEGER)) return false;
  if (n->inputs.items[0]->rank == MAX_RANK) return false; /* the step adds an axis to its input */
  p->node = n;
  view weights;
  return (is_float ? match_dequantized_operands : match_integer_operands)(g, p, &weights) &&
         type_is_byte(p->input.base->type) && is_single(p->input_scale) &&
         is_single(p->input_zero) && match_filter(p, &weights) && (!is_float || sums_fit(p));
}
