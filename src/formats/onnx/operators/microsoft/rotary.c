/* ONNX Runtime's rotary embeddings, for one position of each token or for three. */
#include "formats/onnx/operators/attention.h"

static void read_rotary_defaults(onnx_node *n) {
  onnx_int_in(n, "is_packed_batching", 0, 0, 0);
  if (onnx_real(n, "scale", 1) != 1) {
    graph_fail(n->graph, WEFT_NOT_SUPPORTED_ERROR,
               "the attribute 'scale' is not 1, the only one supported");
  }
}

/* The heads of `x`, if the node does not say. */
static dim implied_heads(graph *g, const value *x, const value *cosines) {
  if (x->rank != 3) return 0;
  return dim_floor_div(g->dims, x->shape[2], dim_mul(g->dims, cosines->shape[1], 2));
}

/* A vector of positions holds only the first one. */
static void import_rotary_embedding(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_ranked_input(n, 0, 3, 4), *positions = onnx_ranked_input(n, 1, 0, 2);
  value *cosines = onnx_ranked_input(n, 2, 2, 2), *sines = onnx_ranked_input(n, 3, 2, 2);
  read_rotary_defaults(n);
  if (positions->rank < 2) {
    positions = op_add(g, op_reshape(g, positions, INTS(1, 1)),
                       op_iota(g, positions->type, size_from_end(x, 2)));
  }
  onnx_set_rotated(n, x, cosines, sines, positions, implied_heads(g, x, cosines));
}

/* Which of a token's three positions turns each pair: by sections, or taking turns for as long as
 * each section lasts. */
static value *position_streams(onnx_node *n, dim most_pairs) {
  graph *g = n->graph;
  int_list sections = onnx_ints(n, "mrope_section");
  bool take_turns = onnx_flag(n, "mrope_layout", false);
  dim pairs = 0;
  onnx_check_count(n, "mrope_section", sections.count, 3);
  for (int i = 0; i < 3 && !graph_failed(g); i++) {
    graph_require_at_least(g, sections.items[i], 0, "a section");
    pairs = dim_add(g->dims, pairs, sections.items[i]);
  }
  /* The table's width may be dynamic, and then does not bound the constant below. */
  graph_require_at_least(g, UINT16_MAX, pairs, "the limit on the sum of mrope_section");
  graph_require_at_least(g, most_pairs, pairs, "the width of cos_cache");
  void *data = NULL;
  value *streams = graph_constant_new(g, WEFT_INT64, 1, &pairs, &data);
  for (int64_t i = 0; data && !graph_failed(g) && i < pairs; i++) {
    const dim *size = sections.items;
    ((int64_t *)data)[i] =
        take_turns ? (i / 3 < size[i % 3] ? i % 3 : 0) : (i >= size[0]) + (i >= size[0] + size[1]);
  }
  return streams;
}

/* Positions are [3, batch, length]: in time, height and width. */
static void import_multimodal_rotary_embedding(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_ranked_input(n, 0, 3, 4), *positions = onnx_ranked_input(n, 1, 3, 3);
  value *tables[] = {onnx_ranked_input(n, 2, 2, 2), onnx_ranked_input(n, 3, 2, 2)};
  read_rotary_defaults(n);
  dim heads = implied_heads(g, x, tables[0]);
  graph_require_equal(g, positions->shape[0], 3, "the number of positions for a token");
  positions = op_checked(g, positions, NEEDS_POSITION, INTS(tables[0]->shape[0]));
  positions = op_gather(g, positions, position_streams(n, tables[0]->shape[1]), 0);
  value *rows = merge_axes(g, move_axis(g, positions, 0, 2), 0, 2);
  for (int i = 0; i < 2; i++) {
    value *picked = graph_op(g, OP_GATHER_ELEMENTS, VALUES(tables[i], rows), &(axis_options){0});
    tables[i] = reshape_axes(g, picked, 0, 1, sizes_of(positions, 1, 3));
  }
  onnx_set_rotated(n, x, tables[0], tables[1], NULL, heads);
}

const onnx_operator microsoft_rotary_operators[] = {
    {"MRotaryEmbedding", import_multimodal_rotary_embedding, 1},
    {"RotaryEmbedding", import_rotary_embedding, 1},
    {0},
};
