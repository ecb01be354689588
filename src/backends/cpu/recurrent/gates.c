#include "backends/cpu/recurrent/gates.h"

static const op_id activation_ops[] = {
    [ACTIVATION_RELU] = OP_RELU, [ACTIVATION_SIGMOID] = OP_SIGMOID, [ACTIVATION_TANH] = OP_TANH};

bool gates_support(const recurrent_options *options) {
  for (int i = 0; i < options->activations.count; i++) {
    if (options->activations.items[i] >= COUNT_OF(activation_ops)) return false;
  }
  return !(options->clip > 0) && !options->couple_input_forget;
}

static float *apply(const gate_run *r, op_id op, const float *a, const float *b, float *out) {
  r->kernels->operators[op](&(map_args){1, r->units, out, .in = {a, b}});
  return out;
}

static float *activate(const gate_run *r, int which, const float *x, float *out) {
  int_list list = r->options->activations;
  return apply(r, activation_ops[list.items[(r->first_activation + which) % list.count]], x, NULL,
               out);
}

/* These two give a gate's place in `from_input`, where its value is built up. */
static float *gate(const gate_run *r, int index) {
  return r->from_input + index * r->pitch;
}

static float *both_products(const gate_run *r, int index) {
  return apply(r, OP_ADD, gate(r, index), r->from_state + index * r->pitch, gate(r, index));
}

void gates_rnn(const gate_run *r) {
  activate(r, 0, both_products(r, 0), r->next_hidden);
}

/* The peepholes' order, whatever the gates' is. */
enum { PEEPHOLE_INPUT, PEEPHOLE_OUTPUT, PEEPHOLE_FORGET };

static float *lstm_gate(const gate_run *r, int index, int peephole) {
  float *x = both_products(r, index), *spare = r->from_state + index * r->pitch;
  if (r->peephole) {
    apply(r, OP_MUL, r->peephole + peephole * r->options->hidden_size, r->cell, spare);
    apply(r, OP_ADD, x, spare, x);
  }
  return activate(r, 0, x, x);
}

void gates_lstm(const gate_run *r) {
  bool iofg = r->options->layout == LSTM_IOFG;
  float *input = lstm_gate(r, 0, PEEPHOLE_INPUT);
  float *forget = lstm_gate(r, iofg ? 2 : 1, PEEPHOLE_FORGET);
  float *candidate = both_products(r, iofg ? 3 : 2);
  apply(r, OP_MUL, input, activate(r, 1, candidate, candidate), input);
  apply(r, OP_ADD, apply(r, OP_MUL, forget, r->cell, forget), input, r->cell);
  float *output = lstm_gate(r, iofg ? 1 : 3, PEEPHOLE_OUTPUT);
  apply(r, OP_MUL, output, activate(r, 2, r->cell, candidate), r->next_hidden);
}

enum { NEW_GATE = 2 };

static int update_gate(const gate_run *r) {
  return r->options->layout == GRU_ZRN ? 0 : 1;
}

void gates_gru_open(const gate_run *r) {
  for (int index = 0; index < NEW_GATE; index++)
    activate(r, 0, both_products(r, index), gate(r, index));
  if (!r->options->reset_after) apply(r, OP_MUL, gate(r, 1 - update_gate(r)), r->hidden, r->cell);
}

void gates_gru_finish(const gate_run *r) {
  float *update = gate(r, update_gate(r)), *reset = gate(r, 1 - update_gate(r));
  float *recurrent = r->from_state + NEW_GATE * r->pitch;
  if (r->options->reset_after) apply(r, OP_MUL, reset, recurrent, recurrent);
  float *candidate = activate(r, 1, both_products(r, NEW_GATE), gate(r, NEW_GATE));
  float *kept = apply(r, OP_MUL, update, r->hidden, reset);
  r->kernels->operators[OP_LINEAR](
      &(map_args){1, r->units, update, .in = {update}, .alpha = -1, .beta = 1});
  apply(r, OP_ADD, kept, apply(r, OP_MUL, update, candidate, update), r->next_hidden);
}
