/* Pack and Unpack: small codes to and from a stream of bits, least significant first. */
#include <inttypes.h>

#include "base/integer.h"
#include "formats/onnx/operators/compose.h"

/* `group` codes are the digits of one number, which takes `width` bits of the stream. */
typedef struct {
  int64_t radix, group, width;
  value *weights; /* of the digits: 1, radix, radix^2 and so on */
} code_form;

static code_form read_form(onnx_node *n) {
  graph *g = n->graph;
  const bool by_bits = node_proto_attribute(n->proto, "bits") != NULL;
  if (by_bits &&
      (node_proto_attribute(n->proto, "radix") || node_proto_attribute(n->proto, "group_size"))) {
    graph_fail(g, WEFT_DATA_ERROR, "it has both bits and radix or group_size, expected one form");
  }
  code_form form = {
      by_bits ? 1 << onnx_int_in(n, "bits", 0, 1, 8) : onnx_int_in(n, "radix", 0, 2, 256),
      by_bits ? 1 : onnx_int_in(n, "group_size", 0, 1, 62)};
  int64_t weights[62], limit = 1;
  for (int i = 0; i < form.group && !graph_failed(g); i++) {
    weights[i] = limit;
    if (checked_mul(limit, form.radix, &limit)) continue;
    graph_fail(g, WEFT_TYPE_ERROR,
               "radix^group_size is %" PRId64 "^%" PRId64 ", expected under 2^63", form.radix,
               form.group);
  }
  if (graph_failed(g)) return form;
  while ((uint64_t)(limit - 1) >> form.width) form.width++;
  form.weights = graph_constant(g, WEFT_UINT64, 1, &form.group, weights);
  return form;
}

/* Takes the last axis of `x` as a stream of `from` bits for each item, and cuts it into `count`
 * items of `to` bits. Zeros follow the stream's end. */
static value *recut(graph *g, value *x, int64_t from, int64_t to, dim count) {
  const int axis = x->rank - 1;
  /* The most items that one result can overlap. */
  const int64_t span = (to + from - 2) / from + 1;
  x = pad_axis(g, x, axis, 0, span, 0);
  value *starts = index_range(g, 0, to, count), *width = scalar_like(g, starts, (double)from);
  value *first = op_div(g, starts, width), *offset = op_binary(g, OP_MOD, starts, width), *y = NULL;
  for (int64_t k = 0; k < span; k++) {
    value *item = op_cast(g, op_gather(g, x, add_number(g, first, (double)k), axis), WEFT_UINT64);
    value *shift = k ? op_sub(g, scalar_like(g, offset, (double)(k * from)), offset) : offset;
    item = op_binary(g, k ? OP_SHIFT_LEFT : OP_SHIFT_RIGHT, item, op_cast(g, shift, WEFT_UINT64));
    y = y ? op_binary(g, OP_BITWISE_OR, y, item) : item;
  }
  const uint64_t mask = (UINT64_C(1) << to) - 1;
  return op_binary(g, OP_BITWISE_AND, y, graph_constant(g, WEFT_UINT64, 0, NULL, &mask));
}

static dim word_count(graph *g, dim groups, const code_form *form, data_type word) {
  return dim_ceil_div(g->dims, dim_mul(g->dims, groups, form->width), type_bits(word));
}

static void check_types(graph *g, data_type code, data_type word) {
  if (code != WEFT_UINT8) {
    graph_fail(g, WEFT_TYPE_ERROR, "the codes have type %s, expected uint8", type_name(code));
  }
  if (word != WEFT_UINT8 && word != WEFT_UINT32) {
    graph_fail(g, WEFT_TYPE_ERROR, "the words have type %s, expected uint8 or uint32",
               type_name(word));
  }
}

static void import_pack(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_ranked_input(n, 0, 1, MAX_RANK - 1);
  const int axis = onnx_axis(n, onnx_int(n, "axis", -1), x->rank), last = x->rank - 1;
  const data_type word = onnx_type(n, "output_type", WEFT_UINT8);
  const code_form form = read_form(n);
  check_types(g, x->type, word);
  if (graph_failed(g)) return;
  const dim count = x->shape[axis], groups = dim_ceil_div(g->dims, count, form.group);
  const dim missing = dim_sub(g->dims, dim_mul(g->dims, groups, form.group), count);
  x = pad_axis(g, move_axis(g, x, axis, last), last, 0, missing, 0);
  x = op_cast(g, reshape_axes(g, x, last, last + 1, INTS(groups, form.group)), WEFT_UINT64);
  x = reduce_axis(g, OP_REDUCE_SUM, op_mul(g, x, form.weights), last + 1, false);
  if (graph_failed(g)) return;
  x = recut(g, x, form.width, type_bits(word), word_count(g, groups, &form, word));
  onnx_set_output(n, 0, move_axis(g, op_cast(g, x, word), last, axis));
}

static void import_unpack(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_ranked_input(n, 0, 1, MAX_RANK - 1);
  const int axis = onnx_axis(n, onnx_int(n, "axis", -1), x->rank), last = x->rank - 1;
  onnx_require_input(n, 1);
  const dim count = checked_size(g, onnx_size(n, 1, 0), "count");
  const code_form form = read_form(n);
  check_types(g, WEFT_UINT8, x->type);
  if (graph_failed(g)) return;
  const dim groups = dim_ceil_div(g->dims, count, form.group);
  graph_require_equal(g, x->shape[axis], word_count(g, groups, &form, x->type),
                      "the number of words");
  x = move_axis(g, x, axis, last);
  if (graph_failed(g)) return;
  x = recut(g, x, type_bits(x->type), form.width, groups);
  x = op_div(g, op_unsqueeze(g, x, last + 1), form.weights);
  x = op_cast(g, op_binary(g, OP_MOD, x, scalar_like(g, x, (double)form.radix)), WEFT_UINT8);
  x = op_slice_axis(g, merge_axes(g, x, last, last + 2), last, 0, count);
  onnx_set_output(n, 0, move_axis(g, x, last, axis));
}

const onnx_operator onnx_packing_operators[] = {
    {"Pack", import_pack, 29},
    {"Unpack", import_unpack, 29},
    {0},
};
