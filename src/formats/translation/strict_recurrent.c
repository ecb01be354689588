/* A recurrent layer that WebNN's own cannot stand for, a step and a direction at a time. A sequence
 * that has ended, or going backward has not begun, keeps its state. */
#include "formats/translation/strict.h"
#include "graph/decompose.h"

static int lengths_slot(const node *n) {
  return n->op == OP_LSTM ? LSTM_LENGTHS : GRU_LENGTHS;
}

/* Whether WebNN's layers lack what the gates do. */
static bool has_other_gates(const recurrent_options *o) {
  bool found = o->clip > 0 || o->couple_input_forget;
  for (int i = 0; i < o->activations.count; i++) found |= o->activations.items[i] > ACTIVATION_TANH;
  return found;
}

bool needs_steps(const node *n) {
  const recurrent_options *o = n->options;
  const int each = activations_per_direction(n->op);
  bool found = n->inputs.items[lengths_slot(n)] || has_other_gates(o);
  for (int i = each; i < o->activations.count; i++) {
    found |= o->activations.items[i] != o->activations.items[i - each];
  }
  return found;
}

/* ---- One step, in arithmetic ---- */

/* One direction of a layer. */
typedef struct {
  graph *graph;
  recurrent_options options;     /* of a layer of one step */
  value *operands[LSTM_LENGTHS]; /* likewise */
  value *recurrent_weight;       /* transposed */
  value *peepholes[3];           /* for the input, output and forget gates; may be NULL */
} stepper;

/* Part number `index` of the last axis, which has a part for each gate. */
static value *part_of(const stepper *s, value *x, int index) {
  const dim size = s->options.hidden_size;
  return x ? op_slice_axis(s->graph, x, x->rank - 1, index * size, size) : NULL;
}

static value *gate(const stepper *s, int which, value *x) {
  const double clip = s->options.clip;
  if (clip > 0) x = op_clamp(s->graph, x, -clip, clip);
  return decompose_activation(s->graph, &s->options, which, x);
}

static value *complement(graph *g, value *x) {
  return op_sub(g, scalar_like(g, x, 1), x);
}

static value *from_state(const stepper *s, value *state) {
  return add_optional(s->graph, op_matmul(s->graph, state, s->recurrent_weight),
                      s->operands[RNN_RECURRENT_BIAS]);
}

static value *step_gru(const stepper *s, value *from_input, value *hidden) {
  graph *g = s->graph;
  const bool after = s->options.reset_after, zrn = s->options.layout == GRU_ZRN;
  value *recurrent = from_state(s, hidden), *gates = gate(s, 0, op_add(g, from_input, recurrent));
  value *update = part_of(s, gates, !zrn), *reset = part_of(s, gates, zrn);
  recurrent = after ? op_mul(g, reset, part_of(s, recurrent, 2))
                    : part_of(s, from_state(s, op_mul(g, reset, hidden)), 2);
  value *candidate = gate(s, 1, op_add(g, part_of(s, from_input, 2), recurrent));
  value *kept = op_mul(g, update, hidden);
  return op_add(g, op_mul(g, complement(g, update), candidate), kept);
}

static value *lstm_gate(const stepper *s, value *sums, int index, value *peephole, value *cell) {
  value *x = part_of(s, sums, index);
  return gate(s, 0, peephole ? op_add(s->graph, x, op_mul(s->graph, peephole, cell)) : x);
}

static void step_lstm(const stepper *s, value *from_input, value *const *states, value **out_next) {
  graph *g = s->graph;
  const bool iofg = s->options.layout == LSTM_IOFG;
  value *sums = op_add(g, from_input, from_state(s, states[0])), *cell = states[1];
  value *input = lstm_gate(s, sums, 0, s->peepholes[0], cell);
  value *forget = s->options.couple_input_forget
                      ? complement(g, input)
                      : lstm_gate(s, sums, iofg ? 2 : 1, s->peepholes[2], cell);
  value *added = op_mul(g, input, gate(s, 1, part_of(s, sums, iofg ? 3 : 2)));
  cell = out_next[1] = op_add(g, op_mul(g, forget, cell), added);
  value *output = lstm_gate(s, sums, iofg ? 1 : 3, s->peepholes[1], cell);
  out_next[0] = op_mul(g, output, decompose_activation(g, &s->options, 2, cell));
}

/* ---- The layer ---- */

static stepper begin_direction(graph *g, const node *n, int direction) {
  stepper s = {g, *(const recurrent_options *)n->options};
  recurrent_options *o = &s.options;
  const int each = activations_per_direction(n->op);
  const int first = o->activations.count > each ? direction * each : 0;
  o->steps = 1;
  o->return_sequence = false;
  o->direction = DIRECTION_FORWARD;
  o->activations = (int_list){each, o->activations.items + first};
  if (o->alphas.items) o->alphas = (real_list){each, o->alphas.items + first};
  if (o->betas.items) o->betas = (real_list){each, o->betas.items + first};
  for (int i = RNN_WEIGHT; i < lengths_slot(n); i++) {
    if (n->inputs.items[i]) s.operands[i] = op_slice_axis(g, n->inputs.items[i], 0, direction, 1);
  }
  return s;
}

/* Readies `s` for steps in arithmetic, and gives the input's share of all their gates. */
static value *begin_arithmetic(stepper *s, const node *n) {
  graph *g = s->graph;
  s->recurrent_weight = op_swap_axes(g, s->operands[RNN_RECURRENT_WEIGHT], 1, 2);
  for (int i = 0; n->op == OP_LSTM && i < COUNT_OF(s->peepholes); i++) {
    s->peepholes[i] = part_of(s, s->operands[LSTM_PEEPHOLE], i);
  }
  value *weight = op_swap_axes(g, s->operands[RNN_WEIGHT], 1, 2);
  return add_optional(g, op_matmul(g, n->inputs.items[RNN_INPUT], weight), s->operands[RNN_BIAS]);
}

/* `x` in the sequences that last beyond `time`, and `other` in the rest. `lengths` may be NULL. */
static value *if_longer(graph *g, value *lengths, int time, value *x, value *other) {
  return lengths ? op_where(g, op_greater(g, lengths, scalar_like(g, lengths, time)), x, other) : x;
}

/* Gives the node's outputs for one direction. `rows` has room for each step's. */
static void run_direction(graph *g, const node *n, int direction, value_list rows,
                          value **out_values) {
  const recurrent_options *o = n->options;
  const int slot = lengths_slot(n), state_count = n->op == OP_LSTM ? 2 : 1;
  stepper s = begin_direction(g, n, direction);
  const bool by_layers = n->op != OP_RNN && !has_other_gates(&s.options);
  value *x = by_layers ? n->inputs.items[RNN_INPUT] : begin_arithmetic(&s, n);
  value *zero = op_fill(g, x->type, INTS(1, x->shape[1], o->hidden_size), 0);
  value *lengths = n->inputs.items[slot] ? op_unsqueeze(g, n->inputs.items[slot], 1) : NULL;
  value **states = s.operands + slot - state_count;
  for (int k = 0; k < state_count; k++) states[k] = states[k] ? states[k] : zero;
  for (int i = 0; i < rows.count; i++) {
    const int time = direction == 1 || o->direction == DIRECTION_BACKWARD ? rows.count - 1 - i : i;
    value *now = s.operands[RNN_INPUT] = op_slice_axis(g, x, 0, time, 1), *next[2] = {NULL};
    if (by_layers) {
      const value_list results = graph_apply(g, n->op, (value_list){slot, s.operands}, &s.options);
      for (int k = 0; k < state_count; k++) next[k] = graph_result(g, results, k);
    } else if (n->op == OP_LSTM) {
      step_lstm(&s, now, states, next);
    } else {
      next[0] = n->op == OP_GRU ? step_gru(&s, now, states[0])
                                : gate(&s, 0, op_add(g, now, from_state(&s, states[0])));
    }
    for (int k = 0; k < state_count; k++)
      states[k] = if_longer(g, lengths, time, next[k], states[k]);
    rows.items[time] = if_longer(g, lengths, time, next[0], zero);
  }
  /* As in ONNX Runtime, a sequence of length 0 ends in a zero state. */
  for (int k = 0; k < state_count; k++) out_values[k] = if_longer(g, lengths, 0, states[k], zero);
  if (o->return_sequence) out_values[state_count] = op_unsqueeze(g, op_concat(g, rows, 0), 1);
}

bool translate_steps(graph *g, const node *n, value **out_values) {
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
