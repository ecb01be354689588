/* ONNX Runtime's LSTMs, as loops over time. DynamicQuantizeLSTM quantises its state afresh at each
 * step, for a product of bytes. AttnLSTM feeds back what its state finds in a memory. */
#include "formats/onnx/operators/recurrent.h"

#include <math.h>

#include "formats/onnx/operators/control/repeat.h"
#include "formats/onnx/operators/quantization.h"
#include "graph/decompose.h"

enum { GATE_INPUT, GATE_OUTPUT, GATE_FORGET, GATE_CANDIDATE, GATES };
enum { INPUT_WEIGHT_SCALE = INPUT_PEEPHOLE + 1, INPUT_STATE_SCALE = INPUT_WEIGHT_SCALE + 2 };
enum {
  INPUT_QUERY = INPUT_PEEPHOLE + 1,
  INPUT_KEY,
  INPUT_SCORE,
  INPUT_MEMORY,
  INPUT_MEMORY_LENGTHS,
  INPUT_MIX
};

/* What a step reads. Weights hold every direction, so that stored ones are constants in the loop.
 */
enum {
  FROM_INPUTS, /* [steps, batch, gates], with the biases */
  LENGTHS,     /* [batch, 1] */
  STATE_WEIGHTS,
  STATE_SCALES,
  STATE_ZEROS,
  PEEPHOLES,
  INPUT_WEIGHTS,
  QUERY_WEIGHTS,
  SCORE_WEIGHTS,
  MIX_WEIGHTS,
  MEMORY,      /* [batch, places, depth] */
  KEYS,        /* [batch, places, width] */
  MEMORY_BIAS, /* [batch, 1, places]: minus infinity past a memory's end */
  READ_COUNT
};

/* HIDDEN is 0 once its sequence has ended, and LAST_HIDDEN then keeps the result. */
enum { HIDDEN, CELL, LAST_HIDDEN, ATTENDED, SEQUENCE, STATE_COUNT };

typedef struct {
  recurrent_options options;
  dim directions, batch, input_size, attended_size;
  value *x, *bias, *hidden, *cell, *key_weights;
  quantization input_weights; /* has no scale in AttnLSTM */
  value *read[READ_COUNT];
  int direction; /* the one being composed */
} layer;

/* This direction's part of `x`, which may be NULL. */
static value *own(graph *g, const layer *l, value *x) {
  return x ? op_squeeze(g, op_slice_axis(g, x, 0, l->direction, 1), 0) : NULL;
}

/* ---- One step ---- */

static value *activate(graph *g, const layer *l, int which, value *x) {
  const recurrent_options *o = &l->options;
  return decompose_activation(g, o, (3 * l->direction + which) % o->activations.count, x);
}

/* `sums` are those from the state and from the input. Adding them here, and not after the product,
 * saves a pass over each of its panels. The peepholes lie in the gates' order, and may be NULL. */
static value *gate(graph *g, const layer *l, int index, value *const *sums, value *peepholes,
                   value *cell) {
  dim size = l->options.hidden_size;
  value *x = op_add(g, op_slice_axis(g, sums[0], 1, index * size, size),
                    op_slice_axis(g, sums[1], 1, index * size, size));
  if (peepholes)
    x = op_add(g, x, op_mul(g, op_slice_axis(g, peepholes, 0, index * size, size), cell));
  if (l->options.clip > 0) x = op_clamp(g, x, -l->options.clip, l->options.clip);
  return activate(g, l, index == GATE_CANDIDATE, x);
}

static value *from_state(graph *g, const layer *l, value *const *read, value *const *state) {
  value *weights = own(g, l, read[STATE_WEIGHTS]);
  if (read[STATE_SCALES]) {
    quantization q = {own(g, l, read[STATE_SCALES]), own(g, l, read[STATE_ZEROS])};
    return dynamic_matmul(g, state[HIDDEN], weights, q);
  }
  value *feedback =
      op_slice_axis(g, own(g, l, read[INPUT_WEIGHTS]), 1, l->input_size, l->attended_size);
  return op_add(g, op_matmul(g, state[HIDDEN], op_swap_axes(g, weights, 0, 1)),
                op_matmul(g, state[ATTENDED], op_swap_axes(g, feedback, 0, 1)));
}

/* Bahdanau's attention: a place's score is v . tanh(key + query). */
static value *attend(graph *g, const layer *l, value *const *read, value *hidden) {
  value *query = op_unsqueeze(g, op_matmul(g, hidden, own(g, l, read[QUERY_WEIGHTS])), 1);
  value *terms =
      op_mul(g, op_tanh(g, op_add(g, read[KEYS], query)), own(g, l, read[SCORE_WEIGHTS]));
  value *scores = op_unsqueeze(g, reduce_axis(g, OP_REDUCE_SUM, terms, 2, false), 1);
  value *weights = op_softmax(g, add_optional(g, scores, read[MEMORY_BIAS]), 2);
  value *found = op_squeeze(g, op_matmul(g, weights, read[MEMORY]), 1);
  if (!read[MIX_WEIGHTS]) return found;
  return op_matmul(g, op_concat(g, VALUES(hidden, found), 1), own(g, l, read[MIX_WEIGHTS]));
}

static void step(graph *g, const void *context, value *time, value *const *read, value **state) {
  const layer *l = context;
  value *sums[] = {from_state(g, l, read, state), op_gather(g, read[FROM_INPUTS], time, 0)};
  value *peepholes = own(g, l, read[PEEPHOLES]), *cell = state[CELL];
  value *input = gate(g, l, GATE_INPUT, sums, peepholes, cell);
  value *forget = l->options.couple_input_forget ? op_sub(g, scalar_like(g, input, 1), input)
                                                 : gate(g, l, GATE_FORGET, sums, peepholes, cell);
  cell = op_add(g, op_mul(g, forget, cell),
                op_mul(g, input, gate(g, l, GATE_CANDIDATE, sums, NULL, NULL)));
  value *hidden =
      op_mul(g, gate(g, l, GATE_OUTPUT, sums, peepholes, cell), activate(g, l, 2, cell));
  if (read[LENGTHS]) {
    value *running = op_lesser(g, time, read[LENGTHS]);
    state[LAST_HIDDEN] = op_where(g, running, hidden, state[LAST_HIDDEN]);
    hidden = op_where(g, running, hidden, scalar_like(g, hidden, 0));
    cell = op_where(g, running, cell, state[CELL]);
  }
  if (read[MEMORY]) state[ATTENDED] = attend(g, l, read, hidden);
  state[HIDDEN] = state[SEQUENCE] = hidden;
  state[CELL] = cell;
}

/* ---- One direction ---- */

/* `x` [steps, batch, width], with each sequence reversed within its length. */
static value *backwards(graph *g, const layer *l, value *x) {
  if (l->read[LENGTHS]) return reverse_sequences(g, x, l->read[LENGTHS], 0);
  return graph_op(g, OP_REVERSE, VALUES(x), &(reverse_options){INTS(0)});
}

static value *from_inputs(graph *g, const layer *l, value *x) {
  value *weights = own(g, l, l->read[INPUT_WEIGHTS]), *bias = own(g, l, l->bias), *sums;
  if (l->input_weights.scale) {
    quantization q = {own(g, l, l->input_weights.scale), own(g, l, l->input_weights.zero_point)};
    sums = dynamic_matmul(g, x, weights, q);
  } else {
    sums = op_matmul(g, x, op_swap_axes(g, op_slice_axis(g, weights, 1, 0, l->input_size), 0, 1));
  }
  if (!bias) return sums;
  bias = op_reshape(g, bias, INTS(2, GATES * l->options.hidden_size));
  return op_add(g, sums, reduce_axis(g, OP_REDUCE_SUM, bias, 0, false));
}

/* Stores the node's three outputs for this direction. */
static void run_direction(onnx_node *n, layer *l, value **out_results) {
  graph *g = n->graph;
  bool backward = l->direction == 1 || l->options.direction == DIRECTION_BACKWARD;
  value *lengths = l->read[LENGTHS], *state[STATE_COUNT] = {0};
  int_list shape = INTS(l->batch, l->options.hidden_size);
  value *zeros = op_fill(g, l->x->type, shape, 0);
  l->read[FROM_INPUTS] = from_inputs(g, l, backward ? backwards(g, l, l->x) : l->x);
  state[HIDDEN] = l->hidden ? own(g, l, l->hidden) : zeros;
  state[CELL] = l->cell ? own(g, l, l->cell) : zeros;
  if (lengths) {
    /* As in LSTM, a sequence of length 0 ends in a zero state. */
    state[LAST_HIDDEN] = zeros;
    state[CELL] = op_where(g, op_cast(g, lengths, WEFT_BOOL), state[CELL], zeros);
  }
  if (l->key_weights) {
    l->read[KEYS] = op_matmul(g, l->read[MEMORY], own(g, l, l->key_weights));
    state[ATTENDED] = op_fill(g, l->x->type, INTS(l->batch, l->attended_size), 0);
  }
  repetition loop = {l->options.steps, {SEQUENCE, state}, 1, {READ_COUNT, l->read}, step, l};
  value *last[STATE_COUNT];
  onnx_repeat(n, &loop, last);
  value *y = op_reshape(g, last[SEQUENCE], INTS(l->options.steps, l->batch, shape.items[1]));
  out_results[0] = op_unsqueeze(g, backward ? backwards(g, l, y) : y, 1);
  out_results[1] = op_unsqueeze(g, op_reshape(g, last[lengths ? LAST_HIDDEN : HIDDEN], shape), 0);
  out_results[2] = op_unsqueeze(g, op_reshape(g, last[CELL], shape), 0);
}

static void set_outputs(onnx_node *n, layer *l) {
  value *results[2][3];
  if (graph_failed(n->graph)) return;
  for (l->direction = 0; l->direction < l->directions; l->direction++) {
    run_direction(n, l, results[l->direction]);
  }
  for (int i = 0; i < 3; i++) {
    value *y = results[0][i];
    if (l->directions == 2) y = op_concat(n->graph, VALUES(y, results[1][i]), i == 0);
    onnx_set_output(n, i, y);
  }
}

/* ---- The nodes ---- */

/* An input that must have this shape, or NULL if it is absent. */
static value *shaped_input(onnx_node *n, int index, int_list shape, const char *what) {
  if (!onnx_has_input(n, index)) return NULL;
  value *x = onnx_ranked_input(n, index, shape.count, shape.count);
  for (int i = 0; i < shape.count; i++)
    graph_require_equal(n->graph, x->shape[i], shape.items[i], what);
  return x->data ? x : op_reshape(n->graph, x, shape);
}

/* [batch, 1], each from 0 to `most`; or NULL. */
static value *lengths_input(onnx_node *n, int index, dim batch, dim most) {
  graph *g = n->graph;
  value *lengths = shaped_input(n, index, INTS(batch), "the number of lengths");
  if (!lengths) return NULL;
  lengths = op_checked(g, lengths, NEEDS_LENGTH, INTS(most));
  return op_unsqueeze(g, op_cast(g, lengths, WEFT_INT64), 1);
}

/* What the two operators share with LSTM. `hidden_axis` is the axis of R that is summed. */
static layer read_layer(onnx_node *n, int hidden_axis, activation_lists *lists) {
  value *x = onnx_ranked_input(n, 0, 3, 3);
  dim size = onnx_ranked_input(n, 2, 3, 3)->shape[hidden_axis];
  layer l = {onnx_recurrent_options(n, x->shape[0], size, lists), .batch = x->shape[1], x->shape[2],
             .x = x};
  size = l.options.hidden_size = onnx_int_in(n, "hidden_size", 0, 1, INT32_MAX);
  l.directions = l.options.direction == DIRECTION_BOTH ? 2 : 1;
  onnx_require_input(n, 1);
  l.bias = shaped_input(n, INPUT_BIAS, INTS(l.directions, size * 2 * GATES), "a size of B");
  l.hidden =
      shaped_input(n, INPUT_HIDDEN, INTS(l.directions, l.batch, size), "a size of initial_h");
  l.cell = shaped_input(n, INPUT_CELL, INTS(l.directions, l.batch, size), "a size of initial_c");
  l.read[PEEPHOLES] = shaped_input(n, INPUT_PEEPHOLE, INTS(l.directions, 3 * size), "a size of P");
  l.read[LENGTHS] = lengths_input(n, INPUT_LENGTHS, l.batch, x->shape[0]);
  return l;
}

/* A scale and a zero point for each direction, or for each of its columns. */
static quantization weight_quantization(onnx_node *n, const layer *l, int first) {
  const dim sizes[] = {l->directions, GATES * l->options.hidden_size};
  int_list shape = {onnx_ranked_input(n, first, 1, 2)->rank, sizes};
  onnx_require_input(n, first + 1);
  return (quantization){shaped_input(n, first, shape, "a size of the scales"),
                        shaped_input(n, first + 1, shape, "a size of the zero points")};
}

static void import_quantized_lstm(onnx_node *n) {
  graph *g = n->graph;
  activation_lists lists = {0};
  layer l = read_layer(n, 1, &lists);
  dim size = l.options.hidden_size;
  l.read[INPUT_WEIGHTS] =
      shaped_input(n, 1, INTS(l.directions, l.input_size, GATES * size), "a size of W");
  l.read[STATE_WEIGHTS] = shaped_input(n, 2, INTS(l.directions, size, GATES * size), "a size of R");
  l.input_weights = weight_quantization(n, &l, INPUT_WEIGHT_SCALE);
  quantization state_weights = weight_quantization(n, &l, INPUT_STATE_SCALE);
  l.read[STATE_SCALES] = state_weights.scale;
  l.read[STATE_ZEROS] = state_weights.zero_point;
  if (l.read[LENGTHS]) {
    /* Steps that no sequence reaches take no part in the input's range. */
    value *times = op_along_axis(g, op_iota(g, WEFT_INT64, l.options.steps), 0, 3);
    value *longest = reduce_axis(g, OP_REDUCE_MAX, l.read[LENGTHS], 0, false);
    l.x = op_where(g, op_lesser(g, times, longest), l.x, scalar_like(g, l.x, 0));
  }
  set_outputs(n, &l);
}

static void read_memory(onnx_node *n, layer *l) {
  graph *g = n->graph;
  value *memory = onnx_ranked_input(n, INPUT_MEMORY, 3, 3);
  dim size = l->options.hidden_size, places = memory->shape[1], depth = memory->shape[2];
  dim width = onnx_ranked_input(n, INPUT_SCORE, 2, 2)->shape[1];
  onnx_require_input(n, INPUT_QUERY);
  onnx_require_input(n, INPUT_KEY);
  l->read[MEMORY] = shaped_input(n, INPUT_MEMORY, INTS(l->batch, places, depth), "a size of M");
  l->read[QUERY_WEIGHTS] =
      shaped_input(n, INPUT_QUERY, INTS(l->directions, size, width), "a size of QW");
  l->key_weights = shaped_input(n, INPUT_KEY, INTS(l->directions, depth, width), "a size of MW");
  l->read[SCORE_WEIGHTS] = shaped_input(n, INPUT_SCORE, INTS(l->directions, width), "a size of V");
  l->attended_size =
      onnx_has_input(n, INPUT_MIX) ? onnx_ranked_input(n, INPUT_MIX, 3, 3)->shape[2] : depth;
  l->read[MIX_WEIGHTS] = shaped_input(
      n, INPUT_MIX, INTS(l->directions, dim_add(g->dims, size, depth), l->attended_size),
      "a size of AW");
  value *lengths = lengths_input(n, INPUT_MEMORY_LENGTHS, l->batch, places);
  if (!lengths) return;
  value *inside = op_unsqueeze(g, op_lesser(g, op_iota(g, WEFT_INT64, places), lengths), 1);
  l->read[MEMORY_BIAS] =
      op_where(g, inside, scalar_like(g, memory, 0), scalar_like(g, memory, -INFINITY));
}

static void import_attention_lstm(onnx_node *n) {
  activation_lists lists = {0};
  layer l = read_layer(n, 2, &lists);
  read_memory(n, &l);
  dim size = l.options.hidden_size, depth = dim_add(n->graph->dims, l.input_size, l.attended_size);
  l.read[INPUT_WEIGHTS] =
      shaped_input(n, 1, INTS(l.directions, GATES * size, depth), "a size of W");
  l.read[STATE_WEIGHTS] = shaped_input(n, 2, INTS(l.directions, GATES * size, size), "a size of R");
  set_outputs(n, &l);
}

const onnx_operator microsoft_recurrent_operators[] = {
    {"AttnLSTM", import_attention_lstm, 1, OP_LSTM},
    {"DynamicQuantizeLSTM", import_quantized_lstm, 1, OP_LSTM},
    {0},
};
