/* A document's inputs, constants and outputs. */
#include "formats/webnn/reader.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "formats/translation/rules.h"
#include "formats/webnn/syntax.h"

#ifdef WEFT_WITHOUT_WRITERS
enum { HAS_WRITERS = false };
#else
enum { HAS_WRITERS = true };
#endif

value *reader_fail(reader *r, const item *where, const char *format, ...) {
  if (!graph_failed(r->graph)) {
    va_list arguments;
    va_start(arguments, format);
    error_format_list(format, arguments);
    va_end(arguments);
    if (where && where->place) r->document->place = where;
  }
  return graph_fail(r->graph, WEFT_DATA_ERROR, "%s", weft_error_message());
}

bool reader_expect(reader *r, const item *it, item_kind kind, const char *what) {
  if (item_is(it, kind)) return true;
  reader_fail(r, it, "%s is %s, expected %s", what, it ? item_kind_text(it) : "missing",
              item_kind_text(&(item){kind}));
  return false;
}

const char *reader_keep(reader *r, const char *string) {
  const char *kept = arena_string(r->graph->memory, string, strlen(string));
  return kept ? kept : "";
}

static void put(reader *r, map *table, const char *key, const void *entry) {
  if (!map_put(table, key, strlen(key), (void *)entry))
    graph_try(r->graph, WEFT_OUT_OF_MEMORY_ERROR);
}

static void *get(const map *table, const char *key) {
  return map_get(table, key, strlen(key));
}

value *reader_lookup(reader *r, const item *name) {
  if (!item_is(name, ITEM_STRING)) {
    return reader_fail(r, name, "expected an operand's name, found %s", item_kind_text(name));
  }
  value *v = get(&r->values, name->string);
  if (v) return v;
  v = get(&r->document->constants, name->string);
  if (!v) return reader_fail(r, name, "'%s' is not defined before it is used", name->string);
  if (v->data) v = graph_share_constant(r->graph, v);
  put(r, &r->values, name->string, v);
  return v;
}

void reader_bind(reader *r, const char *id, value *v) {
  if (get(&r->values, id) || get(&r->document->constants, id)) {
    reader_fail(r, NULL, "'%s' is defined twice", id);
  }
  if (graph_failed(r->graph)) return;
  if (!v->name) v->name = reader_keep(r, id);
  put(r, &r->values, id, v);
}

data_type read_type(reader *r, const item *name) {
  if (!reader_expect(r, name, ITEM_STRING, "dataType")) return WEFT_FLOAT32;
  for (int type = 0; type < WEFT_STRING; type++) {
    if (!strcasecmp(name->string, type_name(type))) return type;
    if (type <= WEFT_UINT4 && !strcmp(name->string, webnn_type_spellings[type])) return type;
  }
  reader_fail(r, name, "expected a data type, such as float32, found '%s'", name->string);
  return WEFT_FLOAT32;
}

/* ---- The order of a block ---- */

/* A member of a block, with what weftnn noted about it. */
typedef struct {
  const item *member, *note;
} entry;

typedef VECTOR(entry) entry_list;

static void take_entry(reader *r, map *members, const char *key, const item *note,
                       entry_list *list) {
  entry found = {key ? get(members, key) : NULL, note};
  if (!found.member) return;
  put(r, members, key, NULL);
  if (!VECTOR_PUSH(list, found)) graph_try(r->graph, WEFT_OUT_OF_MEMORY_ERROR);
}

/* Reads each member of the block: first those that the notes list, in their order, and of two with
 * one name only the second. */
static void read_block(reader *r, const item *document, const char *name,
                       void (*read_member)(reader *r, const item *member, const item *note)) {
  const item *block = item_get(document, name);
  if (!block || !reader_expect(r, block, ITEM_OBJECT, name)) return;
  map members = {0};
  entry_list list = {0};
  EACH_ITEM(member, block) put(r, &members, member->key, member);
  EACH_ITEM(note, item_get(r->document->notes, name)) {
    take_entry(r, &members, note->key ? note->key : item_get_string(note, "id"), note, &list);
  }
  EACH_ITEM(member, block) take_entry(r, &members, member->key, NULL, &list);
  for (int i = 0; i < list.count && !graph_failed(r->graph); i++) {
    r->document->place = list.items[i].member;
    read_member(r, list.items[i].member, list.items[i].note);
  }
  map_free(&members);
  VECTOR_FREE(&list);
}

static const char *true_name(const item *member, const item *note) {
  const char *name = item_get_string(note, "name");
  return name ? name : member->key;
}

static void read_input(reader *r, const item *declaration, const item *note) {
  const item *type = item_get(item_get(note, "dataType") ? note : declaration, "dataType");
  int_list shape = read_input_shape(r, item_get(declaration, "shape"), false);
  const char *name = true_name(declaration, note);
  if (get(&r->document->input_names, name)) reader_fail(r, NULL, "two inputs are named '%s'", name);
  put(r, &r->document->input_names, name, declaration);
  value *v = graph_input(r->graph, name, read_type(r, type), shape.count, shape.items);
  reader_bind(r, declaration->key, v);
}

/* Gives the latest output the names in `list`, which only the writers use. */
static void read_dim_names(reader *r, const item *list) {
  graph *g = r->graph;
  if (!list || graph_failed(g)) return;
  const char **names = ARENA_NEW(g->memory, const char *, MAX_RANK);
  int axis = 0;
  EACH_ITEM(name, list) {
    if (!names || axis == MAX_RANK || name->kind != ITEM_STRING) break;
    names[axis++] = reader_keep(r, name->string);
  }
  g->outputs.items[g->outputs.count - 1].axis_names = names;
}

static void read_output(reader *r, const item *member, const item *note) {
  value *v = reader_lookup(r, member);
  r->graph->label = "";
  if (v->type == WEFT_BOOL && !item_get(note, "dataType")) v = op_cast(r->graph, v, WEFT_UINT8);
  graph_output(r->graph, true_name(member, note), v);
  if (HAS_WRITERS) read_dim_names(r, item_get(note, "dimNames"));
}

/* ---- Constants ---- */

static value *read_scalar(reader *r, const item *x, data_type type, int_list shape) {
  void *data;
  value *v = graph_constant_new(r->graph, type, shape.count, shape.items, &data);
  int64_t count = reader_expect(r, x, ITEM_NUMBER, "value") && data ? value_count(r->graph, v) : 0;
  for (int64_t i = 0; i < count; i++) element_set_number(type, data, i, x->number);
  return v;
}

value *read_byte_list(reader *r, const item *bytes, data_type type, int_list shape) {
  int64_t count = 0;
  if (!item_is(bytes, ITEM_BYTES)) {
    return reader_fail(r, bytes, "expected an array of bytes, each from 0 to 255");
  }
  if (graph_failed(r->graph) ||
      !graph_try(r->graph, shape_count(shape.count, shape.items, &count)) ||
      bytes->bytes.size != type_bytes(type, count)) {
    return reader_fail(r, bytes,
                       "the constant has %zu bytes, expected %zu for %" PRId64 " %s elements",
                       bytes->bytes.size, type_bytes(type, count), count, type_name(type));
  }
  return graph_constant(r->graph, type, shape.count, shape.items, bytes->bytes.data);
}

/* A value that has a type and shape, but no data and no source. */
static value *stand_in(graph *g, data_type type, int_list shape) {
  value *v = graph_input(g, "", type, shape.count, shape.items);
  if (!graph_failed(g)) g->inputs.count--;
  return v;
}

static value *read_data(reader *r, const item *declaration) {
  data_type type = read_type(r, item_get(declaration, "dataType"));
  int_list shape = read_dims(r, item_get(declaration, "shape"), "a constant's shape");
  if (!dims_are_static(shape))
    return reader_fail(r, declaration, "a constant's shape must be static");
  const item *init = item_get(declaration, "init");
  const char *kind = init ? item_get_string(init, "kind") : "weights";
  const char *key = init ? item_get_string(init, "ref") : declaration->key;
  if (kind && !strcmp(kind, "inlineBytes"))
    return read_byte_list(r, item_get(init, "bytes"), type, shape);
  if (r->document->skips_weights) return stand_in(r->graph, type, shape);
  if (kind && !strcmp(kind, "scalar")) return read_scalar(r, item_get(init, "value"), type, shape);
  if (!kind || strcmp(kind, "weights") != 0) {
    return reader_fail(r, init, "init's kind is \"%s\", expected weights, scalar or inlineBytes",
                       kind ? kind : "");
  }
  if (!key) return reader_fail(r, init, "init has no ref");
  if (type <= WEFT_UINT4) return weights_find(&r->document->weights, key, type, shape);
  return reader_fail(r, declaration, "the weights have type %s, expected one of WebNN's",
                     type_name(type));
}

static void read_constant(reader *r, const item *declaration, const item *note) {
  (void)note;
  if (get(&r->values, declaration->key))
    reader_fail(r, declaration, "'%s' is defined twice", declaration->key);
  put(r, &r->document->constants, declaration->key, read_data(r, declaration));
}

/* Gives a constant the type that its note has. */
static value *restore_type(reader *r, value *v, const item *note) {
  graph *g = r->graph;
  data_type type = read_type(r, item_get(note, "dataType"));
  const char *bits_id = item_get_string(note, "bits");
  const value *bits = bits_id ? get(&r->document->constants, bits_id) : NULL;
  if (!v->data) return stand_in(g, type, shape_of(v));
  if (bits && bits->data && bits->type == WEFT_UINT64 && type == WEFT_FLOAT64) {
    return graph_constant_in(g, type, bits->rank, bits->shape, bits->data, bits->storage);
  }
  return constant_converted(g, v, type);
}

static void finish_constant(reader *r, const item *declaration, const item *note) {
  value *v = get(&r->document->constants, declaration->key);
  if (note) v = restore_type(r, v, note);
  v->name = reader_keep(r, declaration->key);
  put(r, &r->document->constants, declaration->key, v);
}

/* ---- The document ---- */

/* With `has_fields`, the keys that name ONNX's own fields stand for those. */
static void read_metadata(reader *r, const item *entries, bool has_fields) {
  static const char *const fields[] = {"producer_name", "producer_version",  "domain",
                                       "description",   "graph_description", "model_version"};
  EACH_ITEM(property, entries) {
    if (!property->key || property->kind != ITEM_STRING) continue;
    metadata_entry kept = {reader_keep(r, property->key), reader_keep(r, property->string)};
    for (int i = 0; has_fields && i < COUNT_OF(fields); i++)
      kept.is_field |= !strcmp(property->key, fields[i]);
    if (!VECTOR_PUSH(&r->graph->metadata, kept)) graph_try(r->graph, WEFT_OUT_OF_MEMORY_ERROR);
  }
}

static void read_heading(reader *r, const item *document) {
  graph *g = r->graph;
  const char *format = item_get_string(document, "format"),
             *name = item_get_string(document, "name");
  const item *version = item_get(document, "version");
  int64_t x = 0;
  if (!format || strcmp(format, GRAPH_JSON_FORMAT) != 0) {
    reader_fail(r, NULL, "format is \"%s\", expected \"" GRAPH_JSON_FORMAT "\"",
                format ? format : "");
  }
  if (reader_expect(r, version, ITEM_NUMBER, "version") &&
      (!item_to_int(version, &x) || x < 1 || x > 2)) {
    reader_fail(r, version, "version is %g, expected 1 or 2", number_real(version->number, 0));
  }
  g->name = reader_keep(r, name ? name : "graph");
  EACH_ITEM(statement, item_get(document, "nodes")) {
    if (!r->document->notes) r->document->notes = item_get(statement_notes(statement), "graph");
  }
  const item *fields = item_get(r->document->notes, "fields");
  read_metadata(r, fields, true);
  read_metadata(r, item_get(r->document->notes, "properties"), !fields);
}

static void check_options(reader *r) {
  const document_reader *d = r->document;
  const weft_model_options *options = d->source->options;
  const bool is_lenient = d->source->files && d->source->files->model->ignores_unknown_dims;
  for (size_t i = 0; i < options->dim_count && !is_lenient; i++) {
    if (reader_find_dim(r, options->dims[i].name, NULL)) continue;
    graph_fail(r->graph, WEFT_TYPE_ERROR, "the model has no dynamic dimension '%s'; it has %s",
               options->dims[i].name,
               d->input_dims.length ? text_string(&d->input_dims) + 2 : "none");
  }
  if (options->free_input_count > 0) {
    graph_fail(r->graph, WEFT_TYPE_ERROR,
               "'%s' cannot be freed, as inputs in this format have no defaults",
               options->free_inputs[0]);
  }
}

/* Puts the place of the failure before its message. */
static void name_place(const document_reader *d) {
  const item *place = d->place;
  if (!place) return;
  const char *id = place->key ? place->key : item_get_string(place, "id");
  if (place->place) {
    error_prefix_place((const char *)d->source->data, place->place);
  } else if (id) {
    error_prefix("'%s'", id);
  }
}

static void read_document(reader *r, const item *document) {
  read_heading(r, document);
  read_block(r, document, "inputs", read_input);
  if (graph_failed(r->graph)) return;
  r->document->place = NULL;
  check_options(r);
  read_block(r, document, "consts", read_constant);
  read_block(r, document, "consts", finish_constant);
  read_statements(r, item_get(document, "nodes"));
  read_block(r, document, "outputs", read_output);
  if (graph_failed(r->graph) || r->graph->outputs.count > 0) return;
  r->document->place = NULL;
  reader_fail(r, NULL, "the graph has no outputs");
}

weft_status reader_read(graph *g, const model_source *source, const item *document, arena *scratch,
                        bool skips_weights) {
  document_reader d = {source, scratch, {g, source, scratch}, skips_weights};
  reader r = {&d, g};
  /* Nothing here needs folding, and without it a graph is written again as it was read. */
  fold_function *fold = g->fold;
  g->fold = NULL;
  read_document(&r, document);
  g->fold = fold;
  g->label = "";
  weft_status status = graph_take_status(g);
  if (status != WEFT_OK) name_place(&d);
  if (scratch->exhausted) status = error_set(WEFT_OUT_OF_MEMORY_ERROR, "out of memory");
  weights_close(&d.weights);
  map_free(&d.constants);
  map_free(&d.input_names);
  map_free(&d.dims);
  text_free(&d.input_dims);
  map_free(&r.values);
  return status;
}
