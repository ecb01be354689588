/* A product by weights in blocks that has an accuracy level. Only ONNX Runtime's MatMulNBits can
 * say that, so the product is written as one; others stay DequantizeLinear and MatMul. */
#include "base/integer.h"
#include "formats/onnx_export/writer.h"

enum { LEAST_BLOCK = 16 };

/* The input of the node that makes `v`, if it has this operator; else `v`. */
static value *before(value *v, op_id op) {
  return value_made_by(v, op) ? v->producer->inputs.items[0] : v;
}

/* The constant, or the single element that `v` repeats. Nibbles may have been widened on the way.
 */
static const value *stored_zeros(value *v) {
  value *repeated = before(before(v, OP_CAST), OP_EXPAND), *element = before(repeated, OP_CAST);
  if (v->data) return v;
  double x = 0;
  return element->type == v->type && value_scalar(element, &x) ? element : NULL;
}

/* The dequantizeLinear whose rows, maybe without their padding, are the product's columns. */
static const node *blocked_weights(const node *product) {
  const node *transpose = value_made_by(product->inputs.items[1], OP_TRANSPOSE);
  value *rows = transpose ? transpose->inputs.items[0] : NULL;
  if (!rows || rows->rank != 2 || !value_is_static(rows)) return NULL;
  const node *slice = value_made_by(rows, OP_SLICE);
  const node *n = value_made_by(before(rows, OP_SLICE), OP_DEQUANTIZE_LINEAR);
  const slice_options *cut = slice ? slice->options : NULL;
  if (!n || ((const dequantize_options *)n->options)->accuracy_level == 0 ||
      ((const transpose_options *)transpose->options)->permutation.items[0] != 1 ||
      (cut && !(all_equal(cut->starts, 0) && all_equal(cut->strides, 1)))) {
    return NULL;
  }
  const value *levels = n->inputs.items[0], *scales = n->inputs.items[1];
  if (!levels->data || !scales->data || !stored_zeros(n->inputs.items[2]) ||
      (levels->type != WEFT_UINT4 && levels->type != WEFT_UINT8) ||
      !(TYPE_BIT(scales->type) & TYPES_FLOAT) || levels->shape[0] != rows->shape[0] ||
      scales->shape[0] != rows->shape[0] || scales->shape[1] == 0) {
    return NULL;
  }
  dim block = levels->shape[1] / scales->shape[1];
  bool fits = block >= LEAST_BLOCK && (block & (block - 1)) == 0 &&
              ceil_div(rows->shape[1], block) == scales->shape[1];
  return fits ? n : NULL;
}

/* Each row starts at a byte. NULL if they are the default, in the middle of the range. */
static value *packed_zeros(graph *g, const value *zeros, const value *scales) {
  const int bits = type_bits(zeros->type);
  const bool single = value_count(g, zeros) == 1;
  if (single && element_int(zeros->type, zeros->data, 0) == 1 << (bits - 1)) return NULL;
  dim blocks = scales->shape[1], shape[] = {scales->shape[0], ceil_div(blocks * bits, 8)};
  void *data;
  value *packed = graph_constant_new(g, WEFT_UINT8, 2, shape, &data);
  for (int64_t i = 0; data && i < shape[0] * blocks; i++) {
    element_set_int(zeros->type, data, i / blocks * shape[1] * 8 / bits + i % blocks,
                    element_int(zeros->type, zeros->data, single ? 0 : i));
  }
  return packed;
}

void take_in_blocked_weights(graph *g) {
  bool changed = false;
  for (int i = 0; i < g->nodes.count && !graph_failed(g); i++) {
    node *n = g->nodes.items[i];
    const node *weights = n->op == OP_MATMUL ? blocked_weights(n) : NULL;
    if (!weights) continue;
    value *levels = weights->inputs.items[0], *scales = weights->inputs.items[1];
    dim bits = type_bits(levels->type), block = levels->shape[1] / scales->shape[1];
    dim shape[] = {levels->shape[0], scales->shape[1], block * bits / 8};
    value *operands[] = {n->inputs.items[0],
                         graph_constant_in(g, WEFT_UINT8, 3, shape, levels->data, levels->storage),
                         scales, packed_zeros(g, stored_zeros(weights->inputs.items[2]), scales)};
    attribute_proto fields[] = {
        INT_ATTRIBUTE("K", n->inputs.items[1]->shape[0]), INT_ATTRIBUTE("N", shape[0]),
        INT_ATTRIBUTE("bits", bits), INT_ATTRIBUTE("block_size", block),
        INT_ATTRIBUTE("accuracy_level",
                      ((const dequantize_options *)weights->options)->accuracy_level)};
    attribute_list list = {COUNT_OF(fields), arena_copy(g->memory, fields, 1, sizeof fields)};
    n->options = arena_copy(g->memory, &list, 1, sizeof list);
    value **kept = arena_copy(g->memory, operands, 1, sizeof operands);
    if (kept) n->inputs = (value_list){COUNT_OF(operands), kept};
    changed = true;
  }
  if (changed && !graph_failed(g)) graph_prune(g);
}

void write_matmul(onnx_writer *w, const node *n) {
  name_list inputs = names_of(w, n->inputs);
  if (n->inputs.count == 2) {
    finish(w, inputs, NO_ATTRIBUTES);
    return;
  }
  finish_microsoft(w, "MatMulNBits", inputs, *(const attribute_list *)n->options);
}
