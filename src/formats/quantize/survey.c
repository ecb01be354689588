/* Finding a model's float tensors, and how its nodes use each, nested graphs included. */
#include <string.h>

#include "base/integer.h"
#include "formats/onnx/fields.h"
#include "formats/quantize/weights.h"

/* Of a Loop's inputs and its body's. The body's outputs have one fewer before them. */
enum { FIRST_CARRIED = 2 };

/* What is known of a named value. */
typedef struct {
  weight *weight; /* that it is, or is a view of */
  data_type type;
  bool transposed;
  bool rearranged; /* in some other way, so that its axes are unknown */
  scaling scaling;
  int64_t widest;  /* the most channels of the matrices that it is multiplied by */
  bool is_carried; /* by a loop, which may change it */
  bool was_read;
} symbol;

typedef struct scope {
  map symbols;
  const struct scope *outer;
  int depth;
  const node_fields *loop; /* whose body this is, or NULL */
} scope;

/* The operands that hold weights, and the axis of their output channels. */
static const struct {
  const char op_type[24];
  bool is_standard;
  uint8_t inputs; /* a bit for each */
  int8_t axis;
} WEIGHT_OPERANDS[] = {
    {"MatMul", true, 1, -2},       {"MatMul", true, 2, -1},
    {"Gemm", true, 1, 0},          {"Conv", true, 2, 0},
    {"DeformConv", true, 2, 0},    {"ConvTranspose", true, 2, 1},
    {"Einsum", true, 255, 0},      {"LSTM", true, 2 | 4, 1},
    {"GRU", true, 2 | 4, 1},       {"RNN", true, 2 | 4, 1},
    {"Attention", false, 2, -1},   {"EmbedLayerNormalization", false, 4 | 8 | 16, 0},
    {"FusedConv", false, 2, 0},    {"FusedGemm", false, 2, 0},
    {"FusedMatMul", false, 2, -1}, {"MoE", false, 4 | 16 | 64, 1},
};

/* ---- Names and sites ---- */

static symbol *declare(quantizer *q, scope *s, const char *name) {
  symbol *declared = ARENA_NEW(q->memory, symbol, 1);
  name_pool_take(&q->names, name);
  if (declared && map_put(&s->symbols, name, strlen(name), declared)) return declared;
  q->memory->exhausted = true;
  return NULL;
}

static symbol *look_up(const scope *s, name_list names, int index) {
  const char *name = index < names.count ? names.items[index] : "";
  for (; s && *name; s = s->outer) {
    symbol *found = map_get(&s->symbols, name, strlen(name));
    if (found) return found;
  }
  return NULL;
}

weight_site *quantize_site(const quantizer *q, byte_span message) {
  return map_get(&q->sites, (const void *)&message.data, sizeof message.data);
}

static void add_site(quantizer *q, weight_site site) {
  weight_site *kept = arena_copy(q->memory, &site, 1, sizeof site);
  if (!kept || !map_put(&q->sites, (const void *)&kept->message, sizeof kept->message, kept)) {
    q->memory->exhausted = true;
  }
}

static void keep_if_named(const quantizer *q, weight *w, const char *name) {
  for (size_t i = 0; i < q->options->keep_count; i++) {
    if (!strstr(name, q->options->keep[i])) continue;
    w->reason = "kept by request";
    q->keep_matched[i] = true;
  }
}

/* `holder` is the initializer, or the Constant node. */
static void add_stored(quantizer *q, symbol *named, const char *name, byte_span tensor_message,
                       byte_span holder, weight **first_in_graph) {
  tensor_proto t;
  if (!named || tensor_proto_parse(tensor_message, &t) != WEFT_OK || !type_is_float(t.type)) return;
  weight *w = ARENA_NEW(q->memory, weight, 1);
  if (!w) return;
  *w = (weight){name, t, .next_in_graph = *first_in_graph};
  *first_in_graph = *q->last_weight = w;
  q->last_weight = &w->next;
  *named = (symbol){w, t.type};
  keep_if_named(q, w, name);
  add_site(q, (weight_site){holder.data, SITE_STORED, w});
}

/* ---- Uses ---- */

static void use_otherwise(weight *w, const char *reader) {
  w->uses |= USE_OTHER;
  if (!w->other_reader) w->other_reader = reader;
}

/* `axis` is that of the view's channels, and may count from the end. */
static void use_as_weights(const symbol *view, weight_use use, int axis) {
  weight *w = view->weight;
  if (axis < 0) axis += w->stored.rank;
  if (view->transposed) axis = 1 - axis;
  if (view->rearranged || axis < 0 || axis >= w->stored.rank) axis = 0;
  if (!(w->uses & (USE_PRODUCT | USE_ROWS | USE_CHANNELS))) {
    w->channel_axis = axis;
    w->used_type = view->type;
  } else if (w->channel_axis != axis || w->used_type != view->type) {
    use = USE_CHANNELS;
  }
  w->uses |= use;
}

static bool is_quantized_operator(const char *op_type) {
  return strstr(op_type, "uantiz") || strstr(op_type, "NBits") || strstr(op_type, "Bnb4") ||
         strstr(op_type, "Integer") || op_type[0] == 'Q';
}

/* Products and gathers of a matrix can take it in blocks. Gives whether this is one. */
static bool use_matrix(quantizer *q, const scope *s, const node_fields *n, int index,
                       const symbol *view) {
  const bool is_gemm = node_is_one_of(n, " Gemm ");
  const bool is_plain = view->weight->stored.rank == 2 && !view->rearranged && !view->is_carried &&
                        view->type != WEFT_FLOAT64 && n->outputs.count == 1 && n->inputs.count >= 2;
  if (is_gemm && index == 1 &&
      !(is_plain && !node_fields_int(n, "transA") && node_factor_is_one(n, "alpha") &&
        node_factor_is_one(n, "beta"))) {
    use_as_weights(view, USE_CHANNELS, !node_fields_int(n, "transB"));
    return true;
  }
  if (!is_plain) return false;
  if (index == 1 && (is_gemm || node_is_one_of(n, " MatMul "))) {
    symbol *input = look_up(s, n->inputs, 0);
    weight *w = view->weight;
    const bool agrees =
        input && (!(w->uses & USE_PRODUCT) ||
                  (w->input.gain == input->scaling.gain && w->input.bias == input->scaling.bias));
    w->input = agrees ? input->scaling : (scaling){0};
    use_as_weights(view, USE_PRODUCT, !node_fields_int(n, "transB"));
    if (input) {
      input->widest = max_i64(input->widest, weight_channels(w));
      w->widest_peer = &input->widest;
    }
    add_site(q, (weight_site){n->message.data, SITE_PRODUCT, w});
    return true;
  }
  const int64_t axis = node_fields_int(n, "axis");
  if (index != 0 || !node_is_one_of(n, " Gather ") || (axis != 0 && axis != -2)) return false;
  use_as_weights(view, USE_ROWS, 0);
  add_site(q, (weight_site){n->message.data, SITE_ROWS, view->weight});
  return true;
}

static bool swaps_two_axes(const node_fields *n) {
  protobuf_numbers axes = {{node_fields_attribute(n, "perm")}, ATTRIBUTE_INTS, WIRE_VARINT};
  uint64_t first = 1;
  return !protobuf_next_number(&axes, &first) || first == 1;
}

/* Gives whether the node only moves or casts the weight's elements. */
static bool pass_on(quantizer *q, const scope *s, const node_fields *n, symbol view) {
  weight *w = view.weight;
  if (node_is_one_of(n, " Cast ")) {
    if (onnx_type_from_code(node_fields_int(n, "to"), &view.type) != WEFT_OK) return false;
    if (!type_is_float(view.type)) return false;
  } else if (node_is_one_of(n, " Transpose ") && w->stored.rank == 2 && !view.rearranged) {
    view.transposed ^= swaps_two_axes(n);
  } else if (node_is_one_of(n,
                            " Transpose Reshape Flatten Squeeze Unsqueeze Slice Split Expand ")) {
    view.rearranged = true;
  } else if (!node_is_one_of(n, " Identity ")) {
    return false;
  }
  for (int i = 0; i < n->outputs.count; i++) {
    symbol *output = look_up(s, n->outputs, i);
    if (!output) continue;
    if (output->was_read) w->reason = "its nodes are out of order, which optimising mends";
    *output = view;
  }
  add_site(q, (weight_site){n->message.data, SITE_VIEW, w});
  return true;
}

static void use_input(quantizer *q, const scope *s, const node_fields *n, int index,
                      const symbol *view) {
  weight *w = view->weight;
  keep_if_named(q, w, n->name);
  if ((index == 0 && pass_on(q, s, n, *view)) || use_matrix(q, s, n, index, view)) return;
  if (node_is_one_of(n, " Shape Size ") ||
      (node_is_one_of(n, " Loop ") && index >= FIRST_CARRIED)) {
    w->uses |= USE_SHAPE;
    return;
  }
  /* The second axis of its filter has only one group's channels. */
  if (index == 1 && node_is_one_of(n, " ConvTranspose ") && node_fields_int(n, "group") > 1) {
    use_as_weights(view, USE_CHANNELS, 0);
    return;
  }
  for (int i = 0; i < COUNT_OF(WEIGHT_OPERANDS) && index < 8; i++) {
    if (WEIGHT_OPERANDS[i].is_standard == n->is_standard &&
        WEIGHT_OPERANDS[i].inputs >> index & 1 && !strcmp(WEIGHT_OPERANDS[i].op_type, n->op_type)) {
      use_as_weights(view, USE_CHANNELS, WEIGHT_OPERANDS[i].axis);
      return;
    }
  }
  if (is_quantized_operator(n->op_type)) w->reason = "part of a layer that is quantised already";
  if (node_is_one_of(n, " Div Log Pow Reciprocal Sqrt ")) w->uses |= USE_RATIO;
  use_otherwise(w, n->op_type);
}

static weight *weight_input(const scope *s, const node_fields *n, int index) {
  const symbol *input = look_up(s, n->inputs, index);
  return input ? input->weight : NULL;
}

static scaling scaling_of(const scope *s, const node_fields *n) {
  const symbol *first = look_up(s, n->inputs, 0);
  if (first && node_is_one_of(n, " Cast Identity Reshape ")) return first->scaling;
  if (strstr(n->op_type, "LayerNormalization") || node_is_one_of(n, " RMSNormalization ")) {
    const int at = strstr(n->op_type, "Skip") ? 2 : 1;
    return (scaling){weight_input(s, n, at),
                     strstr(n->op_type, "Simplified") ? NULL : weight_input(s, n, at + 1), true};
  }
  if (!node_is_one_of(n, " Mul ")) return (scaling){0};
  return (scaling){weight_input(s, n, first && first->weight ? 0 : 1)};
}

/* ---- Graphs ---- */

static weft_status survey_graph(quantizer *q, byte_span message, const scope *outer,
                                const node_fields *loop);

static weft_status survey_node(quantizer *q, const scope *s, const node_fields *n) {
  for (int i = 0; i < n->inputs.count; i++) {
    symbol *input = look_up(s, n->inputs, i);
    if (!input) continue;
    input->was_read = true;
    if (input->weight) use_input(q, s, n, i, input);
  }
  symbol *output = look_up(s, n->outputs, 0);
  if (output) output->scaling = scaling_of(s, n);
  protobuf_reader reader = {n->message};
  for (byte_span attribute; protobuf_next_bytes(&reader, NODE_ATTRIBUTE, &attribute);) {
    const byte_span body = protobuf_find(attribute, ATTRIBUTE_GRAPH).bytes;
    if (body.size > 0) TRY(survey_graph(q, body, s, node_is_one_of(n, " Loop ") ? n : NULL));
  }
  return WEFT_OK;
}

/* Gives the graph's nodes, or NULL if memory ran out. */
static node_fields *declare_all(quantizer *q, scope *s, byte_span message, size_t *out_count) {
  weight *first = NULL;
  byte_span part;
  for (protobuf_reader r = {message}; protobuf_next_bytes(&r, GRAPH_INPUT, &part);) {
    declare(q, s, read_name_field(q->memory, part, VALUE_INFO_NAME));
  }
  for (protobuf_reader r = {message}; protobuf_next_bytes(&r, GRAPH_INITIALIZER, &part);) {
    const char *name = read_name_field(q->memory, part, TENSOR_NAME);
    /* A nested graph's inputs are always given. The model's own become constants. */
    if (s->outer && map_get(&s->symbols, name, strlen(name))) continue;
    symbol *named = declare(q, s, name);
    add_stored(q, named, name, part, part, &first);
    /* A node's output could not take its name. */
    if (named && named->weight && look_up(s->outer, (name_list){1, &name}, 0)) {
      named->weight->reason = "hides a value of the same name in an outer graph";
    }
  }
  for (protobuf_reader r = {message}; protobuf_next_bytes(&r, GRAPH_SPARSE_INITIALIZER, &part);) {
    declare(q, s,
            read_name_field(q->memory, protobuf_find(part, SPARSE_VALUES).bytes, TENSOR_NAME));
  }
  node_fields *nodes = ARENA_NEW(q->memory, node_fields, protobuf_count(message, GRAPH_NODE));
  for (protobuf_reader r = {message}; nodes && protobuf_next_bytes(&r, GRAPH_NODE, &part);) {
    node_fields *n = &nodes[(*out_count)++];
    *n = node_fields_read(q->memory, part);
    for (int i = 0; i < n->outputs.count; i++) {
      symbol *output = declare(q, s, n->outputs.items[i]);
      if (i > 0 || !node_is_one_of(n, " Constant ")) continue;
      const byte_span stored =
          protobuf_find(node_fields_attribute(n, "value"), ATTRIBUTE_TENSOR).bytes;
      add_stored(q, output, n->outputs.items[i], stored, part, &first);
    }
  }
  if (first) add_site(q, (weight_site){message.data, SITE_GRAPH, first});
  return nodes;
}

/* The weight that a loop starts with as this input, as in TensorFlow's exports, or NULL. */
static const symbol *carried_weight(const scope *s, int input) {
  const symbol *start =
      s->loop && input >= FIRST_CARRIED ? look_up(s->outer, s->loop->inputs, input) : NULL;
  return start && start->weight ? start : NULL;
}

static symbol *port_symbol(quantizer *q, const scope *s, byte_span info) {
  const char *name = read_name_field(q->memory, info, VALUE_INFO_NAME);
  return look_up(s, (name_list){1, &name}, 0);
}

static weft_status survey_scope(quantizer *q, scope *s, byte_span message) {
  if (s->depth > ONNX_MAX_DEPTH) {
    return error_set(WEFT_DATA_ERROR, "graphs are nested more than %d deep", ONNX_MAX_DEPTH);
  }
  size_t count = 0;
  const node_fields *nodes = declare_all(q, s, message, &count);
  TRY_ALLOC(!q->memory->exhausted);
  byte_span info;
  int index = 0;
  for (protobuf_reader r = {message}; protobuf_next_bytes(&r, GRAPH_INPUT, &info); index++) {
    const symbol *start = carried_weight(s, index);
    symbol *input = port_symbol(q, s, info);
    if (start && input)
      *input = (symbol){start->weight, start->type, start->transposed, start->rearranged,
                        .is_carried = true};
  }
  for (size_t i = 0; i < count; i++) TRY(survey_node(q, s, &nodes[i]));
  index = 1;
  for (protobuf_reader r = {message}; protobuf_next_bytes(&r, GRAPH_OUTPUT, &info); index++) {
    const symbol *given = port_symbol(q, s, info), *start = carried_weight(s, index);
    if (!given || !given->weight || (start && start->weight == given->weight)) continue;
    use_otherwise(given->weight, "an output");
  }
  TRY_ALLOC(!q->memory->exhausted);
  return WEFT_OK;
}

static weft_status survey_graph(quantizer *q, byte_span message, const scope *outer,
                                const node_fields *loop) {
  scope s = {.outer = outer, .depth = outer ? outer->depth + 1 : 0, .loop = loop};
  const weft_status status = survey_scope(q, &s, message);
  map_free(&s.symbols);
  return status;
}

weft_status quantize_survey(quantizer *q, byte_span graph_message) {
  q->last_weight = &q->weights;
  const weft_save_options *options = q->options;
  q->keep_matched = ARENA_NEW(q->memory, bool, options->keep_count);
  TRY_ALLOC(q->keep_matched);
  TRY(survey_graph(q, graph_message, NULL, NULL));
  for (size_t i = 0; options->warn && i < options->keep_count; i++) {
    if (q->keep_matched[i]) continue;
    const char *message = arena_format(q->memory,
                                       "nothing is kept for '%s': it is not in the name of any "
                                       "weight, or of a node that reads one",
                                       options->keep[i]);
    TRY_ALLOC(message);
    options->warn(options->warn_context, message);
  }
  return WEFT_OK;
}
