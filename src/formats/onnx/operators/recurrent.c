/* RNN, GRU and LSTM. */
#include "formats/onnx/operators/recurrent.h"

#include <strings.h>

#include "formats/onnx/spellings.h"

static int find_activation(onnx_node *n, const char *name) {
  for (int i = 0; onnx_recurrent_activations[i].name; i++) {
    if (!strcasecmp(onnx_recurrent_activations[i].name, name)) return i;
  }
  graph_fail(n->graph, WEFT_NOT_SUPPORTED_ERROR, "the activation '%s' is not supported", name);
  return ACTIVATION_TANH;
}

static double next_parameter(real_list *list, double if_none) {
  if (list->count == 0) return if_none;
  list->count--;
  return *list->items++;
}

/* The alphas and betas are handed out in order, to the activations that take one. */
static void read_activations(onnx_node *n, int_list defaults, activation_lists *lists,
                             recurrent_options *options) {
  const attribute_proto *names = onnx_attribute(n, "activations", ONNX_STRINGS);
  real_list alphas = onnx_reals(n, "activation_alpha"), betas = onnx_reals(n, "activation_beta");
  options->activations = defaults;
  if (!names) return;
  int count = defaults.count * (options->direction == DIRECTION_BOTH ? 2 : 1);
  /* RNN's own default lists two whatever the direction. */
  bool spare = n->variant == OP_RNN && names->strings.count == 2;
  if (!spare && !onnx_check_count(n, "activations", names->strings.count, count)) return;
  bool parameters = false, repeated = true;
  for (int i = 0; i < count; i++) {
    int kind = find_activation(n, names->strings.items[i]);
    const onnx_activation *row = &onnx_recurrent_activations[kind];
    int taken = row->parameters;
    lists->kinds[i] = kind;
    if (taken >= 1) lists->alphas[i] = next_parameter(&alphas, row->defaults.alpha);
    if (taken == 2) lists->betas[i] = next_parameter(&betas, row->defaults.beta);
    parameters = parameters || taken > 0;
    repeated = repeated && kind == lists->kinds[i % defaults.count];
  }
  options->activations = (int_list){repeated && !parameters ? defaults.count : count, lists->kinds};
  if (!parameters) return;
  options->alphas = (real_list){count, lists->alphas};
  options->betas = (real_list){count, lists->betas};
}

recurrent_options onnx_recurrent_options(onnx_node *n, dim steps, dim hidden,
                                         activation_lists *lists) {
  static const dim usual[] = {ACTIVATION_SIGMOID, ACTIVATION_TANH, ACTIVATION_TANH};
  graph *g = n->graph;
  op_id op = (op_id)n->variant;
  recurrent_options options = {
      .steps = steps,
      .hidden_size =
          graph_require_equal(g, onnx_int(n, "hidden_size", hidden), hidden, "hidden_size"),
      .return_sequence = onnx_wants_output(n, 0),
      .reset_after = op == OP_GRU && onnx_flag(n, "linear_before_reset", false),
      .direction = onnx_choice(n, "direction", onnx_directions, 0),
      .clip = onnx_real(n, "clip", 0),
      .couple_input_forget = op == OP_LSTM && onnx_flag(n, "input_forget", false)};
  int_list defaults =
      op == OP_RNN ? (int_list){1, usual + 1} : (int_list){op == OP_GRU ? 2 : 3, usual};
  read_activations(n, defaults, lists, &options);
  return options;
}

/* Step t of a sequence of length L comes from step L - 1 - t, or stays if it is past L. */
value *reverse_sequences(graph *g, value *x, value *lengths, int time_axis) {
  value *steps = op_along_axis(g, op_iota(g, WEFT_INT64, x->shape[time_axis]), time_axis, x->rank);
  value *mirrored = add_number(g, op_sub(g, lengths, steps), -1);
  value *sources = op_where(g, op_lesser(g, steps, lengths), mirrored, steps);
  sources = op_expand(g, sources, shape_of(x));
  return graph_op(g, OP_GATHER_ELEMENTS, VALUES(x, sources), &(axis_options){time_axis});
}

static value *state_input(onnx_node *n, int index, bool batch_first) {
  if (!onnx_has_input(n, index)) return NULL;
  value *state = onnx_ranked_input(n, index, 3, 3);
  return batch_first ? op_swap_axes(n->graph, state, 0, 1) : state;
}

/* The graph's operands for the node; `x` is the input with its steps first. */
static int read_operands(onnx_node *n, value *x, bool batch_first, value **operands) {
  graph *g = n->graph;
  operands[RNN_INPUT] = x;
  operands[RNN_WEIGHT] = onnx_input(n, 1);
  operands[RNN_RECURRENT_WEIGHT] = onnx_input(n, 2);
  if (onnx_has_input(n, INPUT_BIAS)) {
    value *biases = onnx_ranked_input(n, INPUT_BIAS, 2, 2);
    dim half = operands[RNN_WEIGHT]->shape[1];
    graph_require_equal(g, biases->shape[1], dim_mul(g->dims, half, 2), "the length of B");
    operands[RNN_BIAS] = op_slice_axis(g, biases, 1, 0, half);
    operands[RNN_RECURRENT_BIAS] = op_slice_axis(g, biases, 1, half, half);
  }
  bool lstm = n->variant == OP_LSTM;
  operands[lstm ? LSTM_HIDDEN : GRU_HIDDEN] = state_input(n, INPUT_HIDDEN, batch_first);
  value *lengths = onnx_optional_input(n, INPUT_LENGTHS);
  operands[lstm ? LSTM_LENGTHS : GRU_LENGTHS] =
      lengths ? op_checked(g, lengths, NEEDS_LENGTH, sizes_of(x, 0, 1)) : NULL;
  if (!lstm) return GRU_LENGTHS + 1;
  operands[LSTM_CELL] = state_input(n, INPUT_CELL, batch_first);
  operands[LSTM_PEEPHOLE] = onnx_optional_input(n, INPUT_PEEPHOLE);
  return LSTM_LENGTHS + 1;
}

static void import_recurrent(onnx_node *n) {
  graph *g = n->graph;
  op_id op = (op_id)n->variant;
  bool batch_first = onnx_int_in(n, "layout", 0, 0, 1);
  value *x = state_input(n, 0, batch_first);
  if (!x) x = onnx_input(n, 0);
  dim hidden = onnx_ranked_input(n, 2, 3, 3)->shape[2];
  activation_lists lists = {0};
  recurrent_options options = onnx_recurrent_options(n, x->shape[0], hidden, &lists);
  value *operands[LSTM_LENGTHS + 1] = {0};
  int count = read_operands(n, x, batch_first, operands);
  value_list results = graph_apply(g, op, (value_list){count, operands}, &options);
  int states = op == OP_LSTM ? 2 : 1;
  for (int i = 0; i < states; i++) {
    value *state = graph_result(g, results, i);
    onnx_set_output(n, 1 + i, batch_first ? op_swap_axes(g, state, 0, 1) : state);
  }
  if (!options.return_sequence) return;
  value *sequence = graph_result(g, results, states);
  onnx_set_output(n, 0, batch_first ? move_axis(g, sequence, 2, 0) : sequence);
}

const onnx_operator onnx_recurrent_operators[] = {
    {"GRU", import_recurrent, 3, OP_GRU},
    {"LSTM", import_recurrent, 1, OP_LSTM},
    {"RNN", import_recurrent, 1, OP_RNN},
    {0},
};
