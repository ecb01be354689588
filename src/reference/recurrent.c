/* Recurrent layers and their cells. */
#include "graph/ops/recurrent.h"

#include "graph/decompose.h"
#include "reference/family.h"
#include "reference/scalar.h"

typedef enum { CELL_RNN, CELL_GRU, CELL_LSTM } cell_kind;

/* A cell is a layer of one step and one direction, as the operands' memory is the same. */
typedef struct {
  const recurrent_options *options;
  cell_kind kind;
  int gates, activations; /* in each direction */
  const tensor *input, *weight, *recurrent_weight;
  const tensor *bias, *recurrent_bias, *peephole, *hidden, *cell, *lengths; /* may be NULL */
  int64_t steps, directions, batch, input_size, size;
} layer;

/* One sequence of the batch, going in one direction. Each array has `size` items. */
typedef struct {
  const layer *layer;
  int64_t direction;
  int64_t input_offset; /* of the current step */
  double *hidden, *next_hidden, *cell, *reset;
} lane;

static double activate(const lane *l, int which, double x) {
  const recurrent_options *options = l->layer->options;
  int64_t slot = (l->direction * l->layer->activations + which) % options->activations.count;
  dim activation = options->activations.items[slot];
  const alpha_beta_options p = activation_parameters(options, (int)slot);
  if (activation == ACTIVATION_THRESHOLDED_RELU) return x > p.alpha ? x : 0;
  if (activation == ACTIVATION_SCALED_TANH) return p.alpha * tanh(p.beta * x);
  const scalar_function *f = scalar_function_of(activation_operator(activation));
  return f->unary ? f->unary(x) : f->parametric(x, &p);
}

static double gate(const lane *l, int activation, double x) {
  double clip = l->layer->options->clip;
  return activate(l, activation, clip > 0 ? real_min(real_max(x, -clip), clip) : x);
}

static int64_t weight_row(const lane *l, int gate_index, int64_t unit) {
  return (l->direction * l->layer->gates + gate_index) * l->layer->size + unit;
}

/* W x + Wb for one unit of one gate. */
static double from_input(const lane *l, int gate_index, int64_t unit) {
  const layer *y = l->layer;
  int64_t row = weight_row(l, gate_index, unit);
  double sum = real_or(y->bias, row, 0);
  for (int64_t k = 0; k < y->input_size; k++) {
    sum += real_at(y->weight, row * y->input_size + k) * real_at(y->input, l->input_offset + k);
  }
  return sum;
}

/* R state + Rb for one unit of one gate. */
static double from_state(const lane *l, int gate_index, int64_t unit, const double *state) {
  const layer *y = l->layer;
  int64_t row = weight_row(l, gate_index, unit);
  double sum = real_or(y->recurrent_bias, row, 0);
  for (int64_t k = 0; k < y->size; k++) {
    sum += real_at(y->recurrent_weight, row * y->size + k) * state[k];
  }
  return sum;
}

static double from_both(const lane *l, int gate_index, int64_t unit) {
  return from_input(l, gate_index, unit) + from_state(l, gate_index, unit, l->hidden);
}

static void step_rnn(const lane *l) {
  for (int64_t u = 0; u < l->layer->size; u++) l->next_hidden[u] = gate(l, 0, from_both(l, 0, u));
}

static void step_gru(const lane *l) {
  const recurrent_options *options = l->layer->options;
  const int update_gate = options->layout == GRU_ZRN ? 0 : 1, reset_gate = 1 - update_gate;
  const int new_gate = 2;
  for (int64_t u = 0; u < l->layer->size; u++) {
    l->reset[u] = gate(l, 0, from_both(l, reset_gate, u));
    if (!options->reset_after) l->reset[u] *= l->hidden[u];
  }
  for (int64_t u = 0; u < l->layer->size; u++) {
    double recurrent = options->reset_after ? l->reset[u] * from_state(l, new_gate, u, l->hidden)
                                            : from_state(l, new_gate, u, l->reset);
    double candidate = gate(l, 1, from_input(l, new_gate, u) + recurrent);
    double update = gate(l, 0, from_both(l, update_gate, u));
    l->next_hidden[u] = (1 - update) * candidate + update * l->hidden[u];
  }
}

/* The peepholes' order, whatever the gates' is. */
enum { PEEPHOLE_INPUT, PEEPHOLE_OUTPUT, PEEPHOLE_FORGET, PEEPHOLE_COUNT };

static double peep(const lane *l, int which, int64_t unit) {
  const layer *y = l->layer;
  int64_t offset = (l->direction * PEEPHOLE_COUNT + which) * y->size + unit;
  return y->peephole ? real_at(y->peephole, offset) * l->cell[unit] : 0;
}

static void step_lstm(const lane *l) {
  const recurrent_options *options = l->layer->options;
  const bool iofg = options->layout == LSTM_IOFG;
  const int output_gate = iofg ? 1 : 3, forget_gate = iofg ? 2 : 1, cell_gate = iofg ? 3 : 2;
  for (int64_t u = 0; u < l->layer->size; u++) {
    double input = gate(l, 0, from_both(l, 0, u) + peep(l, PEEPHOLE_INPUT, u));
    double forget = options->couple_input_forget
                        ? 1 - input
                        : gate(l, 0, from_both(l, forget_gate, u) + peep(l, PEEPHOLE_FORGET, u));
    l->cell[u] = forget * l->cell[u] + input * gate(l, 1, from_both(l, cell_gate, u));
    double output = gate(l, 0, from_both(l, output_gate, u) + peep(l, PEEPHOLE_OUTPUT, u));
    l->next_hidden[u] = output * activate(l, 2, l->cell[u]);
  }
}

static void store_state(const tensor *to, int64_t row, const double *state, int64_t size) {
  for (int64_t u = 0; u < size; u++) set_real(to, row * size + u, state[u]);
}

/* `sequence` is NULL, or starts zeroed, which is what steps past a sequence's length give. */
static void run_lane(const lane *l, int64_t item, const tensor *outputs, const tensor *sequence) {
  static void (*const steppers[])(const lane *) = {
      [CELL_RNN] = step_rnn, [CELL_GRU] = step_gru, [CELL_LSTM] = step_lstm};
  const layer *y = l->layer;
  int64_t length = y->lengths ? clamp_i64(int_at(y->lengths, item), 0, y->steps) : y->steps;
  int64_t row = l->direction * y->batch + item;
  /* As in ONNX Runtime, a sequence whose given length is 0 ends in a zero state. */
  bool blank = y->lengths && length == 0;
  for (int64_t u = 0; u < y->size; u++) {
    l->hidden[u] = blank ? 0 : real_or(y->hidden, row * y->size + u, 0);
    l->cell[u] = blank ? 0 : real_or(y->cell, row * y->size + u, 0);
  }
  bool backward = l->direction == 1 || y->options->direction == DIRECTION_BACKWARD;
  lane current = *l;
  for (int64_t i = 0; i < length && !stop_requested(); i++) {
    int64_t t = backward ? length - 1 - i : i;
    current.input_offset = (t * y->batch + item) * y->input_size;
    steppers[y->kind](&current);
    memcpy(l->hidden, l->next_hidden, (size_t)y->size * sizeof(double));
    if (sequence) store_state(sequence, t * y->directions * y->batch + row, l->hidden, y->size);
  }
  store_state(&outputs[0], row, l->hidden, y->size);
  if (y->kind == CELL_LSTM) store_state(&outputs[1], row, l->cell, y->size);
}

static void find_optional_operands(const reference_call *call, layer *y) {
  bool lstm = y->kind == CELL_LSTM;
  if (call->op == OP_LSTM_CELL || call->op == OP_GRU_CELL) {
    int next = RNN_RECURRENT_WEIGHT + 1;
    y->hidden = optional_input(call, next++);
    if (lstm) y->cell = optional_input(call, next++);
    y->bias = optional_input(call, next++);
    y->recurrent_bias = optional_input(call, next++);
    y->peephole = optional_input(call, next);
    return;
  }
  y->bias = optional_input(call, RNN_BIAS);
  y->recurrent_bias = optional_input(call, RNN_RECURRENT_BIAS);
  y->hidden = optional_input(call, lstm ? LSTM_HIDDEN : GRU_HIDDEN);
  y->lengths = optional_input(call, lstm ? LSTM_LENGTHS : GRU_LENGTHS);
  if (lstm) {
    y->peephole = optional_input(call, LSTM_PEEPHOLE);
    y->cell = optional_input(call, LSTM_CELL);
  }
}

static layer describe_layer(const reference_call *call) {
  const tensor *input = &call->inputs[RNN_INPUT], *hidden = &call->outputs[0];
  layer y = {
      .options = call->options,
      .kind = call->op == OP_RNN ? CELL_RNN : CELL_GRU,
      .input = input,
      .weight = &call->inputs[RNN_WEIGHT],
      .recurrent_weight = &call->inputs[RNN_RECURRENT_WEIGHT],
      .steps = tensor_span(input, 0, input->rank - 2),
      .directions = tensor_span(hidden, 0, hidden->rank - 2),
      .batch = input->shape[input->rank - 2],
      .input_size = input->shape[input->rank - 1],
      .size = hidden->shape[hidden->rank - 1],
  };
  if (call->op == OP_LSTM || call->op == OP_LSTM_CELL) y.kind = CELL_LSTM;
  y.gates = (const int[]){[CELL_RNN] = 1, [CELL_GRU] = 3, [CELL_LSTM] = 4}[y.kind];
  y.activations = (const int[]){[CELL_RNN] = 1, [CELL_GRU] = 2, [CELL_LSTM] = 3}[y.kind];
  find_optional_operands(call, &y);
  return y;
}

static weft_status evaluate_recurrent(reference_call *call) {
  layer y = describe_layer(call);
  int states = y.kind == CELL_LSTM ? 2 : 1;
  const tensor *sequence = call->output_count > states ? &call->outputs[states] : NULL;
  if (sequence && y.steps > 0) memset(sequence->data, 0, tensor_bytes(sequence));
  double *memory = reference_scratch(call, y.size, 4 * sizeof(double));
  TRY_ALLOC(memory);
  lane l = {.layer = &y,
            .hidden = memory,
            .next_hidden = memory + y.size,
            .cell = memory + 2 * y.size,
            .reset = memory + 3 * y.size};
  for (l.direction = 0; l.direction < y.directions; l.direction++) {
    for (int64_t item = 0; item < y.batch && !stop_requested(); item++)
      run_lane(&l, item, call->outputs, sequence);
  }
  return WEFT_OK;
}

evaluator *recurrent_evaluator(op_id op) {
  bool is_recurrent =
      op == OP_LSTM || op == OP_LSTM_CELL || op == OP_GRU || op == OP_GRU_CELL || op == OP_RNN;
  return is_recurrent ? evaluate_recurrent : NULL;
}
