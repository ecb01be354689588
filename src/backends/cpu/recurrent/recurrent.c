/* lstm, gru and rnn. The inputs of all time steps are multiplied at once. Then each thread keeps
 * the same units, of every gate, from step to step, so its recurrent weights stay in its cache. */
#include <string.h>

#include "backends/cpu/common/families.h"
#include "backends/cpu/parallel/tasks.h"
#include "backends/cpu/product/gemm.h"
#include "backends/cpu/recurrent/gates.h"
#include "base/stop.h"

enum { FROM_INPUT, FROM_STATE, SIDES };

/* The weights of one side: a matrix for each gate of each direction. */
typedef struct {
  tensor filter;
  weight_layout layout;
  const value *source;
  const void *bias;
  const void *other_bias; /* added to `bias`; see join_biases */
  const void *packed, *packed_bias;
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
  product_split split;
  int64_t unit_blocks;
  /* In the scratch memory: [steps, batch, matrices], [directions, batch, gates], then states of
   * [directions, batch]. */
  float *from_input, *from_state, *hidden, *next_hidden, *cell;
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

static int64_t matrix_floats(const side *w) {
  return w->filter.shape[FILTER_GROUPS] * weights_size(&w->layout);
}

static int64_t bias_floats(const side *w) {
  return w->filter.shape[FILTER_GROUPS] * w->layout.padded_columns;
}

static void pack_matrices(const void *context, int64_t part, void *packed) {
  const side *w = context;
  weights_pack_part(&w->layout, &w->filter, w->source, part, packed);
}

static void pack_biases(const void *context, int64_t part, void *packed) {
  (void)part;
  const side *w = context;
  const int64_t matrices = w->filter.shape[FILTER_GROUPS], columns = w->layout.columns;
  weights_pack_bias(&w->layout, matrices, w->bias, packed);
  for (int64_t i = 0; w->other_bias && i < matrices * columns; i++) {
    float *bias = (float *)packed + i / columns * w->layout.padded_columns;
    bias[i % columns] += (float)element_real(WEFT_FLOAT32, w->other_bias, i);
  }
}

/* For weights that come with each run. Gives the end of what it has written. */
static float *pack_side(side *w, float *packed) {
  for (int64_t part = 0; part < weights_part_count(&w->layout, &w->filter); part++) {
    pack_matrices(w, part, packed);
  }
  w->packed = packed;
  w->packed_bias = packed += matrix_floats(w);
  pack_biases(w, 0, packed);
  return packed + bias_floats(w);
}

/* A sum that starts from a bias rounds each of the state's small products at the bias's scale, and
 * the error grows from step to step. Only a GRU needs its two biases apart. */
static void join_biases(const step *s, side *sides) {
  if (s->node->op == OP_GRU) return;
  sides[FROM_INPUT].other_bias = sides[FROM_STATE].bias;
  sides[FROM_STATE].bias = NULL;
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
  float *packed = NULL; /* first, if the weights come with each run */
  int64_t packed_floats = 0;
  for (int i = 0; !r->constant && i < SIDES; i++) {
    packed_floats += matrix_floats(&s->sides[i]) + bias_floats(&s->sides[i]);
  }
  float **arrays[] = {&packed,    &s->from_input,  &s->from_state,
                      &s->hidden, &s->next_hidden, &s->cell};
  int64_t sizes[] = {packed_floats, s->steps * state * r->gates, state * r->gates, state, state,
                     state};
  for (int i = 0; i < COUNT_OF(sizes); at += sizes[i++]) *arrays[i] = start ? start + at : NULL;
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
  const product_work work = gemm_work(&s->sides[FROM_INPUT].layout, s->matrices, rows);
  s->split = product_split_of(call, &work);
  double panel_cycles = (double)(r->gates * w->depth * w->width * (s->batch + 4)) / 32;
  int64_t tasks = cpu_task_count(call, s->directions * w->panels, panel_cycles);
  s->unit_blocks = ceil_div(min_i64(tasks, call->max_threads), s->directions);
  call->scratch_bytes = (uint64_t)lay_out(call, s, NULL) * sizeof(float);
  call->thread_scratch_bytes = (uint64_t)max_i64(s->split.most_rows, s->batch) * sizeof(float *);
  call->flops = 2.0 * (double)(rows * s->matrices * w->columns) *
                (double)(w->depth + s->sides[FROM_INPUT].layout.depth);
  return WEFT_OK;
}

static void multiply_inputs(void *context, int64_t task, int thread) {
  if (stop_requested()) return;
  const step_call *call = context;
  const recurrent_state *s = call->state;
  const tensor *input = &call->inputs[RNN_INPUT];
  const float **a = step_thread_scratch(call, thread);
  const side *w = &s->sides[FROM_INPUT];
  const product_block own = product_block_of(&s->split, task, thread);
  const int64_t matrix = own.batch, row = own.row;
  gemm_block block = {&w->layout,
                      (const float *)w->packed + matrix * weights_size(&w->layout),
                      (const float *)w->packed_bias + matrix * w->layout.padded_columns,
                      own.first_panel,
                      own.end_panel,
                      a,
                      own.rows,
                      .segments = 1,
                      .c = s->from_input + (row * s->matrices + matrix) * s->pitch,
                      .c_stride = s->matrices * s->pitch};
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
  const int64_t first = direction * gates + s->first_gate;
  const float *matrix = (const float *)s->sides[FROM_STATE].packed + first * size;
  const float *bias = (const float *)s->sides[FROM_STATE].packed_bias + first * s->pitch;
  float *c = s->from_state + (direction * s->batch * gates + s->first_gate) * s->pitch;
  bool streams = s->batch == 1 && weights_panel_width(w, panel) == w->width;
  for (int gate = 0; gate < count; gate++) {
    if (streams) {
      memcpy(c + gate * s->pitch + column, bias + gate * s->pitch + column,
             (size_t)w->width * sizeof(float));
    } else {
      gemm_run_block(&(gemm_block){w, matrix + gate * size, bias + gate * s->pitch, panel,
                                   panel + 1, a, s->batch, 1, c + gate * s->pitch,
                                   gates * s->pitch});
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
    for (int which = 0; which < SIDES; which++) s->sides[which] = side_in(call, which);
    join_biases(call->step, s->sides);
    pack_side(&s->sides[FROM_STATE], pack_side(&s->sides[FROM_INPUT], call->scratch));
  }
  team_run(call->threads, s->split.tasks, multiply_inputs, call);
  load_state(call, r->hidden, s->hidden);
  load_state(call, r->cell, s->cell);
  if (sequence && optional(call, r->lengths)) memset(sequence->data, 0, tensor_bytes(sequence));

  bool resets_first =
      call->step->node->op == OP_GRU && !((const recurrent_options *)call->options)->reset_after;
  for (s->time = 0; s->time < s->steps; s->time++) {
    if (s->time % 4 == 3) TRY(stop_check());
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

static const step_kind recurrent_kind = {
    .name = "recurrent", .state_size = sizeof(recurrent_state), .bind = bind, .run = run};

/* Either of the node's `biases` may be read for this side; see join_biases. */
static void request_side(lowering *l, side *w, const value *const *biases) {
  cpu_request_weights(l, &(weight_request){(size_t)bias_floats(w) * sizeof(float), 1, pack_biases,
                                           w, &w->packed_bias, .sources = {biases[0], biases[1]}});
  cpu_request_weights(l, &(weight_request){(size_t)matrix_floats(w) * sizeof(float),
                                           weights_part_count(&w->layout, &w->filter),
                                           pack_matrices,
                                           w,
                                           &w->packed,
                                           "panels",
                                           {w->source},
                                           &w->filter,
                                           INTS(w->layout.width)});
}

static void take_constant_weights(lowering *l, step *s) {
  recurrent_step *r = s->compiled;
  tensor constants[RNN_RECURRENT_BIAS + 1] = {0};
  for (int i = RNN_WEIGHT; i <= RNN_RECURRENT_BIAS; i++) {
    if (s->inputs[i].base && !view_constant(&s->inputs[i], &constants[i])) return;
  }
  r->constant = true;
  const value *biases[] = {s->inputs[RNN_BIAS].base, s->inputs[RNN_RECURRENT_BIAS].base};
  for (int which = 0; which < SIDES; which++) {
    r->sides[which] = side_of(s, &constants[RNN_WEIGHT + which], constants[RNN_BIAS + which].data);
    r->sides[which].source = s->inputs[RNN_WEIGHT + which].base;
    s->inputs[RNN_WEIGHT + which] = s->inputs[RNN_BIAS + which] = view_whole(NULL, NULL);
  }
  join_biases(s, r->sides);
  request_side(l, &r->sides[FROM_STATE], biases);
  request_side(l, &r->sides[FROM_INPUT], biases);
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
  take_constant_weights(l, s);
  return true;
}
