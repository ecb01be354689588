#include "graph/ops/recurrent.h"

#include "graph/ops/rules.h"

enum { CELL_HIDDEN = RNN_RECURRENT_WEIGHT + 1 };
enum { RNN_GATES = 1, GRU_GATES = 3, LSTM_GATES = 4, PEEPHOLES = 3 };

static int gate_count(op_id op) {
  if (op == OP_RNN) return RNN_GATES;
  return op == OP_GRU || op == OP_GRU_CELL ? GRU_GATES : LSTM_GATES;
}

/* The activations of one direction. */
static int_list default_activations(op_id op) {
  static const dim defaults[] = {ACTIVATION_SIGMOID, ACTIVATION_TANH, ACTIVATION_TANH};
  if (op == OP_RNN) return (int_list){1, &defaults[1]};
  return (int_list){gate_count(op) - 1, defaults};
}

static bool check_options(graph *g, node *n, int directions) {
  recurrent_options *options = n->options;
  int_list defaults = default_activations(n->op);
  if (!options->activations.items) options->activations = defaults;
  if (options->activations.count != directions * defaults.count)
    rule_length(g, "activations", options->activations, defaults.count);
  rule_reals_length(g, "alphas", options->alphas, options->activations.count);
  rule_reals_length(g, "betas", options->betas, options->activations.count);
  if (!(options->clip >= 0))
    graph_fail(g, WEFT_TYPE_ERROR, "clip is %g, expected at least 0", options->clip);
  return rule_range(g, "hiddenSize", options->hidden_size, 1, INT32_MAX);
}

static void infer_layer(graph *g, node *n) {
  const value *input = n->inputs.items[RNN_INPUT];
  const recurrent_options *options = n->options;
  int directions = options->direction == DIRECTION_BOTH ? 2 : 1;
  if (!check_options(g, n, directions)) return;
  bool lstm = n->op == OP_LSTM;
  dim batch = input->shape[1], hidden = options->hidden_size, rows = gate_count(n->op) * hidden;
  int_list state = INTS(directions, batch, hidden);
  graph_require_equal(g, options->steps, input->shape[0], "steps");
  rule_shape(g, n, RNN_WEIGHT, INTS(directions, rows, input->shape[2]));
  rule_shape(g, n, RNN_RECURRENT_WEIGHT, INTS(directions, rows, hidden));
  rule_shape(g, n, RNN_BIAS, INTS(directions, rows));
  rule_shape(g, n, RNN_RECURRENT_BIAS, INTS(directions, rows));
  rule_shape(g, n, lstm ? LSTM_HIDDEN : GRU_HIDDEN, state);
  rule_shape(g, n, lstm ? LSTM_LENGTHS : GRU_LENGTHS, INTS(batch));
  if (lstm) {
    rule_shape(g, n, LSTM_PEEPHOLE, INTS(directions, PEEPHOLES * hidden));
    rule_shape(g, n, LSTM_CELL, state);
  }
  for (int i = 0; i < (lstm ? 2 : 1); i++) node_add_output(g, n, input->type, 3, state.items);
  if (options->return_sequence)
    node_add_output(g, n, input->type, 4, (dim[]){input->shape[0], directions, batch, hidden});
}

static void infer_cell(graph *g, node *n) {
  const value *input = n->inputs.items[RNN_INPUT];
  recurrent_options *options = n->options;
  /* The fields that a cell's row does not list describe one forward step. */
  *options = (recurrent_options){.steps = 1,
                                 .hidden_size = options->hidden_size,
                                 .reset_after = options->reset_after,
                                 .layout = options->layout,
                                 .activations = options->activations};
  if (!check_options(g, n, 1)) return;
  int states = n->op == OP_LSTM_CELL ? 2 : 1, bias = CELL_HIDDEN + states;
  dim hidden = options->hidden_size, rows = gate_count(n->op) * hidden;
  int_list state = INTS(input->shape[0], hidden);
  rule_shape(g, n, RNN_WEIGHT, INTS(rows, input->shape[1]));
  rule_shape(g, n, RNN_RECURRENT_WEIGHT, INTS(rows, hidden));
  rule_shape(g, n, bias, INTS(rows));
  rule_shape(g, n, bias + 1, INTS(rows));
  rule_shape(g, n, bias + 2, INTS(PEEPHOLES * hidden));
  for (int i = 0; i < states; i++) {
    rule_shape(g, n, CELL_HIDDEN + i, state);
    node_add_output(g, n, input->type, 2, state.items);
  }
}

/* WebNN wants the two biases, end to end, to be a valid dimension. */
static void check_recurrent(graph *g, const node *n) {
  const recurrent_options *options = n->options;
  rule_range(g, "hiddenSize", options->hidden_size, 1, INT32_MAX / (2 * gate_count(n->op)));
  rule_length(g, "activations", options->activations, default_activations(n->op).count);
}

static const char *const activation_names[] = {
    "relu",       "sigmoid",     "tanh", "affine",   "leakyRelu", "thresholdedRelu",
    "scaledTanh", "hardSigmoid", "elu",  "softsign", "softplus",  NULL};

#define REQUIRED(name, rank) \
  { name, TYPES_FLOAT, RANK(rank), OPERAND_SAME_TYPE }
#define OPTIONAL(name, rank) \
  { name, TYPES_FLOAT, RANK(rank), OPTIONAL_SAME_TYPE }
#define RESULT(name, rank, flags) \
  { name, TYPES_FLOAT, RANK(rank), flags }
#define WEIGHTS(rank) \
  {"input", TYPES_FLOAT, RANK(rank)}, REQUIRED("weight", rank), REQUIRED("recurrentWeight", rank)
#define BIASES(rank) OPTIONAL("bias", rank), OPTIONAL("recurrentBias", rank)
#define LENGTHS \
  { "sequenceLengths", TYPE_BIT(WEFT_INT32), RANK(1), OPERAND_OPTIONAL | OPERAND_EXTENSION }

#define FIELD(name) offsetof(recurrent_options, name)
#define HIDDEN_SIZE \
  { "hiddenSize", OPTION_INT, FIELD(hidden_size), OPTION_POSITIONAL }
#define RESET_AFTER \
  { "resetAfter", OPTION_BOOL, FIELD(reset_after), 0, true }
#define GRU_LAYOUT \
  { "layout", OPTION_ENUM, FIELD(layout), 0, GRU_ZRN, CHOICES("zrn", "rzn") }
#define LSTM_LAYOUT \
  { "layout", OPTION_ENUM, FIELD(layout), 0, LSTM_IOFG, CHOICES("iofg", "ifgo") }
#define ACTIVATIONS \
  { "activations", OPTION_ENUMS, FIELD(activations), 0, 0, activation_names, ACTIVATION_AFFINE }
#define LAYER_OPTIONS                                                           \
  {"steps", OPTION_INT, FIELD(steps), POSITIONAL_SYMBOLIC}, HIDDEN_SIZE,        \
      {"returnSequence", OPTION_BOOL, FIELD(return_sequence)},                  \
      {"direction", OPTION_ENUM,       FIELD(direction),                        \
       0,           DIRECTION_FORWARD, CHOICES("forward", "backward", "both")}, \
      ACTIVATIONS, {"alphas", OPTION_REALS, FIELD(alphas), OPTION_EXTENSION},   \
      {"betas", OPTION_REALS, FIELD(betas), OPTION_EXTENSION}, {                \
    "clip", OPTION_REAL, FIELD(clip), OPTION_EXTENSION                          \
  }

static const operand_def gru_operands[] = {
    WEIGHTS(3), BIASES(2), OPTIONAL("initialHiddenState", 3), LENGTHS, {0}};
static const operand_def gru_results[] = {
    RESULT("output0", 3, 0), RESULT("output1", 4, OPERAND_OPTIONAL), {0}};

const op_def recurrent_ops[] = {
    {OP_RNN, "rnn", gru_operands, OPTIONS(LAYER_OPTIONS), sizeof(recurrent_options), infer_layer,
     OP_RETURNS_LIST, gru_results},
    {OP_GRU, "gru", gru_operands, OPTIONS(LAYER_OPTIONS, RESET_AFTER, GRU_LAYOUT),
     sizeof(recurrent_options), infer_layer, OP_RETURNS_LIST, gru_results, check_recurrent},
    {OP_LSTM, "lstm",
     OPERANDS(WEIGHTS(3), BIASES(2), OPTIONAL("peepholeWeight", 2),
              OPTIONAL("initialHiddenState", 3), OPTIONAL("initialCellState", 3), LENGTHS),
     OPTIONS(LAYER_OPTIONS, LSTM_LAYOUT,
             {"coupleInputForget", OPTION_BOOL, FIELD(couple_input_forget), OPTION_EXTENSION}),
     sizeof(recurrent_options), infer_layer, OP_RETURNS_LIST,
     OPERANDS(RESULT("output0", 3, 0), RESULT("output1", 3, 0),
              RESULT("output2", 4, OPERAND_OPTIONAL)),
     check_recurrent},
    {OP_GRU_CELL, "gruCell", OPERANDS(WEIGHTS(2), REQUIRED("hiddenState", 2), BIASES(1)),
     OPTIONS(HIDDEN_SIZE, RESET_AFTER, GRU_LAYOUT, ACTIVATIONS), sizeof(recurrent_options),
     infer_cell, 0, ONE_OUTPUT(TYPES_FLOAT, RANK(2)), check_recurrent},
    {OP_LSTM_CELL, "lstmCell",
     OPERANDS(WEIGHTS(2), REQUIRED("hiddenState", 2), REQUIRED("cellState", 2), BIASES(1),
              OPTIONAL("peepholeWeight", 1)),
     OPTIONS(HIDDEN_SIZE, LSTM_LAYOUT, ACTIVATIONS), sizeof(recurrent_options), infer_cell,
     OP_RETURNS_LIST, OPERANDS(RESULT("output0", 2, 0), RESULT("output1", 2, 0)), check_recurrent},
    {0},
};
