#include "graph/ops/product.h"

#include <math.h>

#include "graph/compose.h"
#include "graph/decompose.h"
#include "graph/ops/rules.h"

static void add_matmul_output(graph *g, node *n, data_type type) {
  const value *a = n->inputs.items[0], *b = n->inputs.items[1];
  graph_require_equal(g, b->shape[b->rank - 2], a->shape[a->rank - 1], "the number of rows of b");
  int rank = 0;
  dim shape[MAX_RANK];
  rule_broadcast(g, &rank, shape, (int_list){a->rank - 2, a->shape});
  rule_broadcast(g, &rank, shape, (int_list){b->rank - 2, b->shape});
  shape[rank++] = a->shape[a->rank - 2];
  shape[rank++] = b->shape[b->rank - 1];
  node_add_output(g, n, type, rank, shape);
}

static void infer_matmul(graph *g, node *n) {
  add_matmul_output(g, n, n->inputs.items[0]->type);
}

static void infer_matmul_integer(graph *g, node *n) {
  const data_type type = n->inputs.items[0]->type;
  if (type_bits(type) >= 32 && !n->inputs.items[2] && !n->inputs.items[3]) {
    if (rule_type(g, n, 1, type)) add_matmul_output(g, n, type);
    return;
  }
  for (int i = 0; i < 2; i++) {
    rule_byte_operand(g, n, i, i + 2);
    rule_broadcasts_to(g, n, i + 2, shape_of(n->inputs.items[i]));
  }
  add_matmul_output(g, n, WEFT_INT32);
}

static void infer_gemm(graph *g, node *n) {
  const value *a = n->inputs.items[0], *b = n->inputs.items[1];
  const gemm_options *options = n->options;
  int a_rows = options->a_transpose ? 1 : 0, b_rows = options->b_transpose ? 1 : 0;
  graph_require_equal(g, b->shape[b_rows], a->shape[1 - a_rows], "the inner size of b");
  int_list shape = INTS(a->shape[a_rows], b->shape[1 - b_rows]);
  if (rule_broadcasts_to(g, n, 2, shape)) node_add_output(g, n, a->type, 2, shape.items);
}

static void infer_attention(graph *g, node *n) {
  const value *query = n->inputs.items[ATTENTION_QUERY], *key = n->inputs.items[ATTENTION_KEY];
  const value *values = n->inputs.items[ATTENTION_VALUE];
  attention_options *options = n->options;
  options->causal_offset = rule_bounded_offset(options->causal_offset);
  dim batch = graph_broadcast(g, query->shape[0], key->shape[0], "the key's batch size");
  batch = graph_broadcast(g, batch, values->shape[0], "the value's batch size");
  dim heads = query->shape[1], rows = query->shape[2];
  if (key->shape[1] != heads) rule_divides(g, heads, key->shape[1], "the number of query heads");
  graph_require_equal(g, values->shape[1], key->shape[1], "the number of value heads");
  graph_require_equal(g, key->shape[3], query->shape[3], "the key's depth");
  graph_require_equal(g, values->shape[2], key->shape[2], "the value's length");
  int_list scores = INTS(batch, heads, rows, key->shape[2]);
  rule_broadcasts_to(g, n, ATTENTION_BIAS, scores);
  rule_broadcasts_to(g, n, ATTENTION_KEEP, scores);
  rule_type(g, n, ATTENTION_KEEP, WEFT_BOOL);
  rule_shape(g, n, ATTENTION_SINK, INTS(heads));
  node_add_output(g, n, query->type, 4, (dim[]){batch, heads, rows, values->shape[3]});
}

const op_def product_ops[] = {
    {OP_MATMUL, "matmul",
     OPERANDS({"a", TYPES_FLOAT, RANK_FROM(2)},
              {"b", TYPES_FLOAT, RANK_FROM(2), OPERAND_SAME_TYPE}),
     NO_OPTIONS, infer_matmul, 0, ONE_OUTPUT(TYPES_FLOAT, RANK_FROM(2))},
    {OP_MATMUL_INTEGER, "matmulInteger",
     OPERANDS({"a", TYPES_BYTE, RANK_FROM(2)}, {"b", TYPES_BYTE, RANK_FROM(2)},
              {"aZeroPoint", TYPES_BYTE, ANY_RANK, OPERAND_OPTIONAL},
              {"bZeroPoint", TYPES_BYTE, ANY_RANK, OPERAND_OPTIONAL}),
     NO_OPTIONS, infer_matmul_integer, 0, ONE_OUTPUT(TYPE_BIT(WEFT_INT32), RANK_FROM(2))},
    {OP_GEMM, "gemm",
     OPERANDS({"a", TYPES_FLOAT, RANK(2)}, {"b", TYPES_FLOAT, RANK(2), OPERAND_SAME_TYPE},
              {"c", TYPES_FLOAT, 0, 2, OPTIONAL_SAME_TYPE}),
     OPTIONS({"alpha", OPTION_REAL, offsetof(gemm_options, alpha), 0, 1},
             {"beta", OPTION_REAL, offsetof(gemm_options, beta), 0, 1},
             {"aTranspose", OPTION_BOOL, offsetof(gemm_options, a_transpose)},
             {"bTranspose", OPTION_BOOL, offsetof(gemm_options, b_transpose)}),
     sizeof(gemm_options), infer_gemm, 0, ONE_OUTPUT(TYPES_FLOAT, RANK(2))},
    {OP_ATTENTION, "attention",
     OPERANDS({"query", TYPES_FLOAT, RANK(4)}, {"key", TYPES_FLOAT, RANK(4), OPERAND_SAME_TYPE},
              {"value", TYPES_FLOAT, RANK(4), OPERAND_SAME_TYPE},
              {"bias", TYPES_FLOAT, 0, 4, OPTIONAL_SAME_TYPE},
              {"keep", TYPES_LOGICAL, 0, 4, OPERAND_OPTIONAL},
              {"sink", TYPES_FLOAT, RANK(1), OPTIONAL_SAME_TYPE}),
     OPTIONS({"scale", OPTION_REAL, offsetof(attention_options, scale), 0, 1},
             {"fill", OPTION_REAL, offsetof(attention_options, fill), 0, -INFINITY},
             {"causal", OPTION_BOOL, offsetof(attention_options, causal)},
             {"causalOffset", OPTION_INT, offsetof(attention_options, causal_offset),
              OPTION_SIGNED | OPTION_SYMBOLIC},
             {"zeroNaN", OPTION_BOOL, offsetof(attention_options, zero_nan)},
             {"zeroMasked", OPTION_BOOL, offsetof(attention_options, zero_masked)},
             {"softcap", OPTION_REAL, offsetof(attention_options, softcap)}),
     sizeof(attention_options), infer_attention, 0, ONE_OUTPUT(TYPES_FLOAT, RANK(4)),
     .decompose = decompose_attention},
    {0},
};
