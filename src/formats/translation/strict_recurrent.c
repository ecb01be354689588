/* A recurrent layer with sequence lengths, as layers of one step and one direction. A sequence that
 * has ended, or going backward has not begun, keeps its state. */
#include "formats/translation/strict.h"

static int lengths_slot(const node *n) {
  return n->op == OP_LSTM ? LSTM_LENGTHS : GRU_LENGTHS;
}

bool has_lengths(const node *n) {
  return n->inputs.items[lengths_slot(n)];
}

static recurrent_options options_of_step(const node *n, int direction) {
  recurrent_options o = *(const recurrent_options *)n->options;
  const int each = activations_per_direction(n->op);
  const int first = o.activations.count > each ? direction * each : 0;
  o.steps = 1;
  o.return_sequence = false;
  o.direction = DIRECTION_FORWARD;
  o.activations = (int_list){each, o.activations.items + first};
  if (o.alphas.items) o.alphas = (real_list){each, o.alphas.items + first};
  if (o.betas.items) o.betas = (real_list){each, o.betas.items + first};
  return o;
}

static value *lasts_beyond(graph *g, value *lengths, int time) {
  return op_greater(g, lengths, scalar_like(g, lengths, time));
}

/* Gives the node's outputs for one direction. `rows` has room for each step's. */
static void run_direction(graph *g, const node *n, int direction, value_list rows,
                          value **out_values) {
  const recurrent_options *o = n->options, step = options_of_step(n, direction);
  const int slot = lengths_slot(n), state_count = n->op == OP_LSTM ? 2 : 1;
  value *x = n->inputs.items[RNN_INPUT], *zero = scalar_like(g, x, 0);
  value *lengths = op_unsqueeze(g, n->inputs.items[slot], 1);
  value *operands[LSTM_LENGTHS] = {NULL}, **states = operands + slot - state_count;
  for (int i = RNN_WEIGHT; i < slot; i++) {
    if (n->inputs.items[i]) operands[i] = op_slice_axis(g, n->inputs.items[i], 0, direction, 1);
  }
  for (int i = 0; i < rows.count; i++) {
    const int time = direction == 1 || o->direction == DIRECTION_BACKWARD ? rows.count - 1 - i : i;
    value *is_within = lasts_beyond(g, lengths, time);
    operands[RNN_INPUT] = op_slice_axis(g, x, 0, time, 1);
    const value_list next = graph_apply(g, n->op, (value_list){slot, operands}, &step);
    for (int k = 0; k < state_count; k++) {
      states[k] = op_where(g, is_within, graph_result(g, next, k), states[k] ? states[k] : zero);
    }
    rows.items[time] = op_where(g, is_within, states[0], zero);
  }
  /* As in ONNX Runtime, a sequence of length 0 ends in a zero state. */
  for (int k = 0; k < state_count; k++) {
    out_values[k] = op_where(g, lasts_beyond(g, lengths, 0), states[k], zero);
  }
  if (o->return_sequence) out_values[state_count] = op_unsqueeze(g, op_concat(g, rows, 0), 1);
}

bool translate_lengths(graph *g, const node *n, value **out_values) {
  const recurrent_options *o = n->options;
  const int steps = (int)n->inputs.items[RNN_INPUT]->shape[0];
  const value_list rows = {steps, ARENA_NEW(g->memory, value *, steps)};
  if (!rows.items) return false;
  run_direction(g, n, 0, rows, out_values);
  if (o->direction != DIRECTION_BOTH) return true;
  value *backward[3] = {NULL};
  run_direction(g, n, 1, rows, backward);
  for (int i = 0; i < n->outputs.count; i++) {
    const bool is_sequence = o->return_sequence && i == n->outputs.count - 1;
    out_values[i] = op_concat(g, VALUES(out_values[i], backward[i]), is_sequence);
  }
  return true;
}
