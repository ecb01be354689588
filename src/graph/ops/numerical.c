#include "graph/ops/numerical.h"

#include "base/seed.h"
#include "graph/ops/rules.h"

static void infer_dft(graph *g, node *n) {
  const value *input = n->inputs.items[0];
  graph_require_equal(g, input->shape[input->rank - 1], 2, "the size of the last axis");
  rule_same_as_input(g, n);
}

static void infer_determinant(graph *g, node *n) {
  const value *input = n->inputs.items[0];
  graph_require_equal(g, input->shape[input->rank - 1], input->shape[input->rank - 2],
                      "the number of columns");
  node_add_output(g, n, input->type, input->rank - 2, input->shape);
}

static void infer_random(graph *g, node *n) {
  random_options *options = n->options;
  if (!type_is_float(options->type)) {
    graph_fail(g, WEFT_TYPE_ERROR, "dataType is %s, expected a float", type_name(options->type));
  }
  options->state = ARENA_NEW(g->memory, atomic_uint_fast64_t, 1);
  if (!options->state) return;
  const double seed = number_real(options->seed, 0);
  atomic_init(options->state, options->seed.kind == NUMBER_ABSENT ? seed_for(graph_value_count(g))
                                                                  : hash_bytes(&seed, sizeof seed));
  node_add_output(g, n, options->type, options->shape.count, options->shape.items);
}

const op_def numerical_ops[] = {
    {OP_DFT, "dft", ONE_INPUT(TYPES_FLOAT, RANK_FROM(2)),
     OPTIONS({"inverse", OPTION_BOOL, offsetof(dft_options, inverse)}), sizeof(dft_options),
     infer_dft, 0, ONE_OUTPUT(TYPES_FLOAT, RANK_FROM(2))},
    {OP_DETERMINANT, "determinant", ONE_INPUT(TYPES_FLOAT, RANK_FROM(2)), NO_OPTIONS,
     infer_determinant, 0, ONE_OUTPUT(TYPES_FLOAT, ANY_RANK)},
    {OP_RANDOM_NUMBERS, "random", (const operand_def[]){{0}},
     OPTIONS({"dataType", OPTION_TYPE, offsetof(random_options, type)},
             {"shape", OPTION_INTS, offsetof(random_options, shape), OPTION_SYMBOLIC},
             {"normal", OPTION_BOOL, offsetof(random_options, normal)},
             {"seed", OPTION_NUMBER, offsetof(random_options, seed)}),
     sizeof(random_options), infer_random, OP_RANDOM, ONE_OUTPUT(TYPES_FLOAT, ANY_RANK)},
    {0},
};
