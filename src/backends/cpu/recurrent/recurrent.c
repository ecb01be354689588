/* lstm, gru and rnn. The inputs of all time steps are multiplied at once. Then each thread keeps
 * the same units, of every gate, from step to step, so its recurrent weights stay in its cache. */
#include <string.h>

#include "backends/cpu/common/families.h"
#include "backends/cpu/parallel/tasks.h"
#include "backends/cpu/product/gemm.h"
#include "backends/cpu/recurrent/gates.h"

enum { FROM_INPUT, FROM_STATE, SIDES };

/* The weights of one side: a matrix for each gate of each direction. */
typedef struct {
  tensor filter;
  weight_layout layout;
  const value *source;
  const void *bias;
  const void *other_bias; /* added to `bias`; see join_biases */
} side;

typedef struct {
  int gates, activations;
  int hidden, cell, peephole, lengths; /* inputs, or -1 */
  bool constant;
  side sides[SIDES]; /* if constant */
} recurrent_step;

typedef struct {
  side sides[SIDES];
  int64_t steps, batch, directions, matrices;
  int64_t pitch; /* of a gate, or a state, of one sequence */
  gemm_split split;
  int64_t unit_blocks;
  /* In the scratch memory: [steps, batch, matrices], [directions, batch, gates], then states of
   * [directions, batch]. */
  float *from_input, *from_state, *hidden, *next_hidden, *cell;
  const float *packed[SIDES];
  int64_t time;
  int first_gate, end_gate; /* the ones to multiply now */
} recurrent_state;

static side side_of(const step *s, const tensor *weights, const void *bias) {
  const recurrent_step *r = s->compiled;
  const cpu_kernels *kernels = cpu_kernels_of(s->device);
  int64_t units = weights->shape[1] / r->gates, depth = weights->shape[2];
  tensor filter = weights_matrix(weights->data, depth, units, 1, depth);
  filter.shape[0] = weights->shape[0] * r->gates;
  filter.strides[0] = units * depth;
  return (side){filter, weight_layout_of(kernels, depth, units, kernels->gemm->vectors), NULL,
                bias};
}

static int64_t side_floats(const side *w) {
  return w->filter.shape[0] * weights_size(&w->layout);
}

static void pack_side(const side *w, float *packed) {
  for (int64_t part = 0; part < weights_part_count(&w->layout, &w->filter); part++) {
    weights_pack_part(&w->layout, &w->filter, w->source, part, packed);
  }
  weights_pack_bias(&w->layout, w->filter.shape[0], w->bias, packed);
  int64_t columns = w->layout.columns;
  for (int64_t i = 0; w->other_bias && i < w->filter.shape[0] * columns; i++) {
    float *bias = packed + i / columns * weights_size(&w->layout) + weights_bias_offset(&w->layout);
    bias[i % columns] += (float)element_real(WEFT_FLOAT32, w->other_bias, i);
  }
}

/* A sum that starts from a bias rounds each of the state's small products at the bias's scale, and
 * the error grows from step to step. Only a GRU needs its two biases apart. */
static void join_biases(const step *s, side *sides) {
  if (s->node->op == OP_GRU) return;
  sides[FROM_INPUT].other_bias = sides[FROM_STATE].bias;
  sides[FROM_STATE].bias = NULL;
}

static void pack(const step *s, int part) {
  const side *sides = ((const recurrent_step *)s->compiled)->sides;
  pack_side(&sides[part], (float *)s->packed + part * side_floats(&sides[FROM_INPUT]));
}

static const tensor *optional(const step_call *call, int input) {
  return input >= 0 && tensor_present(&call->inputs[input]) ? &call->inputs[input] : NULL;
}

static side side_in(const step_call *call, int which) {
  const recurrent_step *r = call->step->compiled;
  if (r->constant) return r->sides[which];
  const tensor *bias = optional(call, RNN_BIAS + which);
  return side_of(call->step, &call->inputs[RNN_WEIGHT + which], bias ? bias->data : NULL);
}

/* Lays the arrays out from `start`, and gives their size in floats. */
static int64_t lay_out(const step_call *call, recurrent_state *s, float *start) {
  const recurrent_step *r = call->step->compiled;
  int64_t state = s->directions * s->batch * s->pitch, at = 0;
  float *packed = NULL;
  float **arrays[] = {&packed,    &s->from_input,  &s->from_state,
                      &s->hidden, &s->next_hidden, &s->cell};
  int64_t sizes[] = {r->constant ? 0 : side_floats(&s->sides[0]) + side_floats(&s->sides[1]),
                     s->steps * state * r->gates,
                     state * r->gates,
                     state,
                     state,
                     state};
  for (int i = 0; i < COUNT_OF(sizes); at += sizes[i++]) *arrays[i] = start ? start + at : NULL;
  s->packed[FROM_INPUT] = r->constant ? call->step->packed : packed;
  if (start) s->packed[FROM_STATE] = s->packed[FROM_INPUT] + side_floats(&s->sides[FROM_INPUT]);
  return at;
}

static weft_status bind(step_call *call) {
  recurrent_state *s = call->state;
  const recurrent_step *r = call->step->compiled;
  for (int which = 0; which < SIDES; which++) s->sides[which] = side_in(call, which);
  const weight_layout *w = &s->sides[FROM_STATE].layout;
  s->steps = call->inputs[RNN_INPUT].shape[0];
  s->batch = call->inputs[RNN_INPUT].shape[1];
  s->directions = call->outputs[0].shape[0];
  s->matrices = s->directions * r->gates;
  s->pitch = w->padded_columns;
  int64_t rows = s->steps * s->batch, count;
  TRY(shape_count(3, (int64_t[]){rows, s->matrices, s->pitch}, &count));
  s->split =
      rows ? gemm_split_of(call, &s->sides[FROM_INPUT].layout, s->matrices, rows) : (gemm_split){0};
  double panel_cycles = (double)(r->gates * w->depth * w->width * (s->batch + 4)) / 32;
  int64_t tasks = cpu_task_count(call, s->directions * w->panels, panel_cycles);
  s->unit_blocks = ceil_div(min_i64(tasks, call->max_threads), s->directions);
  call->scratch_bytes = (size_t)lay_out(call, s, NULL) * sizeof(float);
  call->thread_scratch_bytes = (size_t)max_i64(s->split.most_rows, s->batch) * sizeof(float *);
  call->flops = 2.0 * (double)(rows * s->matrices * w->columns) *
                (double)(w->depth + s->sides[FROM_INPUT].layout.depth);
  return WEFT_OK;
}

static void multiply_inputs(void *context, int64_t task, int thread) {
  const step_call *call = context;
  const recurrent_state *s = call->state;
  const tensor *input = &call->inputs[RNN_INPUT];
  const float **a = step_thread_scratch(call, thread);
  gemm_block block = {&s->sides[FROM_INPUT].layout, .a = a, .segments = 1,
                      .c_stride = s->matrices * s->pitch};
  const gemm_origin origin = gemm_split_task(&s->split, task, &block);
  const int64_t matrix = origin.batch, row = origin.row;
  block.matrix = s->packed[FROM_INPUT] + matrix * weights_size(block.layout);
  block.c = s->from_input + row * block.c_stride + matrix * s->pitch;
  for (int64_t i = 0; i < block.rows; i++) {
    a[i] = (const float *)input->data + tensor_offset(input, 0, 2, row + i);
  }
  gemm_run_block(&block);
}

static void multiply_state(const step_call *call, int64_t direction, int64_t panel,
                           const float *const *a) {
  const recurrent_state *s = call->state;
  const weight_layout *w = &s->sides[FROM_STATE].layout;
  int gates = ((const recurrent_step *)call->step->compiled)->gates,
      count = s->end_gate - s->first_gate;
  int64_t size = weights_size(w), column = panel * w->width;
  const float *matrix = s->packed[FROM_STATE] + (direction * gates + s->first_gate) * size;
  float *c = s->from_state + (direction * s->batch * gates + s->first_gate) * s->pitch;
  bool streams = s->batch == 1 && weights_panel_width(w, panel) == w->width;
  for (int gate = 0; gate < count; gate++) {
    if (streams) {
      memcpy(c + gate * s->pitch + column, matrix + gate * size + weights_bias_offset(w) + column,
             (size_t)w->width * sizeof(float));
    } else {
      gemm_run_block(&(gemm_block){w, matrix + gate * size, panel, panel + 1, a, s->batch, 1,
                                   c + gate * s->pitch, gates * s->pitch});
    }
  }
  if (!streams) return;
  w->kernels->gemv(a[0], w->depth, matrix + weights_panel_offset(w, panel), size, count, c + column,
                   s->pitch);
}

static int64_t length_of(const step_call *call, int64_t item) {
  const tensor *lengths = optional(call, ((const recurrent_step *)call->step->compiled)->lengths);
  int64_t steps = ((const recurrent_state *)call->state)->steps;
  return lengths ? clamp_i64(element_int(lengths->type, lengths->data, item), 0, steps) : steps;
}

static tensor *sequence_of(const step_call *call) {
  int states = call->step->node->op == OP_LSTM ? 2 : 1;
  return call->step->output_count > states ? &call->outputs[states] : NULL;
}

static void run_gates(const step_call *call, int64_t direction, int64_t item, int64_t unit,
                      int64_t units) {
  const recurrent_state *s = call->state;
  const recurrent_step *r = call->step->compiled;
  const recurrent_options *o = call->options;
  int64_t length = length_of(call, item), row = direction * s->batch + item,
          at = row * s->pitch + unit;
  size_t bytes = (size_t)units * sizeof(float);
  if (s->time >= length) {
    memcpy(s->next_hidden + at, s->hidden + at, bytes);
    return;
  }
  int64_t t = direction == 1 || o->direction == DIRECTION_BACKWARD ? length - 1 - s->time : s->time;
  const tensor *peephole = optional(call, r->peephole), *sequence = sequence_of(call);
  gate_run run = {
      cpu_kernels_of(call->step->device)->map,
      o,
      (int)direction * r->activations,
      units,
      s->from_input + ((t * s->batch + item) * s->matrices + direction * r->gates) * s->pitch +
          unit,
      s->from_state + row * r->gates * s->pitch + unit,
      s->pitch,
      peephole ? (const float *)peephole->data + direction * peephole->strides[0] + unit : NULL,
      s->hidden + at,
      s->next_hidden + at,
      s->cell + at};
  op_id op = call->step->node->op;
  if (op == OP_GRU && s->first_gate == 0) gates_gru_open(&run);
  if (s->end_gate < r->gates) return;
  (op == OP_LSTM ? gates_lstm : op == OP_GRU ? gates_gru_finish : gates_rnn)(&run);
  if (!sequence) return;
  memcpy((float *)sequence->data + t * sequence->strides[0] + row * o->hidden_size + unit,
         run.next_hidden, bytes);
}

static void advance(void *context, int64_t task, int thread) {
  const step_call *call = context;
  const recurrent_state *s = call->state;
  const weight_layout *w = &s->sides[FROM_STATE].layout;
  int64_t direction = task / s->unit_blocks, block = task % s->unit_blocks;
  int64_t first = cpu_task_start(w->panels, s->unit_blocks, block);
  int64_t end = cpu_task_start(w->panels, s->unit_blocks, block + 1);
  const float **a = step_thread_scratch(call, thread), *state = s->first_gate ? s->cell : s->hidden;
  for (int64_t i = 0; i < s->batch; i++) a[i] = state + (direction * s->batch + i) * s->pitch;
  /* Going back and forth starts each step on the weights that the cache has most surely. */
  for (int64_t i = 0; i < end - first; i++) {
    multiply_state(call, direction, s->time % 2 ? end - 1 - i : first + i, a);
  }
  int64_t unit = first * w->width, units = min_i64(end * w->width, w->columns) - unit;
  for (int64_t i = 0; i < s->batch && units > 0; i++) run_gates(call, direction, i, unit, units);
}

static void load_state(const step_call *call, int input, float *state) {
  const recurrent_state *s = call->state;
  const tensor *given = optional(call, input);
  bool has_lengths = optional(call, ((const recurrent_step *)call->step->compiled)->lengths);
  size_t bytes = (size_t)call->outputs[0].shape[2] * sizeof(float);
  for (int64_t row = 0; row < s->directions * s->batch; row++) {
    if (given && !(has_lengths && length_of(call, row % s->batch) == 0)) {
      memcpy(state + row * s->pitch, (const char *)given->data + row * bytes, bytes);
    } else {
      memset(state + row * s->pitch, 0, bytes);
    }
  }
}

static void store_state(const recurrent_state *s, const float *state, const tensor *output) {
  size_t bytes = (size_t)output->shape[2] * sizeof(float);
  for (int64_t row = 0; row < s->directions * s->batch; row++) {
    memcpy((char *)output->data + row * bytes, state + row * s->pitch, bytes);
  }
}

static void run_phase(step_call *call, int first_gate, int end_gate) {
  recurrent_state *s = call->state;
  s->first_gate = first_gate;
  s->end_gate = end_gate;
  team_run(call->threads, s->directions * s->unit_blocks, advance, call);
}

static weft_status run(step_call *call) {
  recurrent_state *s = call->state;
  const recurrent_step *r = call->step->compiled;
  const tensor *sequence = sequence_of(call);
  lay_out(call, s, call->scratch);
  if (!r->constant) {
    side sides[SIDES] = {side_in(call, FROM_INPUT), side_in(call, FROM_STATE)};
    join_biases(call->step, sides);
    for (int which = 0; which < SIDES; which++) pack_side(&sides[which], (float *)s->packed[which]);
  }
  team_run(call->threads, s->split.tasks, multiply_inputs, call);
  load_state(call, r->hidden, s->hidden);
  load_state(call, r->cell, s->cell);
  if (sequence && optional(call, r->lengths)) memset(sequence->data, 0, tensor_bytes(sequence));

  bool resets_first =
      call->step->node->op == OP_GRU && !((const recurrent_options *)call->options)->reset_after;
  for (s->time = 0; s->time < s->steps; s->time++) {
    if (resets_first) run_phase(call, 0, 2);
    run_phase(call, resets_first ? 2 : 0, r->gates);
    float *old = s->hidden;
    s->hidden = s->next_hidden;
    s->next_hidden = old;
  }
  store_state(s, s->hidden, &call->outputs[0]);
  if (r->cell >= 0) store_state(s, s->cell, &call->outputs[1]);
  return WEFT_OK;
}

static const step_kind recurrent_kind = {.name = "recurrent",
                                         .state_size = sizeof(recurrent_state),
                                         .bind = bind,
                                         .run = run,
                                         .pack = pack};

static void take_constant_weights(step *s) {
  recurrent_step *r = s->compiled;
  tensor constants[RNN_RECURRENT_BIAS + 1] = {0};
  for (int i = RNN_WEIGHT; i <= RNN_RECURRENT_BIAS; i++) {
    if (s->inputs[i].base && !view_constant(&s->inputs[i], &constants[i])) return;
  }
  r->constant = true;
  for (int which = 0; which < SIDES; which++) {
    r->sides[which] = side_of(s, &constants[RNN_WEIGHT + which], constants[RNN_BIAS + which].data);
    r->sides[which].source = s->inputs[RNN_WEIGHT + which].base;
    s->packed_bytes += (size_t)side_floats(&r->sides[which]) * sizeof(float);
    s->inputs[RNN_WEIGHT + which] = s->inputs[RNN_BIAS + which] = view_whole(NULL, NULL);
  }
  join_biases(s, r->sides);
  s->pack_parts = SIDES;
}

bool cpu_lower_recurrent(lowering *l, const node *n) {
  if (n->op != OP_LSTM && n->op != OP_GRU && n->op != OP_RNN) return false;
  if (n->inputs.items[0]->type != WEFT_FLOAT32 || !gates_support(n->options)) return false;
  step *s = lowering_add_dense_step(l, &recurrent_kind, n, sizeof(recurrent_step));
  if (!s) return true;
  recurrent_step *r = s->compiled;
  if (n->op == OP_LSTM) {
    *r = (recurrent_step){4, 3, LSTM_HIDDEN, LSTM_CELL, LSTM_PEEPHOLE, LSTM_LENGTHS};
  } else {
    *r = (recurrent_step){
        n->op == OP_GRU ? 3 : 1, n->op == OP_GRU ? 2 : 1, GRU_HIDDEN, -1, -1, GRU_LENGTHS};
  }
  s->inputs[RNN_INPUT] = view_of_rows(l->graph, n->inputs.items[RNN_INPUT]);
  take_constant_weights(s);
  return true;
}
