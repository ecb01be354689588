/* The inputs and outputs that are maps (graph/port.h), where ai.onnx.ml can take or make them. */
#include "formats/onnx_export/writer.h"
#include "graph/lookup.h"
#include "graph/ops/strings.h"
#include "graph/strings.h"

static void refuse_port(graph *g, const char *role, const port *p, const char *expected) {
  graph_fail(
      g, WEFT_NOT_SUPPORTED_ERROR,
      "%s '%s' is a sequence, a map or an optional, but only tensors and %s can be converted", role,
      p->name, expected);
}

/* A list attribute with these int64 or string keys, under the name for their type. */
static attribute_proto key_list(graph *g, const tensor *keys, const char *ints_name,
                                const char *strings_name) {
  const int count = (int)keys->shape[0];
  const char **strings = ARENA_NEW(g->memory, const char *, count);
  dim *ints = ARENA_NEW(g->memory, dim, count);
  if (!strings || !ints) return (attribute_proto){0};
  if (keys->type == WEFT_STRING) {
    for (int i = 0; i < count; i++) strings[i] = element_string(keys->data, i);
    return (attribute_proto){strings_name, ONNX_STRINGS, .strings = {count, strings}};
  }
  for (int i = 0; i < count; i++) ints[i] = element_int(keys->type, keys->data, i);
  return (attribute_proto){ints_name, ONNX_INTS, .ints = {count, ints}};
}

/* The table in which `keys` are looked up, if nothing else is done with them. */
static const key_table *sole_lookup(const graph *g, const value *keys) {
  for (int i = 0; keys->uses == 1 && i < g->nodes.count; i++) {
    const node *n = g->nodes.items[i];
    if (n->op == OP_LOOKUP && n->inputs.items[0] == keys) {
      return ((const prepared_options *)n->options)->prepared;
    }
  }
  return NULL;
}

/* Only a DictVectorizer looks up a map's keys. To it, the map is as good as one that has exactly
 * the words of its vocabulary, with blanks for those that were missing. */
void write_map_input(onnx_writer *w, const port *input, const char *name) {
  graph *g = w->graph;
  const bool is_map = input->form->info.kind == WEFT_VALUE_MAP;
  const key_table *table = is_map ? sole_lookup(g, input->value) : NULL;
  if (!table) {
    refuse_port(g, "input", input, "a map for one DictVectorizer");
    return;
  }
  const tensor words = key_table_keys(table);
  const value *values = g->inputs.items[input->form->second].value;
  const char *row = fresh_name(w, "vectorized");
  encode_end(
      w->body,
      begin_ml_node(w, "DictVectorizer", name, NAMES(row),
                    ATTRIBUTES(key_list(g, &words, "int64_vocabulary", "string_vocabulary"))));
  w->names[values->id] = emit(w, "Reshape", NAMES(row, dims_vector(w, INTS(-1))), NO_ATTRIBUTES);
  w->names[input->value->id] =
      name_of(w, graph_constant(g, words.type, 1, words.shape, words.data));
  offer_symbols(w, values);
}

void write_map_output(onnx_writer *w, const port *output, const char *name) {
  graph *g = w->graph;
  if (output->form->info.kind != WEFT_VALUE_MAP_SEQUENCE || !output->value->data) {
    refuse_port(g, "output", output, "the maps of a ZipMap");
    return;
  }
  const tensor keys = value_tensor(output->value);
  const char *scores = name_of(w, g->outputs.items[output->form->second].value);
  encode_end(
      w->body,
      begin_ml_node(w, "ZipMap", scores, NAMES(name),
                    ATTRIBUTES(key_list(g, &keys, "classlabels_int64s", "classlabels_strings"))));
}

void write_map_info(onnx_writer *w, uint32_t field, const char *name, const weft_value_info *info) {
  text *out = w->body;
  size_t open[7];
  int depth = 0;
  open[depth++] = encode_begin(out, field);
  encode_string(out, VALUE_INFO_NAME, name);
  open[depth++] = encode_begin(out, VALUE_INFO_TYPE);
  if (info->kind == WEFT_VALUE_MAP_SEQUENCE) {
    open[depth++] = encode_begin(out, TYPE_SEQUENCE);
    open[depth++] = encode_begin(out, TYPE_ELEMENT);
  }
  open[depth++] = encode_begin(out, TYPE_MAP);
  encode_int(out, MAP_TYPE_KEY, onnx_type_code(info->key_type));
  open[depth++] = encode_begin(out, MAP_TYPE_VALUE);
  open[depth++] = encode_begin(out, TYPE_TENSOR);
  encode_int(out, TYPE_ELEMENT, onnx_type_code(info->type));
  while (depth > 0) encode_end(out, open[--depth]);
}
