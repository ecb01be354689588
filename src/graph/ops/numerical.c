#include "graph/ops/numerical.h"

#include <string.h>

#include "base/seed.h"
#include "graph/decompose.h"
#include "graph/ops/rules.h"

static void infer_dft(graph *g, node *n) {
  const value *input = n->inputs.items[0], *window = rule_operand(n, DFT_WINDOW);
  const dft_options *options = n->options;
  dim_table *t = g->dims;
  const dim parts = input->shape[input->rank - 1];
  if (parts != 1) graph_require_equal(g, parts, 2, "the size of a complex input's last axis");
  if (options->one_sided && (parts != 1 || options->inverse)) {
    graph_fail(g, WEFT_TYPE_ERROR, "oneSided needs a real input and the forward transform");
  }
  if (window && (input->rank != 3 || options->inverse)) {
    graph_fail(g, WEFT_TYPE_ERROR, "a window needs an input of rank 3 and the forward transform");
  }
  if (graph_failed(g)) return;
  dim shape[MAX_RANK], length = input->shape[input->rank - 2];
  int rank = input->rank - 2;
  memcpy(shape, input->shape, sizeof shape);
  if (window) {
    graph_require_at_least(g, options->step, 1, "the step between frames");
    graph_require_at_least(g, length, window->shape[0], "the signal's length");
    const dim spare = dim_sub(t, length, window->shape[0]);
    shape[rank++] = dim_add(t, dim_floor_div(t, spare, dim_max(t, options->step, 1)), 1);
    length = window->shape[0];
  }
  if (window || options->one_sided) graph_require_at_least(g, length, 1, "the transform's length");
  shape[rank++] = options->one_sided ? dim_add(t, dim_floor_div(t, length, 2), 1) : length;
  shape[rank++] = 2;
  node_add_output(g, n, input->type, rank, shape);
}

static void infer_elimination(graph *g, node *n) {
  const value *input = n->inputs.items[0];
  graph_require_equal(g, input->shape[input->rank - 1], input->shape[input->rank - 2],
                      "the number of columns");
  node_add_output(g, n, input->type, input->rank - (n->op == OP_DETERMINANT ? 2 : 0), input->shape);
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
    {OP_DFT, "dft",
     OPERANDS({"input", TYPES_FLOAT, RANK_FROM(2)},
              {"window", TYPES_FLOAT, RANK(1), OPTIONAL_SAME_TYPE}),
     OPTIONS({"inverse", OPTION_BOOL, offsetof(dft_options, inverse)},
             {"oneSided", OPTION_BOOL, offsetof(dft_options, one_sided)},
             {"step", OPTION_INT, offsetof(dft_options, step), OPTION_SYMBOLIC}),
     sizeof(dft_options), infer_dft, 0, ONE_OUTPUT(TYPES_FLOAT, RANK_FROM(2)),
     .decompose = decompose_dft},
    {OP_DETERMINANT, "determinant", ONE_INPUT(TYPES_FLOAT, RANK_FROM(2)), NO_OPTIONS,
     infer_elimination, 0, ONE_OUTPUT(TYPES_FLOAT, ANY_RANK), .decompose = decompose_determinant},
    {OP_INVERSE, "inverse", ONE_INPUT(TYPES_FLOAT, RANK_FROM(2)), NO_OPTIONS, infer_elimination, 0,
     ONE_OUTPUT(TYPES_FLOAT, RANK_FROM(2)), .decompose = decompose_inverse},
    {OP_RANDOM_NUMBERS, "random", (const operand_def[]){{0}},
     OPTIONS({"dataType", OPTION_TYPE, offsetof(random_options, type)},
             {"shape", OPTION_INTS, offsetof(random_options, shape), OPTION_SYMBOLIC},
             {"normal", OPTION_BOOL, offsetof(random_options, normal)},
             {"seed", OPTION_NUMBER, offsetof(random_options, seed)}),
     sizeof(random_options), infer_random, OP_RANDOM, ONE_OUTPUT(TYPES_FLOAT, ANY_RANK)},
    {0},
};
