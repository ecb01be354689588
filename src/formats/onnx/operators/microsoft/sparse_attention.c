/* SparseAttention: grouped causal attention, where each head sees only some blocks of keys. */
#include "formats/onnx/operators/attention.h"

enum { PAST = 3, ROW_STARTS = PAST + 2, COLUMNS, TOTAL, LENGTHS, COSINES, SINES };

/* The compressed rows of each layout, as bool [layouts, blocks, blocks]. */
static value *read_layouts(onnx_node *n) {
  graph *g = n->graph;
  value *starts = onnx_ranked_input(n, ROW_STARTS, 2, 2),
        *columns = onnx_ranked_input(n, COLUMNS, 2, 2);
  dim blocks = checked_size(g, dim_sub(g->dims, starts->shape[1], 1), "the number of blocks");
  value *entries = op_unsqueeze(g, op_iota(g, starts->type, columns->shape[1]), 1);
  value *passed =
      op_lesser_or_equal(g, op_unsqueeze(g, op_slice_axis(g, starts, 1, 1, blocks), 1), entries);
  /* The entries that pad a layout fall in one more row, which is dropped. */
  value *rows = reduce_axis(g, OP_REDUCE_SUM, op_cast(g, passed, starts->type), 2, false);
  value *count = size_scalar(g, rows->type, blocks);
  columns = op_where(g, op_lesser(g, rows, count), columns, scalar_like(g, columns, 0));
  value *places =
      op_add(g, op_mul(g, rows, count), op_checked(g, columns, NEEDS_POSITION, INTS(blocks)));
  int_list flat = INTS(starts->shape[0], dim_mul(g->dims, starts->shape[1], blocks));
  value_list operands =
      VALUES(op_fill(g, WEFT_BOOL, flat, 0), places, op_fill(g, WEFT_BOOL, shape_of(places), 1));
  value *seen = graph_op(g, OP_SCATTER_ELEMENTS, operands, &(scatter_options){1});
  return op_slice_axis(g, reshape_axes(g, seen, 1, 2, INTS(starts->shape[1], blocks)), 1, 0,
                       blocks);
}

/* Whether each query, at `places` [batch, queries], sees each key. Heads take the layouts in turn.
 */
static value *visible_keys(onnx_node *n, const attention *a, value *places) {
  graph *g = n->graph;
  value *layouts = read_layouts(n), *keys = op_iota(g, WEFT_INT64, a->key->shape[2]);
  value *block = size_scalar(g, WEFT_INT64, onnx_int_in(n, "sparse_block_size", 0, 1, INT32_MAX));
  dim count = layouts->shape[0];
  graph_require_at_least(g, count, 1, "the number of layouts");
  value *own = op_binary(g, OP_MOD, op_iota(g, WEFT_INT64, a->query->shape[1]),
                         size_scalar(g, WEFT_INT64, count));
  value *seen = checked_gather(g, op_gather(g, layouts, own, 0), op_div(g, places, block), 1);
  seen = op_swap_axes(g, op_gather(g, seen, op_div(g, keys, block), 3), 0, 1);
  return op_logical_and(
      g, seen, op_lesser_or_equal(g, keys, op_unsqueeze(g, op_unsqueeze(g, places, 1), 3)));
}

/* A first prompt, which is as long as the total, starts at 0 even in a batch that is padded. */
static void import_sparse_attention(onnx_node *n) {
  graph *g = n->graph;
  attention a = microsoft_read_groups(n);
  attention_read_scale(n, &a);
  onnx_require_input(n, TOTAL);
  dim count = a.query->shape[2],
      total = checked_size(g, onnx_size(n, TOTAL, 0), "total_sequence_length");
  value *lengths = op_checked(g, onnx_ranked_input(n, LENGTHS, 1, 1), NEEDS_LENGTH, INTS(total));
  value *starts =
      op_relu(g, op_sub(g, op_cast(g, lengths, WEFT_INT64), size_scalar(g, WEFT_INT64, count)));
  value *places = op_add(g, op_unsqueeze(g, starts, 1), op_iota(g, WEFT_INT64, count));
  bool interleaved = onnx_flag(n, "rotary_interleaved", false);
  for (int i = COSINES; i <= SINES; i++) onnx_input_item(n, i);
  if (onnx_flag(n, "do_rotary", false)) {
    value *cosines = table_rows(g, onnx_ranked_input(n, COSINES, 2, 2), places);
    value *sines = table_rows(g, onnx_ranked_input(n, SINES, 2, 2), places);
    a.query = rotate_pairs(g, a.query, cosines, sines, interleaved);
    a.key = rotate_pairs(g, a.key, cosines, sines, interleaved);
  }
  for (int i = 0; i < 2; i++) {
    value **x = i ? &a.value : &a.key;
    value_list operands = VALUES(onnx_ranked_input(n, PAST + i, 4, 4), *x, starts);
    *x = graph_op(g, OP_WRITE_CACHE, operands, &(write_cache_options){total});
    onnx_set_output(n, 1 + i, *x);
    *x = op_slice_axis(g, *x, 2, 0, total);
  }
  a.keep = visible_keys(n, &a, places);
  onnx_set_output(n, 0, join_heads(g, attention_apply(g, &a, NULL)));
}

const onnx_operator microsoft_sparse_operators[] = {
    {"SparseAttention", import_sparse_attention, 1},
    {0},
};
