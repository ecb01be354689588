/* Attention between quantised products, against the reference evaluator. Scales are powers of two,
 * so only softmax rounds differently, which now and then moves a weight by one level. */
#include "graph/ops/movement.h"
#include "support/draws.h"
#include "support/instruction_sets.h"

typedef enum { FUSES, SCORES_ARE_READ, OTHER_AXIS, ZEROS_BY_ROW, VARIANTS } variant;

typedef struct {
  value *bytes;
  double scale, zero;
} quantized;

static value *single(trial *t, data_type type, double x) {
  return op_raise_rank(t->graph, graph_scalar(t->graph, type, x), 4);
}

static quantized draw_levels(trial *t, value *bytes, data_type type, double scale) {
  const double middle = type == WEFT_UINT8 ? 128 : 0;
  return (quantized){bytes, scale, middle + TRIAL_PICK(t, 0, between(t, -40, 40))};
}

static value *convert(trial *t, op_id op, value *x, data_type type, quantized q) {
  return graph_op(t->graph, op,
                  VALUES(x, single(t, WEFT_FLOAT32, q.scale), single(t, type, q.zero)), NULL);
}

static value *floats_of(trial *t, quantized q) {
  return convert(t, OP_DEQUANTIZE_LINEAR, q.bytes, q.bytes->type, q);
}

static value *round_trip(trial *t, value *x) {
  const data_type type = TRIAL_PICK(t, WEFT_UINT8, WEFT_INT8);
  quantized q = draw_levels(t, NULL, type, 0.125);
  q.bytes = convert(t, OP_QUANTIZE_LINEAR, x, type, q);
  return floats_of(t, q);
}

static quantized draw_heads(trial *t, dim batch, dim length, dim size, double scale) {
  const data_type type = TRIAL_PICK(t, WEFT_UINT8, WEFT_INT8);
  value *x = trial_input(t, type, INTS(batch, length, 2, size));
  return draw_levels(t, op_swap_axes(t->graph, x, 1, 2), type, scale);
}

/* As QDQ, or as QLinearMatMul is imported. */
static value *product(trial *t, quantized a, quantized b, bool zeros_by_row) {
  graph *g = t->graph;
  if (random_bool(&t->random) && !zeros_by_row)
    return op_matmul(g, floats_of(t, a), floats_of(t, b));
  value *a_zero = zeros_by_row ? trial_input_in(t, a.bytes->type, INTS(a.bytes->shape[2], 1),
                                                a.zero - 3, a.zero + 3)
                               : single(t, a.bytes->type, a.zero);
  value *sums = graph_op(g, OP_MATMUL_INTEGER,
                         VALUES(a.bytes, b.bytes, a_zero, single(t, b.bytes->type, b.zero)), NULL);
  return op_mul(g, op_cast(g, sums, WEFT_FLOAT32), single(t, WEFT_FLOAT32, a.scale * b.scale));
}

static value *change_scores(trial *t, value *x) {
  graph *g = t->graph;
  const dim queries = x->shape[2], keys = x->shape[3];
  switch (between(t, 0, 4)) {
  case 0:
    return op_mul(g, x, single(t, WEFT_FLOAT32, 0.5));
  case 1:
    return op_add(
        g, floats_of(t, (quantized){trial_input(t, WEFT_INT8, INTS(1, 2, 1, keys)), 0.0625}), x);
  case 2:
    return op_where(g, trial_input(t, WEFT_BOOL, INTS(queries, keys)), x,
                    single(t, WEFT_FLOAT32, -9));
  default:
    return round_trip(t, x);
  }
}

static void build_attention(trial *t) {
  graph *g = t->graph;
  const variant kind = *(const variant *)t->context;
  const dim queries = TRIAL_PICK(t, 2, 7, 60, 61, 125), depth = TRIAL_PICK(t, 2, 7, 32, 66);
  const dim keys = trial_symbol(t, 0), size = TRIAL_PICK(t, 3, 32, 70), batch = between(t, 1, 2);
  const quantized q = draw_heads(t, batch, queries, depth, 1 / 128.0);
  quantized k = draw_heads(t, TRIAL_PICK(t, 1, batch), keys, depth, 1 / 64.0);
  const quantized v = draw_heads(t, TRIAL_PICK(t, 1, batch), keys, size, 1 / 128.0);
  k.bytes = op_swap_axes(g, k.bytes, 2, 3);
  value *x = product(t, q, k, kind == ZEROS_BY_ROW);
  for (int64_t left = between(t, 0, 4); left > 0; left--) x = change_scores(t, x);
  if (kind == SCORES_ARE_READ) trial_output(t, x);
  x = graph_op(g, OP_SOFTMAX, VALUES(x), &(axis_options){kind == OTHER_AXIS ? 1 : 3});
  const data_type type = TRIAL_PICK(t, WEFT_UINT8, WEFT_INT8);
  quantized weights = {NULL, 1 / 256.0, (double)type_lowest(type) + TRIAL_PICK(t, 0, 0, 5)};
  weights.bytes = convert(t, OP_QUANTIZE_LINEAR, x, type, weights);
  trial_output(t, product(t, weights, v, false));
}

/* Two weights that are one level off, on the largest values. */
#define TWO_LEVELS (2 * 168 / 128.0 / 256)

static void quantized_attention_is_one_step(void **state) {
  (void)state;
  static const variant fuses = FUSES;
  trial_check_seeds(
      (trial_spec){build_attention, &fuses, .absolute = TWO_LEVELS,
                   .sizes = {{0}, {5}, {1}, {64}, {131}}, .uses = "integer attention"},
      30);
}

static void other_graphs_keep_their_parts(void **state) {
  (void)state;
  for (variant kind = FUSES + 1; kind < VARIANTS; kind++) {
    trial_check_seeds((trial_spec){build_attention, &kind, .absolute = TWO_LEVELS, .sizes = {{9}},
                                   .avoids = "integer attention"},
                      3);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(quantized_attention_is_one_step),
                                     cmocka_unit_test(other_graphs_keep_their_parts)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
