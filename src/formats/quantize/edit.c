/* Writing the model again, with the new forms of its weights and the nodes that read those. The
 * new tensors are files in memory, so that protobuf's 2 GB are no limit. */
#include <string.h>

#include "base/integer.h"
#include "formats/onnx_export/writer.h"
#include "formats/quantize/weights.h"
#include "graph/ops/elementwise.h"

typedef struct {
  quantizer *quantizer;
  source_files *files;
  text out;
  bool needs_microsoft;
} editor;

static const char *derive_name(editor *e, const char *name, const char *suffix) {
  const char *wanted = arena_format(e->quantizer->memory, "%s_%s", name, suffix);
  return wanted ? name_pool_take(&e->quantizer->names, wanted) : "";
}

static void write_tensor(editor *e, weight_part part, data_type type, int_list shape) {
  graph_try(e->quantizer->keeper, encode_lent_initializer(&e->out, e->files, e->quantizer->keeper,
                                                          part.name, type, shape, part.data));
}

typedef struct {
  const char *op_type, *name, *output;
  bool is_microsoft;
} node_heading;

/* Inputs that are NULL, and attributes that have no name, are left out. */
static void write_node(editor *e, node_heading n, name_list inputs, attribute_list attributes) {
  text *out = &e->out;
  const size_t begun = encode_begin(out, GRAPH_NODE);
  for (int i = 0; i < inputs.count; i++) {
    if (inputs.items[i]) encode_string(out, NODE_INPUT, inputs.items[i]);
  }
  encode_string(out, NODE_OUTPUT, n.output);
  if (*n.name) encode_string(out, NODE_NAME, n.name);
  encode_string(out, NODE_OP_TYPE, n.op_type);
  for (int i = 0; i < attributes.count; i++) encode_node_attribute(out, &attributes.items[i]);
  if (n.is_microsoft) encode_string(out, NODE_DOMAIN, MICROSOFT_DOMAIN);
  e->needs_microsoft |= n.is_microsoft;
  encode_end(out, begun);
}

static void write_cast_node(editor *e, const char *from, const char *to, data_type type) {
  write_node(e, (node_heading){"Cast", "", to}, NAMES(from),
             ATTRIBUTES(INT_ATTRIBUTE("to", onnx_type_code(type))));
}

/* If the weight has no factors, `from` and `to` must be the same. */
static void write_factors(editor *e, const weight *w, const char *from, const char *to) {
  if (!w->factors.name) return;
  write_node(e, (node_heading){"Mul", "", to}, NAMES(from, w->factors.name), NO_ATTRIBUTES);
}

/* Names the value on the other side of the factors. */
static const char *balanced_name(editor *e, const weight *w, const char *name) {
  return w->factors.name ? derive_name(e, name, "balanced") : name;
}

/* ---- Weights ---- */

/* ONNX Runtime folds a cast and a product at load, but runs a DequantizeLinear every time. They
 * also suit every opset and float type. */
static void write_channels(editor *e, const weight *w, const char *result) {
  const tensor_proto *t = &w->stored;
  write_tensor(e, w->levels, WEFT_INT8, (int_list){t->rank, t->shape});
  if (e->quantizer->for_webnn) {
    write_tensor(e, w->scales, t->type, INTS(weight_channels(w)));
    write_node(e, (node_heading){"DequantizeLinear", "", result, true},
               NAMES(w->levels.name, w->scales.name),
               ATTRIBUTES(INT_ATTRIBUTE("axis", w->channel_axis)));
    return;
  }
  int64_t shape[MAX_RANK];
  for (int axis = 0; axis < t->rank; axis++)
    shape[axis] = axis == w->channel_axis ? t->shape[axis] : 1;
  write_tensor(e, w->scales, t->type, (int_list){t->rank, shape});
  const char *reals = derive_name(e, w->name, "levels");
  write_cast_node(e, w->levels.name, reals, t->type);
  write_node(e, (node_heading){"Mul", "", result}, NAMES(reals, w->scales.name), NO_ATTRIBUTES);
}

/* Gives the name of a vector of `count` numbers, and where the caller puts them. */
static int64_t *new_integers(editor *e, const weight *w, const char *suffix, int64_t count,
                             weight_part *out_part) {
  *out_part = (weight_part){derive_name(e, w->name, suffix),
                            ARENA_NEW(e->quantizer->memory, int64_t, count)};
  return out_part->data;
}

static void write_blocks(editor *e, weight *w) {
  const int64_t rows = weight_channels(w), depth = weight_depth(w), bytes = w->block * w->bits / 8;
  write_tensor(
      e, w->levels, WEFT_UINT8,
      w->uses & USE_PRODUCT ? INTS(rows, w->blocks, bytes) : INTS(rows, w->blocks * bytes));
  write_tensor(e, w->scales, w->used_type, INTS(rows, w->blocks));
  if (w->zeros.name) write_tensor(e, w->zeros, WEFT_UINT8, INTS(rows, ceil_div(w->blocks, 2)));
  if (!(w->uses & USE_ROWS)) return;
  weight_part part;
  int64_t *numbers;
  w->table_name = w->levels.name;
  if (w->uses & USE_PRODUCT && (numbers = new_integers(e, w, "shape", 2, &part))) {
    numbers[0] = rows;
    numbers[1] = w->blocks * bytes;
    write_tensor(e, part, WEFT_INT64, INTS(2));
    w->table_name = derive_name(e, w->name, "table");
    write_node(e, (node_heading){"Reshape", "", w->table_name}, NAMES(w->levels.name, part.name),
               NO_ATTRIBUTES);
  }
  /* Gather takes the padding off in the same way in every opset, as Slice does not. */
  if (depth % w->block != 0 && (numbers = new_integers(e, w, "columns", depth, &part))) {
    for (int64_t k = 0; k < depth; k++) numbers[k] = k;
    write_tensor(e, part, WEFT_INT64, INTS(depth));
    w->columns_name = part.name;
  }
}

static void write_weight(editor *e, weight *w) {
  if (w->form == FORM_UNCHANGED) return;
  if (w->stored.external) e->files->unused_bytes += w->stored.bytes;
  if (w->factors.name) {
    const bool is_column = w->form == FORM_CHANNELS && w->channel_axis == 1;
    write_tensor(e, w->factors, WEFT_FLOAT32,
                 is_column ? INTS(weight_depth(w), 1) : INTS(weight_depth(w)));
  }
  if (w->form == FORM_CHANNELS) {
    const char *balanced = balanced_name(e, w, w->name);
    write_channels(e, w, balanced);
    write_factors(e, w, balanced, w->name);
  } else if (w->form == FORM_BLOCKS) {
    write_blocks(e, w);
  } else {
    write_tensor(e, w->levels, WEFT_FLOAT16, (int_list){w->stored.rank, w->stored.shape});
    write_cast_node(e, w->levels.name, w->name, w->stored.type);
  }
}

/* ---- Their readers ---- */

static void write_product(editor *e, const weight *w, const node_fields *n) {
  const char *result = n->outputs.items[0];
  const bool has_addend = n->inputs.count > 2 && *n->inputs.items[2];
  const char *product = has_addend ? derive_name(e, result, "product") : result;
  const char *input = balanced_name(e, w, n->inputs.items[0]);
  write_factors(e, w, n->inputs.items[0], input);
  write_node(e, (node_heading){"MatMulNBits", n->name, product, true},
             NAMES(input, w->levels.name, w->scales.name, w->zeros.name),
             ATTRIBUTES(INT_ATTRIBUTE("K", weight_depth(w)), INT_ATTRIBUTE("N", weight_channels(w)),
                        INT_ATTRIBUTE("bits", w->bits), INT_ATTRIBUTE("block_size", w->block),
                        INT_ATTRIBUTE("accuracy_level", ACCURACY_INT8)));
  if (has_addend) {
    write_node(e, (node_heading){"Add", "", result}, NAMES(product, n->inputs.items[2]),
               NO_ATTRIBUTES);
  }
}

static void write_rows(editor *e, const weight *w, const node_fields *n, const char *result) {
  const char *indices = n->inputs.items[1];
  const bool is_final = w->form == FORM_BLOCKS && !w->columns_name;
  const char *rows = is_final ? result : derive_name(e, result, "stored");
  if (w->form == FORM_HALVES) {
    write_node(e, (node_heading){"Gather", n->name, rows}, NAMES(w->levels.name, indices),
               NO_ATTRIBUTES);
    write_cast_node(e, rows, result, w->stored.type);
    return;
  }
  write_node(e, (node_heading){"GatherBlockQuantized", n->name, rows, true},
             NAMES(w->table_name, indices, w->scales.name, w->zeros.name),
             ATTRIBUTES(INT_ATTRIBUTE("bits", w->bits), INT_ATTRIBUTE("block_size", w->block),
                        INT_ATTRIBUTE("gather_axis", 0), INT_ATTRIBUTE("quantize_axis", 1)));
  if (is_final) return;
  write_node(e, (node_heading){"Gather", "", result}, NAMES(rows, w->columns_name),
             ATTRIBUTES(INT_ATTRIBUTE("axis", -1)));
}

/* Gives whether the initializer or node has been dropped or replaced. */
static bool replace(editor *e, byte_span message) {
  const weight_site *site = quantize_site(e->quantizer, message);
  const weight *w = site ? site->weight : NULL;
  if (!w || w->form == FORM_UNCHANGED) return false;
  if (site->kind == SITE_STORED) return true;
  if (site->kind == SITE_VIEW) return w->form == FORM_BLOCKS;
  const node_fields n = node_fields_read(e->quantizer->memory, message);
  if (e->quantizer->memory->exhausted) return false;
  const bool gathers_halves =
      w->form == FORM_HALVES && site->kind == SITE_ROWS && !strcmp(n.inputs.items[0], w->name);
  if (w->form != FORM_BLOCKS && !gathers_halves) return false;
  if (site->kind == SITE_PRODUCT) {
    write_product(e, w, &n);
  } else {
    const char *rows = balanced_name(e, w, n.outputs.items[0]);
    write_rows(e, w, &n, rows);
    write_factors(e, w, rows, n.outputs.items[0]);
  }
  return true;
}

/* ---- Messages ---- */

/* Each holds the next, and an attribute a graph again. The survey has bounded the depth. */
typedef enum { IN_MODEL, IN_GRAPH, IN_NODE, IN_ATTRIBUTE } message_kind;
static const uint8_t INNER_FIELDS[] = {MODEL_GRAPH, GRAPH_NODE, NODE_ATTRIBUTE, ATTRIBUTE_GRAPH};

/* Old exporters list every initializer among the inputs. */
static bool is_replaced_input(const weight *first, byte_span input) {
  const byte_span name = protobuf_find(input, VALUE_INFO_NAME).bytes;
  for (const weight *w = first; w; w = w->next_in_graph) {
    if (w->form != FORM_UNCHANGED && span_equals(name, w->name)) return true;
  }
  return false;
}

static void edit_message(editor *e, byte_span message, message_kind kind) {
  const weight_site *own = kind == IN_GRAPH ? quantize_site(e->quantizer, message) : NULL;
  weight *first = own ? own->weight : NULL;
  for (weight *w = first; w; w = w->next_in_graph) write_weight(e, w);
  const uint8_t *surveyed = protobuf_find(message, INNER_FIELDS[kind]).bytes.data;
  protobuf_reader reader = {message};
  byte_span rest = message;
  for (protobuf_field field; protobuf_next(&reader, &field); rest = reader.rest) {
    const uint32_t held = field.bytes.size > 0 ? field.number : 0;
    if (kind == IN_GRAPH) {
      if ((held == GRAPH_NODE || held == GRAPH_INITIALIZER) && replace(e, field.bytes)) continue;
      if (held == GRAPH_INPUT && is_replaced_input(first, field.bytes)) continue;
    }
    const bool repeats = kind == IN_GRAPH || kind == IN_NODE;
    if (held == INNER_FIELDS[kind] && (repeats || field.bytes.data == surveyed)) {
      const size_t begun = encode_begin(&e->out, held);
      edit_message(e, field.bytes, kind == IN_ATTRIBUTE ? IN_GRAPH : kind + 1);
      encode_end(&e->out, begun);
    } else {
      text_append(&e->out, (const char *)rest.data, rest.size - reader.rest.size);
    }
  }
  if (rest.size > 0) text_append(&e->out, (const char *)rest.data, rest.size);
}

weft_status quantize_edit(quantizer *q, byte_span model, source_files *out_files) {
  editor e = {q, out_files};
  edit_message(&e, model, IN_MODEL);
  if (e.needs_microsoft && quantize_opset_of(model, MICROSOFT_DOMAIN) == 0) {
    encode_opset(&e.out, MICROSOFT_DOMAIN, 1);
  }
  return source_files_take_model(out_files, q->keeper, &e.out);
}
