/* Recurrent layers. ONNX has one order of gates, and its two biases end to end. */
#include "formats/onnx_export/writer.h"

enum { CELL_STATE = RNN_RECURRENT_WEIGHT + 1 };

/* A cell is a layer of one step and one direction. */
static bool translate_cell(graph *g, const node *n, value **out_values) {
  int states = n->outputs.count;
  value *inputs[LSTM_LENGTHS] = {0};
  for (int i = 0; i < n->inputs.count; i++) {
    /* A layer takes its states after its biases and peepholes. */
    bool is_state = i >= CELL_STATE && i < CELL_STATE + states;
    int place = i < CELL_STATE ? i
                : is_state     ? n->inputs.count - states + i - CELL_STATE
                               : i - states;
    inputs[place] = n->inputs.items[i] ? op_unsqueeze(g, n->inputs.items[i], 0) : NULL;
  }
  value_list results = graph_apply(g, n->op == OP_LSTM_CELL ? OP_LSTM : OP_GRU,
                                   (value_list){n->inputs.count, inputs}, n->options);
  for (int i = 0; i < states; i++) out_values[i] = op_squeeze(g, graph_result(g, results, i), 0);
  return true;
}

static value *reorder_gates(graph *g, value *x, int_list order, dim size) {
  value *gates[4];
  for (int i = 0; i < order.count; i++)
    gates[i] = op_slice_axis(g, x, 1, order.items[i] * size, size);
  return op_concat(g, (value_list){order.count, gates}, 1);
}

static bool translate_layer(graph *g, const node *n, value **out_values) {
  recurrent_options options = *(const recurrent_options *)n->options;
  value *bias = n->inputs.items[RNN_BIAS], *recurrent_bias = n->inputs.items[RNN_RECURRENT_BIAS];
  bool reorders = n->op != OP_RNN && options.layout != 0;
  if (!reorders && !bias == !recurrent_bias) return false;
  value_list inputs = inputs_of(g, n);
  if (!inputs.items) return false;
  if (!bias != !recurrent_bias) {
    const value *given = bias ? bias : recurrent_bias;
    inputs.items[bias ? RNN_RECURRENT_BIAS : RNN_BIAS] =
        op_fill(g, given->type, shape_of(given), 0);
  }
  int_list order = n->op == OP_LSTM ? INTS(0, 3, 1, 2) : INTS(1, 0, 2);
  for (int i = RNN_WEIGHT; reorders && i <= RNN_RECURRENT_BIAS; i++) {
    if (inputs.items[i])
      inputs.items[i] = reorder_gates(g, inputs.items[i], order, options.hidden_size);
  }
  options.layout = 0;
  return rebuild(g, n, inputs, &options, out_values);
}

/* Each activation takes the next alpha and beta only if it has a use for them. */
typedef struct {
  const char *names[6];
  double alphas[6], betas[6];
  int count, alpha_count, beta_count;
} activation_lists;

static activation_lists list_activations(const node *n) {
  const recurrent_options *o = n->options;
  int each = activations_per_direction(n->op);
  activation_lists lists = {.count = o->direction == DIRECTION_BOTH ? 2 * each : each};
  for (int i = 0; i < lists.count; i++) {
    int slot = i % o->activations.count;
    const onnx_activation *row = &onnx_recurrent_activations[o->activations.items[slot]];
    alpha_beta_options p = row->defaults;
    if (o->alphas.items) p.alpha = o->alphas.items[slot];
    if (o->betas.items) p.beta = o->betas.items[slot];
    lists.names[i] = row->name;
    if (row->parameters > 0) lists.alphas[lists.alpha_count++] = p.alpha;
    if (row->parameters > 1) lists.betas[lists.beta_count++] = p.beta;
  }
  return lists;
}

static void write_layer(onnx_writer *w, const node *n) {
  const recurrent_options *o = n->options;
  bool lstm = n->op == OP_LSTM;
  const char **in = names_of(w, n->inputs).items, **out = names_of(w, n->outputs).items;
  if (graph_failed(w->graph)) return;
  const char *biases = *in[RNN_BIAS]
                           ? emit(w, "Concat", NAMES(in[RNN_BIAS], in[RNN_RECURRENT_BIAS]),
                                  ATTRIBUTES(INT_ATTRIBUTE("axis", 1)))
                           : "";
  name_list inputs =
      NAMES(in[RNN_INPUT], in[RNN_WEIGHT], in[RNN_RECURRENT_WEIGHT], biases,
            in[lstm ? LSTM_LENGTHS : GRU_LENGTHS], in[lstm ? LSTM_HIDDEN : GRU_HIDDEN],
            lstm ? in[LSTM_CELL] : "", lstm ? in[LSTM_PEEPHOLE] : "");
  const char *outputs[] = {o->return_sequence ? out[1 + lstm] : "", out[0], out[lstm]};
  activation_lists a = list_activations(n);
  attribute_list attributes = ATTRIBUTES(
      INT_ATTRIBUTE("hidden_size", o->hidden_size),
      STRING_ATTRIBUTE("direction", onnx_directions[o->direction]),
      {"activations", ONNX_STRINGS, .strings = {a.count, a.names}},
      {a.alpha_count ? "activation_alpha" : NULL, ONNX_FLOATS, .reals = {a.alpha_count, a.alphas}},
      {a.beta_count ? "activation_beta" : NULL, ONNX_FLOATS, .reals = {a.beta_count, a.betas}},
      REAL_ATTRIBUTE(o->clip > 0 ? "clip" : NULL, o->clip),
      INT_ATTRIBUTE(n->op == OP_GRU ? "linear_before_reset" : NULL, o->reset_after),
      INT_ATTRIBUTE(lstm && o->couple_input_forget ? "input_forget" : NULL, 1));
  encode_end(w->body, begin_node(w, export_find(n->op)->name, inputs,
                                 (name_list){2 + lstm, outputs}, attributes));
}

const export_def recurrent_exports[] = {
    {OP_RNN, "RNN", EXPORT_REALS, write_layer, translate_layer},
    {OP_GRU, "GRU", EXPORT_REALS, write_layer, translate_layer},
    {OP_LSTM, "LSTM", EXPORT_REALS, write_layer, translate_layer},
    {OP_GRU_CELL, "GRU", 0, NULL, translate_cell},
    {OP_LSTM_CELL, "LSTM", 0, NULL, translate_cell},
    {OP_COUNT},
};
